"""CLUENER's records: `{"text": …, "label": {label: {mention: [[first, last], …]}}}`."""

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Row, as_offset, require_list
from toolkit.errors import BadRecord, shorten


def _expand(row: Row, fields: Fields) -> list[Row] | None:
    values = fields.rename(row.values)
    labels = values.get("tags")
    if not isinstance(labels, dict) or not all(isinstance(mentions, dict) for mentions in labels.values()):
        return None
    spans = []
    for label, mentions in labels.items():
        for mention, places in mentions.items():
            for place in require_list(places, f"the places of {shorten(mention)}"):
                if not isinstance(place, list) or len(place) != 2:
                    raise BadRecord(f"a mention's place is [first, last], not {shorten(place)}. Mend it.")
                end = as_offset(place[1], "end") + 1  # the last character is included
                spans.append({"start": place[0], "end": end, "label": label, "text": mention})
    del values["tags"]
    return [Row(values | {"spans": spans}, row.path, row.where, is_named=True)]


shape = each_row(_expand)
