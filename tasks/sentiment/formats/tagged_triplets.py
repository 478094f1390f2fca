"""ASTE's triplets in JSON: each has its polarity, and the sentence again as `word\\TAG` under `target_tags`."""

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Row, as_text, require_objects, text_field
from toolkit.errors import BadRecord, shorten
from toolkit.text.words import locate_words

from ..._tagging.schemes import spans_from_tags
from .polarities import polarity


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


shape = each_row(_expand)
