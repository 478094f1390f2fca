"""Plain text files whose lines belong together: a source, and one or more files of references."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

from toolkit.console import log
from toolkit.errors import Skipped, UserError
from toolkit.io.files import lines, suffix
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.languages import is_language
from toolkit.io.rows import Fields, Row

# What IWSLT's training files say about each talk, on lines of their own.
_ABOUT_TALK = re.compile(
    r"\s*(<(url|keywords|speaker|talkid|title|description|reviewer|translator)[ >].*</\2>|<doc .*>|</doc>)\s*"
)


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


def _is_plain(file: DataFile) -> bool:
    if file.container != "text":
        return False
    head = file.head[:20]
    return 2 * sum("\t" in line.strip() for line in head) <= len(head)


def _plain_files(file: DataFile) -> list[Path]:
    return [path for path in file.beside if _is_plain(file.other(path))]


def _recognizes(file: DataFile) -> bool:
    """A `.txt` file on its own may still be a table with commas."""
    return _is_plain(file) and (len(_plain_files(file)) > 1 or (file.suffix != "txt" and not file.fields.chosen))


def _companions(file: DataFile) -> list[Path]:
    return [path for path in _plain_files(file) if path != file.path]


def _rows(file: DataFile) -> Iterator[Row]:
    paths = _plain_files(file)
    if len(paths) < 2:
        raise UserError(f"{file.path} is plain text, so it needs its aligned file beside it: SOURCE_FILE TARGET_FILE.")
    for source, targets in file_pairs(file, paths):
        yield from _aligned_rows(file.other(source), targets)


def _aligned_rows(source: DataFile, targets: list[Path]) -> Iterator[Row]:
    paths = [source.path, *targets]
    encoding = source.encoding
    # Checked before any pair is given, because after one missing line every later pair is wrong.
    counts = [max((number for number, line in lines(path, encoding) if line.strip()), default=0) for path in paths]
    totals = [sum(1 for _ in lines(path, encoding)) for path in paths]
    if min(totals) < max(counts):
        sizes = ", ".join(f"{path} has {total:,} lines" for path, total in zip(paths, totals, strict=True))
        raise UserError(f"Aligned files must be equally long, but {sizes}. Find the line that is missing or split.")
    together = zip_longest(*(lines(path, encoding) for path in paths), fillvalue=(0, ""))
    for (number, text), *others in islice(together, max(counts)):
        references = [line for _, line in others]
        row = source.row({"source": text, "target": references}, f"line {number}")
        if _ABOUT_TALK.fullmatch(text) and _ABOUT_TALK.fullmatch(references[0]):
            row.error = Skipped("a line of markup")
        yield row


FORMAT = Format("aligned files", _recognizes, _rows, _companions)
