"""A text file for each image, under the image's name, with a caption on each line."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from toolkit.console import count, log
from toolkit.data.files import suffix
from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Row
from toolkit.data.sources import IMAGE_SUFFIXES
from toolkit.errors import Skipped

from .captions import mentions_image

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


def _recognizes(file: DataFile) -> bool:
    if not file.labelled or file.suffix in IMAGE_SUFFIXES:
        return file.labelled
    # A table may happen to be named as an image is.
    return _image_of(file) is not None and not any(map(mentions_image, file.head[:2]))


def _companions(file: DataFile) -> list[Path]:
    other = _captions_of(file.path) if file.suffix in IMAGE_SUFFIXES else _image_of(file)
    return [other] if other else []


def _rows(file: DataFile) -> Iterator[Row]:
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


FORMAT = Format("a file of captions for each image", _recognizes, _rows, _companions)
