"""Folders with one side each, whose files belong together by their names: `en/a.txt` and `de/a.txt`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from toolkit.console import count, log
from toolkit.errors import UserError
from toolkit.io.documents import read_passages, walk
from toolkit.io.files import suffix
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.languages import is_language
from toolkit.io.rows import Fields, Row
from toolkit.io.sources import Source, is_data

from .aligned import name_parts, side_names

#: For each folder, its files by the name that they share with their counterparts.
Folders = dict[Path, dict[str, Path]]

# Summaries that have a line for nearly each of their sources' lines are aligned, and not documents.
_ALIGNED_SHARE = 0.9


def like_named(paths: Sequence[Path], fields: Fields) -> Folders:
    """Empty unless the paths are, or lie in, several folders that have names in common and hold one side each."""
    listed: dict[Path, list[Path]] = {path if path.is_dir() else path.parent: [] for path in paths}
    if len(listed) < 2:
        return {}
    for path in paths:
        if path.is_dir():
            listed[path] += [file for file in walk(path) if is_data(file) or _is_markdown(file)]
        else:
            listed[path.parent].append(path)

    marks = side_names(fields, "source") | side_names(fields, "target") | {folder.name.lower() for folder in listed}
    bare_name = partial(_bare_name, marks)
    if any(_holds_both_sides(files, marks) for files in listed.values()):
        return {}
    for name_of in (lambda path: path.name, bare_name):
        folders = {
            folder: {(file.parent.relative_to(folder) / name_of(file)).as_posix(): file for file in files}
            for folder, files in listed.items()
        }
        is_distinct = all(len(folders[folder]) == len(files) for folder, files in listed.items())
        if is_distinct and shared_names(folders):
            return folders
    return {}


def _is_markdown(path: Path) -> bool:
    return suffix(path) == "md" and path.stem.lower() != "readme"


def _bare_name(marks: set[str], path: Path) -> str:
    """Without the suffix, and without what tells the side: `a` for `a.en.txt` and for `a_summary.txt`."""
    parts = name_parts(path)[:-1] if path.suffix else name_parts(path)
    return ".".join(part for part in parts if part not in marks and not is_language(part))


def _holds_both_sides(files: list[Path], marks: set[str]) -> bool:
    """As with `a.en` beside `a.de`, where most names differ only in what tells the side."""
    return 2 * len({(file.parent, _bare_name(marks, file)) for file in files}) <= len(files)


def shared_names(folders: Folders) -> list[str]:
    first, *others = folders.values()
    return [name for name in first if all(name in files for files in others)]


def file_groups(folders: Folders, source: Source, fields: Fields) -> list[list[Path]]:
    """Each source file, followed by its counterparts."""
    ordered = {folder: folders[folder] for folder in _source_first(list(folders), source.ordered, fields)}
    return [[files[name] for files in ordered.values()] for name in shared_names(ordered)]


def _source_first(folders: list[Path], is_ordered: bool, fields: Fields) -> list[Path]:
    """By the names of the folders, or else in the order that the user gave them."""
    sources, targets = (
        [folder for folder in folders if _is_called(folder, side_names(fields, side))] for side in ("source", "target")
    )
    if len(sources) == 1 and targets and sources[0] not in targets:
        return sources + targets
    if is_ordered and not fields.chosen:
        return folders
    names = [folder.name for folder in folders]
    names = names if len(set(names)) == len(names) and all(names) else [folder.as_posix() for folder in folders]
    raise UserError(
        f"Can't tell which of the folders {', '.join(map(str, folders))} holds the sources. Name them, as in "
        f"--columns source={names[0]},target={names[-1]}."
    )


def _is_called(folder: Path, names: set[str]) -> bool:
    """By its name, or by as much of its path as was typed."""
    path = "/" + folder.as_posix().lower()
    return folder.name.lower().removesuffix("s") in names or any(path.endswith(f"/{name}") for name in names)


def warn_of_unpaired(folders: Folders, groups: list[list[Path]]) -> None:
    paired = {path for group in groups for path in group}
    if alone := [path for files in folders.values() for path in files.values() if path not in paired]:
        log.warning(
            f"Left out {count(len(alone), 'file')} with no like-named one on the other side (first: {alone[0]})."
        )


def are_documents(files: Iterable[DataFile]) -> bool:
    """Whether each source file is one text, and not a text on each line. Its counterparts are `beside` it."""
    for file in files:
        lengths = [sum(bool(line.strip()) for _, line in file.other(path).lines()) for path in file.beside]
        if min(lengths) < _ALIGNED_SHARE * max(lengths):
            return True
    return False


def _document_rows(file: DataFile) -> Iterator[Row]:
    source, *targets = (next(read_passages(path, "document", file.encoding)).text.strip() for path in file.beside)
    yield file.row({"source": source, "target": targets}, "the document")


DOCUMENTS = Format("a document in each file", lambda file: False, _document_rows)
