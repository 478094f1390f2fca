"""An image's captions, gathered from its rows, lists and numbered columns."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from toolkit.data.formats.format import each_row
from toolkit.data.formats.json_files import embedded
from toolkit.data.rows import Fields, Record, Row, plain_name
from toolkit.data.sources import IMAGE_SUFFIXES
from toolkit.errors import BadRecord, Skipped

IMAGE_NAME = rf".+\.(?i:{'|'.join(IMAGE_SUFFIXES)})"
_REJECTIONS = ("is_rejected", "rejected", "is_precanned")


def is_image_name(text: str) -> bool:
    return re.fullmatch(IMAGE_NAME, text.strip()) is not None


def mentions_image(line: str) -> bool:
    return re.search(rf"\.(?i:{'|'.join(IMAGE_SUFFIXES)})\b", line) is not None


def is_rejected(values: Record) -> bool:
    """VizWiz marks spam as rejected, and the stock sentence about an unreadable image as precanned."""
    return any(str(values.get(key)).lower() in ("true", "1") for key in _REJECTIONS)


def is_numbered_caption(key: str) -> bool:
    return re.fullmatch(r"caption_?\d+", plain_name(key)) is not None


def captions_of(values: Record) -> list[Any] | None:
    """From a list, a single text, or columns such as caption_0 and caption_1. None where there is no such field."""
    given = [value for key, value in values.items() if key == "captions" or is_numbered_caption(key)]
    captions = []
    for value in given:
        is_spelled_out = isinstance(value, str) and value.startswith(('["', "['"))
        parsed = embedded(value, "captions") if is_spelled_out else value
        captions += parsed if isinstance(parsed, list) else [parsed]
    return captions if given else None


def _image_rows(row: Row, fields: Fields) -> list[Row] | None:
    """One object for all: `{"dog.jpg": ["A dog.", …], …}`."""
    if not row.values or not all(map(is_image_name, row.values)):
        return None
    return [
        Row({"image": image, "captions": captions}, row.path, f"{row.where}, {image}", is_named=True)
        for image, captions in row.values.items()
    ]


by_image = each_row(_image_rows)


def gathered(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    """One row for each image, with its fields under their own names."""
    firsts: dict[str, Row] = {}
    for row in rows:
        values = row.values if row.is_named else fields.rename(row.values)
        row.values = values
        row.is_named = True
        try:
            captions = captions_of(values)
        except BadRecord as error:
            row.error = error
        if captions and is_rejected(values):
            row.error = Skipped("the caption was rejected")
        if row.error or captions is None or not isinstance(values.get("image"), str):
            yield row
        elif first := firsts.get(values["image"].strip()):
            first.values["captions"] += captions
        else:
            row.values = {key: value for key, value in values.items() if not is_numbered_caption(key)}
            row.values["captions"] = captions
            firsts[values["image"].strip()] = row
    yield from firsts.values()
