"""The public sets' formats of opinion targets and their polarities."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby, islice
from typing import Any
from xml.etree.ElementTree import Element

from toolkit.errors import BadRecord, UserError, shorten
from toolkit.io.formats.format import DataFile, Format, each_row
from toolkit.io.formats.json_files import embedded
from toolkit.io.formats.xml_files import elements, root_name
from toolkit.io.rows import Fields, Record, Row, as_text, require_objects, text_field
from toolkit.text.words import join_words, locate_words

from ..._tagging.formats.tables import merged
from ..._tagging.schemes import spans_from_tags

# One name for each polarity, so that files of different formats can be trained on together.


_NAMES = {"positive": "POS", "negative": "NEG", "neutral": "NEU", "conflict": "CONFLICT"}


def polarity(name: str) -> str:
    return _NAMES.get(name.lower(), name)


def is_polarity(name: object) -> bool:
    return isinstance(name, str) and polarity(name).upper() in _NAMES.values()


# SemEval's reviews in XML. 2014 has aspect terms; later years have opinions, whose target may be left unsaid.


def _is_semeval(file: DataFile) -> bool:
    return root_name(file).lower() in ("sentences", "reviews")


def _has_targets(sentence: Element) -> bool:
    return sentence.find(".//aspectTerms") is not None or any(_term(one, "") for one in _targets(sentence))


def _targets(sentence: Element) -> list[Element]:
    return [*sentence.iter("aspectTerm"), *sentence.iter("Opinion")]


def _semeval_rows(file: DataFile) -> Iterator[Row]:
    if file.labelled and not any(map(_has_targets, elements(file, "sentence"))):
        raise UserError(
            f"{file.path} marks no target in any sentence. This task labels words, and can't learn from the "
            "categories of whole sentences. Give a file with aspect terms, or with opinions that have a target."
        )
    sentences = elements(file, "sentence")
    for number, sentence in enumerate(sentences, 1):
        spans = [_span(target) for target in _targets(sentence) if _term(target) != "NULL"]
        named = {"id": sentence.get("id")} if sentence.get("id") else {}
        yield file.row(named | {"text": sentence.findtext("text"), "spans": spans}, f"sentence {number}")


def _term(target: Element, unsaid: str = "NULL") -> str:
    return target.get("term", target.get("target", unsaid))


def _span(target: Element) -> Record:
    label = polarity(target.get("polarity", ""))
    return {"start": target.get("from"), "end": target.get("to"), "label": label, "text": _term(target)}


SEMEVAL = Format("SemEval's XML", _is_semeval, _semeval_rows)


# `sentence####` and then its targets: as `word=TAG` pairs, ASTE's triplets, or ASQP's tuples of words.


Place = tuple[int, int]

_MARK = "####"
_TARGETS = re.compile(r"####\s?(\[|[^\s=]{0,100}=)")


def _has_target_lines(file: DataFile) -> bool:
    return 2 * sum(_TARGETS.search(line) is not None for line in file.head) > len(file.head)


def _line(line: str) -> Record:
    text, mark, rest = line.partition(_MARK)
    while rest.startswith("#") and not text.startswith("#"):  # the sentence ends in #
        text += "#"
        rest = rest[1:]
    # A further part holds the opinion words.
    targets = rest.partition(_MARK)[0].strip()
    if mark and targets.startswith("[") and targets.endswith("]"):
        listed = embedded(targets, "the list of targets")
        words = [match.span() for match in re.finditer("[^ ]+", text)]
        return {"text": text.rstrip(), "spans": [span for target in listed for span in _spans(target, text, words)]}
    pairs = [pair.rpartition("=") for pair in targets.split()]
    if not pairs or not all(word and tag for word, _, tag in pairs):
        raise BadRecord(f"expected sentence####word=TAG word=TAG, or triplets, not {shorten(line)}. Mend that line.")
    return {"raw_text": text, "tokens": [pair[0] for pair in pairs], "tags": [pair[2] for pair in pairs]}


def _spans(target: Any, text: str, words: list[Place]) -> list[Record]:
    """None for a target that is left unsaid."""
    labels = [item for item in target[1:] if is_polarity(item)] if isinstance(target, list) else []
    if not labels:
        raise BadRecord(f"expected a target and its polarity, as in ([1], [3], 'NEG'), not {shorten(target)}. Mend it.")
    if target[0] in ("NULL", [-1], [-1, -1], []):
        return []
    start, end = _quoted_place(target[0], text) if isinstance(target[0], str) else _numbered_place(target[0], words)
    return [{"start": start, "end": end, "label": polarity(labels[0]), "text": text[start:end]}]


def _numbered_place(numbers: Any, words: list[Place]) -> Place:
    """From the numbers of all of a target's words, or of its first and last."""
    if not isinstance(numbers, list) or not all(type(n) is int and 0 <= n < len(words) for n in numbers):
        raise BadRecord(f"the target {shorten(numbers)} isn't among the sentence's {len(words)} words. Mend it.")
    return words[min(numbers)][0], words[max(numbers)][1]


def _quoted_place(quote: str, text: str) -> Place:
    """The first place, as whole words if there is one."""
    escaped = re.escape(quote.strip())
    match = re.search(rf"(?<!\w){escaped}(?!\w)", text, re.IGNORECASE) or re.search(escaped, text, re.IGNORECASE)
    if not match:
        raise BadRecord(f"the target {shorten(quote)} is not in its sentence. Copy it from there, or write NULL.")
    return match.span()


TARGET_LINES = Format("sentence####targets", _has_target_lines, lambda file: file.line_rows(_line))


# Three lines for each target: its sentence with `$T$` in its place, the target, and its polarity.


_MASK = "$T$"
_NUMBERS = {"-1": "NEG", "0": "NEU", "1": "POS"}


def _has_masked_targets(file: DataFile) -> bool:
    return len(file.head) >= 3 and _MASK in file.head[0] and _label(file.head[2]) is not None


def _label(line: str) -> str | None:
    name = line.strip()
    return polarity(name) if is_polarity(name) else _NUMBERS.get(name)


def _target_rows(file: DataFile) -> Iterator[Row]:
    filled = ((number, line.strip()) for number, line in file.lines() if line.strip())
    while lines := list(islice(filled, 3)):
        number, sentence = lines[0]
        label = _label(lines[2][1]) if len(lines) == 3 else None
        if _MASK not in sentence or label is None:
            # After a missing line, all the later ones would be out of step.
            raise file.refusal(
                f"breaks off at line {number}", "Each sentence with $T$ needs its target, and then -1, 0 or 1."
            )
        target = lines[1][1]
        around = sentence.split(_MASK)
        ends = accumulate(len(part) + len(target) for part in around[:-1])
        spans = [{"start": end - len(target), "end": end, "label": label, "text": target} for end in ends]
        yield file.row({"text": target.join(around), "spans": spans}, f"line {number}")


MASKED_TARGETS = Format("sentences with $T$", _has_masked_targets, lambda file: merged(_target_rows(file)))


# The three columns of ATEPC's files: a word, `B-ASP`, `I-ASP` or `O`, and a polarity.


_TAGS = ("O", "B-ASP", "I-ASP")


def _fits(cells: list[str]) -> bool:
    return len(cells) == 3 and cells[1] in _TAGS and cells[2] not in _TAGS


def _has_aspect_columns(file: DataFile) -> bool:
    rows = [line.split() for line in file.head]
    return sum(map(_fits, rows)) > 0.9 * len(rows) and any("B-ASP" in cells for cells in rows)


def _sentence_rows(file: DataFile) -> Iterator[Row]:
    # What stands for no polarity differs: -1, -100 or -999.
    outside = Counter(cells[2] for cells in map(str.split, file.head) if _fits(cells) and cells[1] == "O")
    unset = max(outside, key=outside.__getitem__, default="-999")
    for is_filled, group in groupby(file.lines(), lambda numbered: bool(numbered[1].strip())):
        if is_filled:
            rows = {number: line.split() for number, line in group}
            if bad := next((number for number, cells in rows.items() if not _fits(cells)), None):
                yield file.bad_row("expected a word, O, B-ASP or I-ASP, and a polarity. Mend it.", f"line {bad}")
            else:
                yield file.row(_sentence(list(rows.values()), unset), f"line {min(rows)}")


def _sentence(rows: list[list[str]], unset: str) -> Record:
    words, tags, labels = zip(*rows, strict=True)
    text, places = join_words(words)
    spans = [
        [places[first][0], places[stop - 1][1], polarity(labels[first])]
        for first, stop, _ in spans_from_tags(tags, join_bare=True)
        if labels[first] != unset
    ]
    return {"text": text, "spans": spans, "tokens": places}


ASPECT_COLUMNS = Format("ATEPC's columns", _has_aspect_columns, lambda file: merged(_sentence_rows(file)))


# ASTE's triplets in JSON: each has its polarity, and the sentence again as `word\TAG` under `target_tags`.


def _expand(row: Row, fields: Fields) -> list[Row] | None:
    if "triples" not in row.values or "sentence" not in row.values:
        return None
    text = text_field(row.values, "sentence")
    spans = []
    for triple in require_objects(row.values["triples"], "triples"):
        pairs = [pair.rpartition("\\") for pair in as_text(triple.get("target_tags"), "target_tags").split()]
        places = locate_words([word for word, _, _ in pairs], text)
        if not places:
            raise BadRecord(f"target_tags must be the sentence as word\\TAG, not {shorten(triple)}. Mend it.")
        label = polarity(as_text(triple.get("sentiment"), "sentiment"))
        for first, stop, _ in spans_from_tags([tag for _, _, tag in pairs], join_bare=True):
            spans.append([places[first][0], places[stop - 1][1], label])
    named = {"id": row.values["id"]} if "id" in row.values else {}
    return [Row(named | {"text": text, "spans": spans}, row.path, row.where, is_named=True)]


TAGGED_TRIPLETS = each_row(_expand)
