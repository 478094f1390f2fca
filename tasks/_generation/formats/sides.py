"""Which of several files hold the sources, and which hold their targets."""

import re
from collections.abc import Sequence
from pathlib import Path

from toolkit.console import log
from toolkit.data.files import suffix
from toolkit.data.formats.format import DataFile
from toolkit.data.languages import is_language
from toolkit.data.rows import Fields
from toolkit.errors import UserError


def side_names(fields: Fields, side: str) -> set[str]:
    if side in fields.chosen:
        return {fields.chosen[side].lower()}
    return {*fields.usual[side], *(["ref"] if side == "target" else [])}


def name_parts(path: Path) -> list[str]:
    return re.split(r"[._-]", path.name.lower().removesuffix(".gz").removesuffix(".sgm"))


def _named(fields: Fields, paths: Sequence[Path], side: str) -> list[Path]:
    """The files with this side's name or language as their suffix, or else anywhere in their name."""
    names = side_names(fields, side)

    def parts(path: Path) -> list[str]:
        return [part if part in names else part.rstrip("0123456789") for part in name_parts(path)]

    by_suffix = [path for path in paths if suffix(path) in names or parts(path)[-1] in names]
    return by_suffix or [path for path in paths if path.name.lower() in names or names.intersection(parts(path))]


def sides_by_name(fields: Fields, paths: Sequence[Path]) -> tuple[list[Path], list[Path]] | None:
    sources = _named(fields, paths, "source")
    targets = _named(fields, paths, "target")
    return (sources, targets) if sources and targets and set(sources).isdisjoint(targets) else None


def sources_and_targets(file: DataFile, paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """By the files' names, or else in the order that the user gave them."""
    if named := sides_by_name(file.fields, paths):
        if unused := sorted(set(paths).difference(*named)):
            log.warning(f"Not read, as neither a source nor a target by its name: {', '.join(map(str, unused))}")
        return named
    if file.fields.chosen or not file.ordered:
        raise _unclear(file.fields, paths)
    marks = _marks(paths)
    sources = [path for path, mark in zip(paths, marks, strict=True) if mark == marks[0]] if marks else [paths[0]]
    return sources, [path for path in paths if path not in sources]


def _marks(paths: Sequence[Path]) -> list[str]:
    """What in each name tells its side: the suffix, or else a language before that, as in `talk.en.srt`."""
    languages = [next(filter(is_language, reversed(name_parts(path))), "") for path in paths]
    for marks in (list(map(suffix, paths)), languages if all(languages) else []):
        if len(set(marks)) > 1:
            return marks
    return []


def _unclear(fields: Fields, paths: Sequence[Path]) -> UserError:
    """The advice is tried first, so that it works."""
    listed = ", ".join(map(str, paths[:4])) + (" and the others" if paths[4:] else "")
    marks = list(dict.fromkeys(_marks(paths))) or ([path.name for path in paths] if len(paths) == 2 else ["", ""])
    remedy = "Name the files one by one, the source first, and without --columns."
    if all(marks) and sides_by_name(Fields(fields.usual, {"source": marks[0], "target": marks[-1]}), paths):
        remedy = f"Say it by a part of their names, as in --columns source={marks[0]},target={marks[-1]}."
    asked = " from what --columns says" if fields.chosen else ""
    return UserError(f"Can't tell{asked} which of {listed} is the source. {remedy}")


def file_pairs(file: DataFile, paths: Sequence[Path]) -> list[tuple[Path, list[Path]]]:
    """Each source with the files of its references."""
    sources, targets = sources_and_targets(file, paths)
    if len(sources) == 1:
        if len(targets) > 1:
            log.info(f"Reading {sources[0]} as the source, and {len(targets)} files as its references.")
        return [(sources[0], targets)]
    if len(sources) != len(targets):
        raise UserError(f"There are {len(sources)} source files and {len(targets)} target files. Give them in pairs.")
    return [(source, [target]) for source, target in zip(sources, targets, strict=True)]
