"""Plain text files whose lines belong together: a source, and one or more files of references."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path

from toolkit.console import log
from toolkit.data.files import lines, suffix
from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Row
from toolkit.errors import Skipped, UserError

# What IWSLT's training files say about each talk, on lines of their own.
_ABOUT_TALK = re.compile(
    r"\s*(<(url|keywords|speaker|talkid|title|description|reviewer|translator)[ >].*</\2>|<doc .*>|</doc>)\s*"
)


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
    if len(paths) == 1:
        raise UserError(f"{file.path} is plain text, so it needs its aligned file beside it: SOURCE_FILE TARGET_FILE.")
    sources, targets = sources_and_targets(file, paths)
    if len(sources) == 1:
        if len(targets) > 1:
            log.info(f"Reading {sources[0]} as the source, and {len(targets)} files as its references.")
        yield from _aligned_rows(file.other(sources[0]), targets)
        return
    if len(sources) != len(targets):
        raise UserError(f"There are {len(sources)} source files and {len(targets)} target files. Give them in pairs.")
    for source, target in zip(sources, targets, strict=True):
        yield from _aligned_rows(file.other(source), [target])


def _named(file: DataFile, paths: Sequence[Path], field: str) -> list[Path]:
    """The files with this field's name or language as their suffix, or else anywhere in their name."""
    chosen = file.fields.chosen
    names = {chosen[field].lower()} if field in chosen else set(file.fields.usual[field])
    if field == "target" and field not in chosen:
        names.add("ref")

    def parts(path: Path) -> list[str]:
        name = path.name.lower().removesuffix(".gz").removesuffix(".sgm")
        return [part if part in names else part.rstrip("0123456789") for part in re.split(r"[._-]", name)]

    by_suffix = [path for path in paths if suffix(path) in names or parts(path)[-1] in names]
    return by_suffix or [path for path in paths if names.intersection(parts(path))]


def sources_and_targets(file: DataFile, paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """By the files' names, or else in the order that the user gave them."""
    sources = _named(file, paths, "source")
    targets = _named(file, paths, "target")
    if sources and targets and not set(sources) & set(targets):
        if unused := [str(path) for path in paths if path not in (*sources, *targets)]:
            log.warning(f"Not read, as neither a source nor a target by its name: {', '.join(unused)}")
        return sources, targets
    endings = list(dict.fromkeys(map(suffix, paths)))
    if file.fields.chosen or not file.ordered:
        raise UserError(
            f"Can't tell which of {', '.join(map(str, paths))} is the source. Name their suffixes, as in "
            f"--columns source={endings[0]},target={endings[-1]}."
        )
    sources = [path for path in paths if suffix(path) == endings[0]] if len(endings) > 1 else [paths[0]]
    return sources, [path for path in paths if path not in sources]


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
