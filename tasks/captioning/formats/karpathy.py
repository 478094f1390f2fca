"""The JSON of Karpathy's splits of COCO and Flickr: each of its `images` has its `sentences` and names its split."""

from collections.abc import Iterator

from toolkit.data.formats.format import each_row
from toolkit.data.rows import Fields, Record, Row, require_objects

# restval is the part of COCO's own validation images that is trained on.
_SPLITS = {"train": "train", "restval": "train", "val": "val", "test": "test"}


def _expand(row: Row, fields: Fields) -> Iterator[Row] | None:
    images = row.values.get("images")
    first = images[0] if isinstance(images, list) and images else None
    sentences = first.get("sentences") if isinstance(first, dict) else None
    if not isinstance(sentences, list) or not all(isinstance(sentence, dict) for sentence in sentences):
        return None
    return _image_rows(row, require_objects(images, "images"))


def _caption(sentence: Record) -> object:
    words = sentence.get("tokens")
    return sentence.get("raw", " ".join(map(str, words)) if isinstance(words, list) else None)


def _image_rows(row: Row, images: list[Record]) -> Iterator[Row]:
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


shape = each_row(_expand)
