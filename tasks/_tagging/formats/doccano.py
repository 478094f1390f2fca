"""doccano's older exports, with the text under `data` or the spans under `annotations`. Its newer ones are plain."""

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Row


def _expand(row: Row, fields: Fields) -> None:
    values = row.values
    if isinstance(values.get("data"), str) and "label" in values and "text" not in fields.find(tuple(values)):
        values["text"] = values.pop("data")
    spans = values.get("annotations")
    if isinstance(spans, list) and fields.find(tuple(values)).keys() == {"text"}:
        has_offsets = all(isinstance(span, dict) and "start_offset" in span for span in spans)
        if has_offsets:
            values["spans"] = values.pop("annotations")


shape = each_row(_expand)
