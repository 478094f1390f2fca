"""The table of the formats that captions come in, and where their images are."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from toolkit.config.groups import ReadOptions
from toolkit.errors import BadRecord, Skipped
from toolkit.io.files import suffix
from toolkit.io.formats import annotations, wrappers
from toolkit.io.in_memory import stored_image
from toolkit.io.parser import FileParser
from toolkit.io.rows import Fields, Record, Row
from toolkit.io.sources import IMAGE_SUFFIXES, Source

from . import captions, public_sets
from .captions import IMAGE_NAME, by_image, gathered

_USUAL_FOLDERS = (
    *("", "images", "Images", "../images"),
    *("Flicker8k_Dataset", "Flickr8k_Dataset", "../Flicker8k_Dataset", "flickr30k_images", "flickr30k-images"),
)
# A download tool's name for a file that it fetched twice.
_SECOND_DOWNLOAD = re.compile(rf"{IMAGE_NAME}\.[0-9]+")


class CaptionParser(FileParser):
    formats = (captions.FILES, public_sets.NUMBERED, public_sets.SPLIT_LIST, captions.TABLES)
    shapes = (
        annotations.shape_for("captions"),
        public_sets.KARPATHY,
        public_sets.COCO,
        by_image,
        wrappers.shape,
        gathered,
    )

    def rows(self, source: Source, options: ReadOptions, fields: Fields, labelled: bool = True) -> Iterator[Row]:
        for folder in filter(Path.is_dir, source.paths if labelled else ()):
            captions.warn_of_uncaptioned(folder)
        for row in super().rows(source, options, fields, labelled):
            name = row.values.get("image")
            if isinstance(name, str) and name.strip():
                row.values["image"] = _located(name, row.path, options.images)
                if labelled and _SECOND_DOWNLOAD.fullmatch(name.strip()) and not _is_file(row.values["image"]):
                    row.error = Skipped("its image is a second download, such as a.jpg.1, that isn't there")
            elif isinstance(name, dict):  # the Hub's image column
                content = name.get("bytes")
                row.values["image"] = str(stored_image(content)) if isinstance(content, bytes) else name.get("path")
            yield row

    def expand(self, argument: str) -> Iterable[str]:
        if not argument or not Path(argument).is_dir():
            return [argument]
        found = [str(p) for p in sorted(Path(argument).iterdir()) if suffix(p) in IMAGE_SUFFIXES and p.name[0] != "."]
        if not found:
            raise BadRecord(f"the folder {argument} holds no images. Name one that does.")
        return found

    def line(self, text: str, path: Path, options: ReadOptions) -> str:
        return _located(text, path, options.images) if text.strip() else text

    def relocate(self, record: Record, folder: Path) -> Record:
        if not record["image"] or Path(record["image"]).is_absolute():
            return record
        image = Path(record["image"]).resolve()
        # Windows has no relative path from one drive to another.
        same_drive = image.drive == folder.resolve().drive
        return record | {"image": Path(os.path.relpath(image, folder.resolve()) if same_drive else image).as_posix()}


def _located(name: str, data_file: Path, images: str | None) -> str:
    """Relative to `--images`, or else to the data file, the usual folders near that, or the working folder."""
    name = name.strip().replace("\\", "/")
    if images:
        place = Path(images) / name
        # Karpathy's files name a folder, such as val2014/, in which --images may end already.
        return str(place if _is_file(place) else Path(images) / name.removeprefix(f"{Path(images).name}/"))
    coco_split = f"../{data_file.stem.rpartition('_')[2]}"  # annotations/captions_val2017.json describes val2017/
    folders = [*(data_file.parent / folder for folder in (*_USUAL_FOLDERS, coco_split)), Path()]
    return str(next((folder / name for folder in folders if _is_file(folder / name)), data_file.parent / name))


def _is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  (Path.is_file raises on a name that is too long)
