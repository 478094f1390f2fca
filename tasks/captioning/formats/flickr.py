"""Flickr8k's and Flickr30k's files: a numbered caption on each line, and lists of the images in each split."""

import re
from collections.abc import Iterator
from pathlib import Path

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Row
from toolkit.errors import UserError, shorten

from .captions import is_image_name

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
