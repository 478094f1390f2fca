"""Subtitles in SubRip or WebVTT, with a file for each language. Cues that show at the same time are a pair."""

import html
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from toolkit.errors import Skipped, UserError
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Row

from ..._generation.formats.aligned import file_pairs

_TIME = r"(?:([0-9]{1,3}):)?([0-9]{1,2}):([0-9]{2}[.,][0-9]{1,3})"
_TIMES = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
# Italics, speakers, times of words, and places on the screen.
_MARKUP = re.compile(r"</?[A-Za-z0-9][^<>]{0,200}>|\{\\[^{}]{0,200}\}")
# How far apart, in seconds, two cues may start or end and still be the same one.
_TOLERANCE = 0.5


class _Cue(NamedTuple):
    start: float
    end: float
    line: int
    text: str


def _recognizes(file: DataFile) -> bool:
    is_webvtt = bool(file.head) and file.head[0].startswith("WEBVTT")
    return is_webvtt or any(map(_TIMES.match, file.head[:2]))


def _companions(file: DataFile) -> list[Path]:
    return [path for path in file.beside if path != file.path and _recognizes(file.other(path))]


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(seconds.replace(",", "."))


def _cues(file: DataFile) -> list[_Cue]:
    """A cue's text runs from its times to an empty line. Blocks without times are notes and styles."""
    cues = []
    for _, group in groupby(file.lines(), lambda numbered: bool(numbered[1].strip())):
        block = list(group)
        timed = [(index, match) for index, (_, line) in enumerate(block) if (match := _TIMES.match(line))]
        stops = [index - block[index - 1][1].strip().isdecimal() for index, _ in timed[1:]]  # no empty line between
        for (index, times), stop in zip(timed, [*stops, len(block)], strict=False):
            said = _MARKUP.sub("", " ".join(line.strip() for _, line in block[index + 1 : stop]))
            start = _seconds(*times.group(1, 2, 3))
            end = _seconds(*times.group(4, 5, 6))
            cues.append(_Cue(start, end, block[index][0], html.unescape(said).strip()))
    return sorted(cues)


def _counterparts(cues: list[_Cue], others: list[_Cue]) -> list[_Cue | None]:
    """For each cue, the one of `others` with its times."""
    found: list[_Cue | None] = []
    free = 0
    for cue in cues:
        place = bisect_left(others, cue.start, free, key=lambda other: other.start)
        near = range(max(place - 1, free), min(place + 1, len(others)))
        gaps = {index: max(abs(others[index].start - cue.start), abs(others[index].end - cue.end)) for index in near}
        best = min(gaps, key=gaps.__getitem__, default=None)
        if best is None or gaps[best] > _TOLERANCE:
            found.append(None)
        else:
            found.append(others[best])
            free = best + 1
    return found


def _rows(file: DataFile) -> Iterator[Row]:
    others = _companions(file)
    if not others:
        raise UserError(
            f"{file.path} holds subtitles in one language. Give the other with it: SOURCE_FILE TARGET_FILE."
        )
    for source, targets in file_pairs(file, [file.path, *others]):
        yield from _paired_rows(file.other(source), targets)


def _paired_rows(source: DataFile, targets: list[Path]) -> Iterator[Row]:
    cues = _cues(source)
    columns = [_counterparts(cues, _cues(source.other(path))) for path in targets]
    for path, column in zip(targets, columns, strict=True):
        if 2 * column.count(None) > len(cues):
            raise UserError(
                f"{column.count(None):,} of the {len(cues):,} cues of {source.path} have none at the same time in "
                f"{path}. Give subtitles that were timed alike, or shift one of them."
            )
    for cue, *others in zip(cues, *columns, strict=True):
        texts = [other.text for other in others if other]
        row = source.row({"source": cue.text, "target": texts}, f"line {cue.line}")
        row.error = None if texts else Skipped("no cue of the other language has its times")
        yield row


FORMAT = Format("subtitles", _recognizes, _rows, _companions)
