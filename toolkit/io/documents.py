"""Plain text files and folders of them, as documents, paragraphs or lines that know their place."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from toolkit.config import limits
from toolkit.console import count, log
from toolkit.errors import UserError
from toolkit.io.files import raw_lines, suffix

Unit = Literal["document", "paragraph", "line"]
UNITS: tuple[Unit, ...] = get_args(Unit)
DOCUMENT_SUFFIXES = ("txt", "md", "text", "markdown")


class Passage(NamedTuple):
    """`offset` counts code points from the start of the file's text, in which CRLF is two and a leading BOM none."""

    text: str
    offset: int
    line: int


def document_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file that is named, and the documents in each folder."""
    files = []
    for path in map(Path, paths):
        files += folder_files(path, DOCUMENT_SUFFIXES) if path.is_dir() else [path]
    return files


def folder_files(folder: Path, *kinds: tuple[str, ...]) -> list[Path]:
    """The files, at any depth and by name, that have the first of these kinds of suffix that the folder holds."""
    files = walk(folder)
    for suffixes in kinds:
        chosen = [path for path in files if suffix(path) in suffixes]
        if not chosen:
            continue
        if others := [path for path in files if suffix(path) not in suffixes]:
            log.warning(f"Left out {count(len(others), 'file')} of another kind in {folder} (first: {others[0]}).")
        return chosen
    wanted = ", ".join(f".{ending}" for suffixes in kinds for ending in suffixes)
    raise UserError(f"The folder {folder} holds no file that ends in {wanted}. Name its files, or another folder.")


def walk(folder: Path) -> list[Path]:
    """The files at any depth, by name. Links are followed, and each folder is read once."""
    root = folder.resolve()
    seen = {root, *root.parents}
    files: list[Path] = []
    left_out: list[Path] = []
    places = os.walk(folder, onerror=lambda error: left_out.append(error.filename), followlinks=True)
    for place, folders, names in places:
        below = [Path(place, name) for name in sorted(folders) if not _is_hidden(name)]
        folders.clear()
        for path in below:
            real = path.resolve()
            if real in seen or (path.is_symlink() and root in real.parents):
                left_out.append(path)
            else:
                seen.add(real)
                folders.append(path.name)
        for path in (Path(place, name) for name in names if not _is_hidden(name)):
            (files if path.is_file() else left_out).append(path)
    if left_out:
        log.warning(
            f"Left out {count(len(left_out), 'path')} in {folder}: unreadable, or a link to nothing or back to what is "
            f"read already (first: {left_out[0]})."
        )
    return sorted(files)


def _is_hidden(name: str) -> bool:
    """Such as git's files, and those that Office and macOS leave beside the user's."""
    return name.startswith((".", "~$", "__MACOSX"))


def read_passages(path: Path, unit: Unit, encoding: str) -> Iterator[Passage]:
    """The text is untouched, but for the line break that ends a line or a paragraph."""
    if unit == "line":
        return _lines(path, encoding)
    if unit == "paragraph":
        return _paragraphs(path, encoding)
    return _document(path, encoding)


def _lines(path: Path, encoding: str) -> Iterator[Passage]:
    offset = 0
    for number, line in enumerate(raw_lines(path, encoding), 1):
        unmarked = line.removeprefix("\ufeff")  # files joined with `cat` have a BOM at each seam
        yield Passage(unmarked.rstrip("\r\n"), offset + len(line) - len(unmarked), number)
        offset += len(line)


def _paragraphs(path: Path, encoding: str) -> Iterator[Passage]:
    held: list[str] = []
    start = position = 0
    first_line = 1
    for number, line in enumerate(raw_lines(path, encoding, newline=""), 1):
        position += len(line)
        if line.strip():
            held.append(line)
            if position - start > limits.RECORD_CHARACTERS:
                raise _too_long(f"{path}, line {first_line}: the paragraph", "line")
            continue
        if held:
            yield Passage("".join(held).rstrip("\r\n"), start, first_line)
        held = []
        start = position
        first_line = number + 1
    if held:
        yield Passage("".join(held).rstrip("\r\n"), start, first_line)


def _document(path: Path, encoding: str) -> Iterator[Passage]:
    held = []
    size = 0
    for line in raw_lines(path, encoding):
        held.append(line)
        size += len(line)
        if size > limits.RECORD_CHARACTERS:
            raise _too_long(str(path), "paragraph")
    yield Passage("".join(held), 0, 1)


def _too_long(what: str, smaller_unit: Unit) -> UserError:
    return UserError(
        f"{what} is longer than the limit of {limits.RECORD_CHARACTERS:,} characters. "
        f"Split it, or read it with --unit {smaller_unit}."
    )
