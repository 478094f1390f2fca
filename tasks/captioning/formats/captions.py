"""An image's captions, from tables and from files beside the images."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from toolkit.console import count, log
from toolkit.errors import BadRecord, Skipped
from toolkit.io.files import suffix
from toolkit.io.formats.format import DataFile, Format, each_row
from toolkit.io.formats.json_files import embedded
from toolkit.io.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.io.rows import Fields, Record, Row, plain_name
from toolkit.io.sources import IMAGE_SUFFIXES

# An image's captions, gathered from its rows, lists and numbered columns.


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


# Tables of images and captions. One without a header has an image's name and then its captions.


def _table_rows(file: DataFile) -> Iterator[Row]:
    cells = table_cells(file.path, file.encoding, file.fields)
    head = list(islice(cells, HEADER_SEARCH))
    first = next((row for _, row in head if any(row)), [""])
    if find_header(head, file.fields) is None and not file.fields.chosen and is_image_name(first[0]):
        names = ["number" if cell.strip().isdecimal() else f"caption_{n}" for n, cell in enumerate(first[1:])]
        head = [(0, ["image", *names]), *head]
    return table_rows(file.path, chain(head, cells), file.fields, file.labelled)


TABLES = Format("tables of captions", lambda file: file.container in ("table", "text"), _table_rows)


# A text file for each image, under the image's name, with a caption on each line.


_SUFFIXES = ("txt", "caption")


def _namesake(folder: Path, stem: str, suffixes: Iterable[str]) -> Path | None:
    spellings = (f"{stem}.{spelled}" for ending in suffixes for spelled in (ending, ending.upper()))
    return next((folder / name for name in spellings if (folder / name).is_file()), None)


def _captions_of(image: Path) -> Path | None:
    return _namesake(image.parent, image.stem, _SUFFIXES) or _namesake(image.parent, image.name, _SUFFIXES)


def _image_of(file: DataFile) -> Path | None:
    """`dog.jpg`, for `dog.txt` and for `dog.jpg.txt`."""
    if file.suffix not in _SUFFIXES:
        return None
    stem = Path(file.path.stem)
    name = stem.stem if suffix(stem) in IMAGE_SUFFIXES else stem.name
    return _namesake(Path(file.images or file.path.parent), name, IMAGE_SUFFIXES)


def _is_caption_file(file: DataFile) -> bool:
    if not file.labelled or file.suffix in IMAGE_SUFFIXES:
        return file.labelled
    # A table may happen to be named as an image is.
    return _image_of(file) is not None and not any(map(mentions_image, file.head[:2]))


def _companions(file: DataFile) -> list[Path]:
    other = _captions_of(file.path) if file.suffix in IMAGE_SUFFIXES else _image_of(file)
    return [other] if other else []


def _file_rows(file: DataFile) -> Iterator[Row]:
    others = _companions(file)
    if not others:
        yield Row({}, file.path, "the image", Skipped("the image has no text file of its name beside it"))
        return
    image, captions = (file.path, others[0]) if file.suffix in IMAGE_SUFFIXES else (others[0], file.path)
    lines = [line.strip() for _, line in file.other(captions).lines() if line.strip()]
    yield file.row({"image": image.name, "captions": lines}, "the image's captions")


def warn_of_uncaptioned(folder: Path) -> None:
    """A folder's images are no data files, so none of them would tell that it lacks its captions."""
    images = [path for path in sorted(folder.iterdir()) if suffix(path) in IMAGE_SUFFIXES and path.name[0] != "."]
    alone = [image for image in images if not _captions_of(image)]
    if 0 < len(alone) < len(images):
        log.warning(f"Left out {count(len(alone), 'image')} with no text file of the same name (first: {alone[0]}).")


FILES = Format("a file of captions for each image", _is_caption_file, _file_rows, _companions)
