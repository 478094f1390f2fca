"""Which of a file's columns hold its words and its tags, told by what is in them."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, pairwise

from toolkit.config import limits
from toolkit.console import log
from toolkit.errors import UserError
from toolkit.io.formats.format import DataFile

from ..schemes import WordSpan, is_outside, spans_from_tags
from .tags import BLANKS, are_chunks, has_letters_last, is_named, is_tag, letter_first

Column = tuple[str, ...]

_POLARITY = re.compile(r"(very[ _-]?)?(pos(itive)?|neg(ative)?|neu(tral)?)|conflict|none|[-+]?[0-5]|[-+]", re.I)
_NUMBER = re.compile(r"[0-9]+([-.:][0-9]+)?")
_WHOLE_TEXTS = "For one label on a whole text, use --task classification."
_FLAG = "Name its columns, as in --columns word=1,tag=2, or see docs/formats.md."


@dataclass(frozen=True)
class TagColumn:
    """`has_scheme` is false for bare labels, and `blank` is how the column spells O."""

    index: int
    has_scheme: bool = False
    letters_last: bool = False
    blank: str = "O"

    def tag(self, cell: str) -> str:
        cell = cell.strip()
        if cell == self.blank:
            return "O"
        return letter_first(cell) if self.letters_last else cell


@dataclass(frozen=True)
class Layout:
    """`levels` has a column for each level of nesting, and none in a file of words alone."""

    width: int
    word: int
    levels: tuple[TagColumn, ...]
    is_numbered: bool
    #: The column that numbers or names each row's sentence.
    sentence: int | None = None


def find_layout(file: DataFile, sample: list[list[str]], declared_levels: int, polarities: bool) -> Layout:
    """`declared_levels` is what the file says of itself, or 0. `polarities` count as tags even without an O."""
    width = _usual_width(sample)
    columns = list(zip(*(cells[:width] for cells in sample if len(cells) >= width), strict=True))
    is_numbered = width > 2 and _counts_words(columns[0])
    word = file.fields.number("tokens")
    chosen = file.fields.numbers("tags")
    if (asked := max([word or 0, *chosen])) >= width:
        raise UserError(f"{file.path} has {width} columns, and --columns asks for column {asked + 1}.")
    if word in chosen:
        raise UserError(f"--columns gives column {word + 1} as both the words and the tags. Choose two columns.")
    if named := [column for name, column in file.fields.chosen.items() if not file.fields.numbers(name)]:
        raise file.refusal(f"has no header with a column named {named[0]}", _FLAG)
    described = [_describe(index, cells) for index, cells in enumerate(columns)]
    if declared_levels and not chosen:
        return Layout(width, 0, tuple(TagColumn(index, True) for index in range(1, width)), False)
    free = [index for index in range(is_numbered, width) if index != word]
    tagged = chosen or _tag_columns(free, described, columns, polarities)
    if word is None:
        word = _word_column(file, [index for index in range(is_numbered, width) if index not in tagged], columns)
    tagged = [index for index in tagged if index != word]
    if file.labelled and not tagged:
        raise file.refusal("has no column of tags, such as O and B-LOC", f"{_FLAG} {_WHOLE_TEXTS}")
    levels = [described[index] for index in tagged]
    sentence = next((index for index in range(word) if index not in tagged and _repeats(columns[index])), None)
    return Layout(width, word, tuple(levels if chosen else _nested(file, levels, columns)), is_numbered, sentence)


def _usual_width(sample: list[list[str]]) -> int:
    """Rows that end in O are the surest guide, because a label may hold a space."""
    outside = [cells for cells in sample if is_outside(cells[-1])]
    counted = outside if 4 * len(outside) >= len(sample) else sample
    return Counter(map(len, counted)).most_common(1)[0][0]


def _counts_words(column: Column) -> bool:
    numbers = [int(cell) if cell.isdecimal() and len(cell) < 9 else -9 for cell in column]
    in_order = sum(later in (earlier + 1, 0, 1) for earlier, later in pairwise([0, *numbers]))
    return in_order >= 0.9 * len(numbers)


def _describe(index: int, cells: Column) -> TagColumn:
    letters_last = has_letters_last(cells)
    labelled = [cell for cell in cells if not is_outside(cell) and cell not in BLANKS]
    has_scheme = letters_last or 2 * sum(map(is_named, labelled)) > len(labelled)
    blank = max(("O", *BLANKS), key=cells.count) if has_scheme else "O"
    return TagColumn(index, has_scheme, letters_last, blank)


def _tag_columns(free: list[int], described: list[TagColumn], columns: list[Column], polarities: bool) -> list[int]:
    """Tags with a scheme are the best evidence, then bare labels among O's, and then the names of polarities."""
    tags = {index: [described[index].tag(cell) for cell in columns[index]] for index in free}
    if len(columns) == 1:
        return []
    schemed = [index for index in free if sum(map(is_tag, tags[index])) >= 0.6 * len(tags[index])]
    if any(described[index].has_scheme for index in schemed):
        return [index for index in schemed if described[index].has_scheme or all(map(is_outside, tags[index]))]
    bare = [index for index in free if index in schemed or (index > 0 and _are_bare_labels(tags[index]))]
    if len(bare) == len(columns):  # the words I and O
        return bare[1:]
    if bare or not polarities:
        return bare
    return [index for index in free if index and all(map(_POLARITY.fullmatch, tags[index]))][-1:]


def _are_bare_labels(cells: list[str]) -> bool:
    return len(set(cells)) <= limits.LABELS and sum(map(is_outside, cells)) >= 0.1 * len(cells)


def _word_column(file: DataFile, others: list[int], columns: list[Column]) -> int:
    if not others:
        raise file.refusal("has tags and no words", "Give the file of its sentences along with it.")
    # Before its word, a row may have offsets, or the number or the name of its sentence.
    wordy = (
        index for index in others if not _repeats(columns[index]) and not all(map(_NUMBER.fullmatch, columns[index]))
    )
    word = next(wordy, others[0])
    if file.labelled and 2 * sum(cell.count(" ") > 1 for cell in columns[word]) > len(columns[word]):
        raise file.refusal("has a sentence on each row, and this task labels words or spans", _WHOLE_TEXTS)
    return word


def _repeats(column: Column) -> bool:
    return len(column) > 5 and 2 * sum(earlier == later for earlier, later in pairwise(column)) > len(column)


def _nested(file: DataFile, levels: list[TagColumn], columns: list[Column]) -> list[TagColumn]:
    """Of several columns of tags, those that are levels of one annotation."""
    if len(levels) < 2:
        return levels
    spans = {level: _spans(level, columns[level.index]) for level in levels}
    levels = [level for level in levels if not are_chunks([span[2] for span in spans[level]])] or levels[-1:]
    kept = levels[:1]
    others: list[TagColumn] = []
    for level in levels[1:]:
        is_alternative = any(_is_alternative(spans[level], spans[earlier]) for earlier in kept)
        (others if is_alternative else kept).append(level)
    if others:
        read = [level for level in kept if spans[level]]
        log.warning(
            f"{file.path}: several columns label the same words, and the first are read, as with --columns "
            f"tag={_numbers(read)}. For the others, give --columns tag={_numbers(others)}."
        )
    for outer, inner in combinations(kept, 2):
        if _cross(spans[outer], spans[inner]):
            first = outer.index + 1
            second = inner.index + 1
            raise file.refusal(
                f"has tags in columns {first} and {second}, whose spans don't nest",
                f"Choose one with --columns tag={second}, or both with --columns tag={first}+{second}.",
            )
    return kept


def _numbers(levels: list[TagColumn]) -> str:
    return "+".join(str(level.index + 1) for level in levels)


def _spans(level: TagColumn, cells: Column) -> list[WordSpan]:
    tags = [level.tag(cell) or "O" for cell in cells]
    if any(map(is_named, tags)):
        tags = [tag if is_tag(tag) else "O" for tag in tags]
    return spans_from_tags(tags, join_bare=True)


def _is_alternative(spans: list[WordSpan], others: list[WordSpan]) -> bool:
    """Predictions beside the gold tags, or fine labels beside coarse ones: most spans stand in both columns."""
    shared = len({span[:2] for span in spans} & {span[:2] for span in others})
    return shared > 0.6 * len(spans) and shared > 0.5 * len(others)


def _cross(spans: list[WordSpan], others: list[WordSpan]) -> bool:
    """Whether more spans overlap in part than annotators' slips explain."""
    crossing = sum(a < c < b < d or c < a < d < b for a, b, _ in spans for c, d, _ in others)
    return crossing > 1 and crossing > 0.1 * min(len(spans), len(others))
