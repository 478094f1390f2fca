"""Captions gathered by image: Flickr8k's token file and split lists, tables, COCO's JSON, and records."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from toolkit.config.groups import ReadOptions
from toolkit.data.files import first_line, lines, suffix
from toolkit.data.formats.containers import container, container_rows
from toolkit.data.formats.json_files import embedded
from toolkit.data.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.data.in_memory import stored_image
from toolkit.data.reader import Reader
from toolkit.data.rows import Fields, Record, Row, plain_name
from toolkit.data.sources import IMAGE_SUFFIXES, Source
from toolkit.errors import BadRecord, UserError, shorten

_IMAGE = rf".+\.(?i:{'|'.join(IMAGE_SUFFIXES)})"
_TOKEN_LINE = re.compile(r"([^\t]+)#\d+\t(.*)")
_USUAL_FOLDERS = ("", "images", "Images", "Flicker8k_Dataset", "Flickr8k_Dataset", "../Flicker8k_Dataset", "../images")


def caption_rows(path: Path, encoding: str, fields: Fields) -> Iterator[Row]:
    """A row for each caption or list of captions. `gathered` joins those of one image."""
    kind = container(path, encoding)
    if kind not in ("text", "table"):
        return (inner for row in container_rows(path, encoding, fields) for inner in _coco_rows(row))
    if suffix(path) not in ("xlsx", "xlsm"):
        line = first_line(path, encoding).strip()
        if _TOKEN_LINE.match(line):
            return _token_rows(path, encoding)
        if kind == "text" and re.fullmatch(_IMAGE, line) and not re.search("[\t,;]", line):
            return _listed_rows(path, encoding)
    cells = table_cells(path, encoding, fields)
    head = list(islice(cells, HEADER_SEARCH))
    first = next((row for _, row in head if any(row)), [""])
    if find_header(head, fields) is None and not fields.chosen and re.fullmatch(_IMAGE, first[0].strip()):
        head = [(0, ["image", *(f"caption_{number}" for number in range(len(first) - 1))]), *head]
    return table_rows(path, chain(head, cells), fields)


def _token_rows(path: Path, encoding: str) -> Iterator[Row]:
    for number, line in lines(path, encoding, newline=""):
        if match := _TOKEN_LINE.match(line):
            yield Row({"image": match.group(1), "captions": match.group(2).rstrip("\t")}, path, f"line {number}")
        elif line.strip():
            problem = BadRecord(f"expected image.jpg#0, a tab and a caption, not {shorten(line)}. Mend that line.")
            yield Row({}, path, f"line {number}", problem)


def _listed_rows(path: Path, encoding: str) -> Iterator[Row]:
    """A list of images, whose captions are in the token file beside it."""
    tokens = sorted(path.parent.glob("*token*"), key=lambda file: len(file.name))
    if not tokens:
        raise UserError(
            f"{path} lists images without captions. Put their token file, such as Flickr8k.token.txt, beside it."
        )
    captions: dict[str, list[str]] = {}
    for row in _token_rows(tokens[0], encoding):
        if row.error:
            yield row
        else:
            captions.setdefault(row.values["image"], []).append(row.values["captions"])
    for number, line in lines(path, encoding, newline=""):
        if name := line.strip():
            yield Row({"image": name, "captions": captions.get(name, [])}, path, f"line {number}")


def _coco_rows(row: Row) -> Iterator[Row]:
    images, notes = row.values.get("images"), row.values.get("annotations", [])
    if not (
        isinstance(images, list) and isinstance(notes, list) and all(isinstance(one, dict) for one in images + notes)
    ):
        yield row
        return
    captions: dict[str, list[Any]] = {str(image.get("id")): [] for image in images}
    for number, note in enumerate(notes, 1):
        if str(note.get("image_id")) in captions and "caption" in note:
            captions[str(note.get("image_id"))].append(note["caption"])
        else:
            problem = BadRecord(
                "it needs a caption, and an image_id that is among the images. Is this a captions file?"
            )
            yield Row({}, row.path, f"annotation {number}", problem)
    for number, image in enumerate(images, 1):
        values = {"id": image.get("id"), "image": image.get("file_name"), "captions": captions[str(image.get("id"))]}
        yield Row(values, row.path, f"image {number}")


def is_numbered_caption(key: str) -> bool:
    return re.fullmatch(r"caption_?\d+", plain_name(key)) is not None


def captions_of(values: Record) -> list[Any] | None:
    """From a list, a single text, or columns such as caption_0 and caption_1. None where there is no such field."""
    given = [value for key, value in values.items() if key == "captions" or is_numbered_caption(key)]
    parsed = [
        embedded(one, "captions") if isinstance(one, str) and one.startswith(('["', "['")) else one for one in given
    ]
    return [text for one in parsed for text in (one if isinstance(one, list) else [one])] if given else None


def gathered(rows: Iterable[Row], fields: Fields) -> Iterator[Row]:
    by_image: dict[tuple[Path, str], Row] = {}
    key = fields.chosen.get("captions", "captions")
    for row in rows:
        values = fields.rename(row.values)
        try:
            captions = captions_of(values)
        except BadRecord as error:
            row.error, captions = error, None
        if row.error or captions is None or not isinstance(values.get("image"), str):
            yield row
        elif first := by_image.get((row.path, values["image"].strip())):
            first.values[key] += captions
        else:
            kept = {
                name: value for name, value in values.items() if name != "captions" and not is_numbered_caption(name)
            }
            row.values = {fields.chosen.get(name, name): value for name, value in kept.items()} | {key: captions}
            by_image[row.path, values["image"].strip()] = row
    yield from by_image.values()


def located(name: str, data_file: Path, images: str | None) -> str:
    """An image's path is relative to `--images`, or to its data file or one of the usual folders near that."""
    name = name.strip().replace("\\", "/")
    if images:
        return str(Path(images) / name)
    coco = f"../{data_file.stem.rpartition('_')[2]}"  # annotations/captions_val2017.json describes val2017/
    places = (data_file.parent / folder / name for folder in (*_USUAL_FOLDERS, coco))
    return str(next((place for place in places if os.path.isfile(place)), data_file.parent / name))  # noqa: PTH113


class CaptionReader(Reader):
    def rows(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool = True) -> Iterator[Row]:
        if source.dataset is not None:
            yield from super().rows(source, options, fields)
        rows = (row for path in source.paths for row in caption_rows(path, options.encoding, fields))
        for row in gathered(rows, fields):
            key = fields.find(tuple(row.values)).get("image")
            if key and isinstance(row.values[key], str) and row.values[key].strip():
                row.values[key] = located(row.values[key], row.path, options.images)
            yield row

    def named(self, values: Record, fields: Fields) -> Record:
        values = fields.rename(values)
        if isinstance(image := values.get("image"), dict):  # the Hub's image column
            content = image.get("bytes")
            values["image"] = str(stored_image(content)) if isinstance(content, bytes) else image.get("path")
        return values

    def expand(self, argument: str) -> Iterable[str]:
        if not argument or not Path(argument).is_dir():
            return [argument]
        found = [str(p) for p in sorted(Path(argument).iterdir()) if suffix(p) in IMAGE_SUFFIXES and p.name[0] != "."]
        if not found:
            raise BadRecord(f"the folder {argument} holds no images. Name one that does.")
        return found

    def line(self, text: str, path: Path, options: ReadOptions) -> str:
        return located(text, path, options.images) if text.strip() else text

    def relocate(self, record: Record, folder: Path) -> Record:
        if not record["image"] or Path(record["image"]).is_absolute():
            return record
        image = Path(record["image"]).resolve()
        # Windows has no relative path from one drive to another.
        same_drive = image.drive == folder.resolve().drive
        return record | {"image": Path(os.path.relpath(image, folder.resolve()) if same_drive else image).as_posix()}
