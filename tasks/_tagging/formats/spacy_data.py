"""spaCy's training data: `.spacy` files, pairs of a text and its entities, and its two kinds of JSON."""

import zlib
from collections.abc import Iterator
from typing import Any

from toolkit.config import limits
from toolkit.errors import BadRecord, Skipped, UserError, shorten
from toolkit.io.files import require_file, too_large, unpacked_limit
from toolkit.io.formats.format import DataFile, Format, each_row
from toolkit.io.rows import Fields, Record, Row, require_objects

_SPAN_GROUP = "sc"  # where spaCy keeps overlapping spans


def _doc_bin_rows(file: DataFile) -> Iterator[Row]:
    require_file(file.path)
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError:
        raise UserError(f"{file.path} is spaCy's own format, and reading it needs spaCy: pip install spacy") from None
    limit = min(unpacked_limit(file.path), limits.DOCUMENT_BYTES)
    try:
        packed = file.path.read_bytes()
        if len(zlib.decompressobj().decompress(packed, limit + 1)) > limit:
            raise too_large(file.path, limit)
        for number, doc in enumerate(DocBin().from_bytes(packed).get_docs(Vocab()), 1):
            yield _doc_row(file, doc, f"document {number}")
    except UserError:
        raise
    except Exception as error:  # spaCy lets through whatever zlib, msgpack and NumPy raise
        raise UserError(f"{file.path} is not a readable .spacy file ({error}). Save it with DocBin.to_disk.") from None


def _doc_row(file: DataFile, doc: Any, where: str) -> Row:
    group = file.fields.chosen.get("spans", _SPAN_GROUP)
    entities = () if "spans" in file.fields.chosen else doc.ents
    spans = [
        {"start": span.start_char, "end": span.end_char, "label": span.label_, "text": span.text}
        for span in (*entities, *doc.spans.get(group, ()))
    ]
    words = [[token.idx, token.idx + len(token)] for token in doc if not token.is_space]
    row = file.row({"text": doc.text, "spans": spans, "tokens": words}, where)
    if not spans and (others := [name for name, own in doc.spans.items() if len(own)]):
        if "spans" not in file.fields.chosen:
            row.error = BadRecord(f"its spans are in the group {others[0]!r}. Give --columns spans={others[0]}.")
    elif not spans and group not in doc.spans and not doc.has_annotation("ENT_IOB"):
        row.error = Skipped("not annotated")
    return row


def _is_pair(value: Any) -> bool:
    return (
        isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict | list)
    )


def _pair_row(pair: list[Any], row: Row, where: str) -> Row:
    text, notes = pair
    if isinstance(notes, list):
        return Row({"text": text, "spans": notes}, row.path, where, is_named=True)
    if "entities" not in notes and "spans" not in notes:
        return Row({}, row.path, where, BadRecord(f"found no entities in {shorten(notes)}. Write [] for none."))
    spans = notes.get("entities") or _grouped(notes.get("spans"))
    return Row({"text": text, "spans": spans}, row.path, where, is_named=True)


def _grouped(spans: Any) -> Any:
    return (spans.get(_SPAN_GROUP) if isinstance(spans, dict) else spans) or []


def _sentence_rows(row: Row) -> Iterator[Row]:
    """spaCy 2's JSON, with a BILUO tag on each token."""
    paragraphs = require_objects(row.values["paragraphs"], "paragraphs")
    sentences = [one for own in paragraphs for one in require_objects(own.get("sentences"), "sentences")]
    for number, sentence in enumerate(sentences, 1):
        tokens = require_objects(sentence.get("tokens"), "tokens")
        values: Record = {"tokens": [token.get("orth") for token in tokens]}
        values["tags"] = [token.get("ner", "-") for token in tokens]
        error = Skipped("not annotated") if "-" in values["tags"] else None
        yield Row(values, row.path, f"{row.where}, sentence {number}", error, is_named=True)


def _expand(row: Row, fields: Fields) -> Iterator[Row] | list[Row] | None:
    if _is_pair(row.raw):
        return [_pair_row(row.raw, row, row.where)]
    # Annotation tools wrap the pairs as {"classes": […], "annotations": […]}, with null for a text passed over.
    pairs = row.raw if row.raw is not None else row.values.get("annotations")
    if isinstance(pairs, list) and any(pairs) and all(pair is None or _is_pair(pair) for pair in pairs):
        return [_pair_row(pair, row, f"{row.where}, pair {number}") for number, pair in enumerate(pairs, 1) if pair]
    if isinstance(row.values.get("ents"), list) and "text" in row.values:  # Doc.to_json
        spans = row.values["ents"] or _grouped(row.values.get("spans"))
        return [Row({"text": row.values["text"], "spans": spans}, row.path, row.where, is_named=True)]
    if isinstance(row.values.get("paragraphs"), list) and not fields.find(tuple(row.values)):
        return _sentence_rows(row)
    return None


DOC_BIN = Format("spaCy's DocBin", lambda file: file.suffix == "spacy", _doc_bin_rows)
shape = each_row(_expand)
