"""Three lines for each target: its sentence with `$T$` in its place, the target, and its polarity."""

from collections.abc import Iterator
from itertools import accumulate, islice

from toolkit.data.formats.format import DataFile, Format
from toolkit.data.rows import Row

from ..._tagging.formats.span_table import merged
from .polarities import is_polarity, polarity

_MASK = "$T$"
_NUMBERS = {"-1": "NEG", "0": "NEU", "1": "POS"}


def _recognizes(file: DataFile) -> bool:
    return len(file.head) >= 3 and _MASK in file.head[0] and _label(file.head[2]) is not None


def _label(line: str) -> str | None:
    name = line.strip()
    return polarity(name) if is_polarity(name) else _NUMBERS.get(name)


def _target_rows(file: DataFile) -> Iterator[Row]:
    filled = ((number, line.strip()) for number, line in file.lines() if line.strip())
    while lines := list(islice(filled, 3)):
        number, sentence = lines[0]
        label = _label(lines[2][1]) if len(lines) == 3 else None
        if _MASK not in sentence or label is None:
            # After a missing line, all the later ones would be out of step.
            raise file.refusal(
                f"breaks off at line {number}", "Each sentence with $T$ needs its target, and then -1, 0 or 1."
            )
        target = lines[1][1]
        around = sentence.split(_MASK)
        ends = accumulate(len(part) + len(target) for part in around[:-1])
        spans = [{"start": end - len(target), "end": end, "label": label, "text": target} for end in ends]
        yield file.row({"text": target.join(around), "spans": spans}, f"line {number}")


FORMAT = Format("sentences with $T$", _recognizes, lambda file: merged(_target_rows(file)))
