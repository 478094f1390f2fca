"""COCO's JSON: a list of `images`, and a list of `annotations` that name them by id."""

from collections.abc import Iterator
from typing import Any

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Row, require_objects
from toolkit.errors import BadRecord

from .captions import is_rejected


def _expand(row: Row, fields: Fields) -> Iterator[Row] | None:
    images = row.values.get("images")
    if not isinstance(images, list) or not all(isinstance(image, dict) for image in images):
        return None
    is_coco = "annotations" in row.values or not any(fields.find(tuple(image)).get("captions") for image in images)
    return _image_rows(row, images) if is_coco else None


def _image_rows(row: Row, images: list[dict[str, Any]]) -> Iterator[Row]:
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


shape = each_row(_expand)
