"""The formats of the public sets of captions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolkit.errors import BadRecord, UserError, shorten
from toolkit.io.formats.format import DataFile, Format, each_row
from toolkit.io.rows import Fields, Record, Row, require_objects

from .captions import is_image_name, is_rejected

# Flickr8k's and Flickr30k's files: a numbered caption on each line, and lists of the images in each split.


_TOKEN_LINE = re.compile(r"([^\t]+)#\d+\t(.*)")
# One line of Flickr30k has spaces in place of its second pipe.
_PIPED_LINE = re.compile(r"([^|\t]+\.\w{3,4}) ?\| ?\d+(?: ?\|\s*| {2,})(.*)")
_PIPED_HEADER = re.compile(r"image\w* ?\| ?(comment|caption)_number ?\| ?\w+", re.IGNORECASE)


def _match(line: str) -> re.Match[str] | None:
    return _TOKEN_LINE.match(line) or _PIPED_LINE.match(line)


def _is_numbered(file: DataFile) -> bool:
    return bool(file.head) and bool(_match(file.head[0].strip()) or _PIPED_HEADER.fullmatch(file.head[0].strip()))


def _numbered_rows(file: DataFile) -> Iterator[Row]:
    for number, line in file.lines():
        if match := _match(line):
            yield file.row({"image": match[1], "captions": match[2].rstrip()}, f"line {number}")
        elif line.strip("| \t") and not _PIPED_HEADER.fullmatch(line.strip()):
            problem = f"expected a.jpg#0, a tab and a caption, or a.jpg| 0| caption, not {shorten(line)}. Mend it."
            yield file.bad_row(problem, f"line {number}")


def _is_split_list(file: DataFile) -> bool:
    first = file.head[0].strip() if file.head and file.container == "text" else ""
    return is_image_name(first) and not re.search("[\t,;|]", first)


def _caption_file(file: DataFile) -> Path:
    """Of Flickr8k's token files, the one with the shortest name has the captions as they were written."""
    found = sorted(file.path.parent.glob("*token*"), key=lambda path: len(path.name))
    if not found:
        raise UserError(f"{file.path} lists images without captions. Put their token file beside it.")
    return found[0]


def _listed_rows(file: DataFile) -> Iterator[Row]:
    captions: dict[str, list[str]] = {}
    for row in _numbered_rows(file.other(_caption_file(file))) if file.labelled else ():
        if row.error:
            yield row
        else:
            captions.setdefault(row.values["image"], []).append(row.values["captions"])
    for number, line in file.lines():
        if name := line.strip():
            yield file.row({"image": name, "captions": captions.get(name, [])}, f"line {number}")


NUMBERED = Format("numbered captions", _is_numbered, _numbered_rows)
SPLIT_LIST = Format(
    "a list of images", _is_split_list, _listed_rows, lambda file: [_caption_file(file)] if file.labelled else []
)


# COCO's JSON: a list of `images`, and a list of `annotations` that name them by id.


def _coco_rows(row: Row, fields: Fields) -> Iterator[Row] | None:
    images = row.values.get("images")
    if not isinstance(images, list) or not all(isinstance(image, dict) for image in images):
        return None
    is_coco = "annotations" in row.values or not any(fields.find(tuple(image)).get("captions") for image in images)
    return _coco_images(row, images) if is_coco else None


def _coco_images(row: Row, images: list[dict[str, Any]]) -> Iterator[Row]:
    captions: dict[str, list[Any]] = {str(image.get("id")): [] for image in images}
    rejected = set()
    for number, note in enumerate(require_objects(row.values.get("annotations", []), "annotations"), 1):
        if is_rejected(note):
            rejected.add(str(note.get("image_id")))
        elif str(note.get("image_id")) in captions and "caption" in note:
            captions[str(note.get("image_id"))].append(note["caption"])
        else:
            problem = "it needs a caption, and an image_id that is among the images. Is this a captions file?"
            yield Row({}, row.path, f"annotation {number}", BadRecord(problem))
    for number, image in enumerate(images, 1):
        values = {"id": image.get("id"), "image": image.get("file_name"), "captions": captions[str(image.get("id"))]}
        notes = ["a rejected caption was skipped"] if str(image.get("id")) in rejected else []
        yield Row(values, row.path, f"image {number}", is_named=True, notes=notes)


COCO = each_row(_coco_rows)


# The JSON of Karpathy's splits of COCO and Flickr: each of its `images` has its `sentences` and names its split.


# restval is the part of COCO's own validation images that is trained on.
_SPLITS = {"train": "train", "restval": "train", "val": "val", "test": "test"}


def _karpathy_rows(row: Row, fields: Fields) -> Iterator[Row] | None:
    images = row.values.get("images")
    first = images[0] if isinstance(images, list) and images else None
    sentences = first.get("sentences") if isinstance(first, dict) else None
    if not isinstance(sentences, list) or not all(isinstance(sentence, dict) for sentence in sentences):
        return None
    return _karpathy_images(row, require_objects(images, "images"))


def _caption(sentence: Record) -> object:
    words = sentence.get("tokens")
    return sentence.get("raw", " ".join(map(str, words)) if isinstance(words, list) else None)


def _karpathy_images(row: Row, images: list[Record]) -> Iterator[Row]:
    splits = [_SPLITS.get(str(image.get("split")), "") for image in images]
    has_several = len(set(splits)) > 1
    for number, (image, split) in enumerate(zip(images, splits, strict=True), 1):
        name = image.get("filename")
        values = {
            "image": f"{image['filepath']}/{name}" if image.get("filepath") and name else name,
            "captions": [_caption(sentence) for sentence in require_objects(image.get("sentences"), "sentences")],
        }
        values |= {"split": image["split"]} if "split" in image else {}
        yield Row(values, row.path, f"image {number}", is_named=True, split=split if has_several else "")


KARPATHY = each_row(_karpathy_rows)
