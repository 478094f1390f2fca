"""The sentences of a text, from sentencex. Unlike `sentences.py`, no stored model depends on it."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

_LINE = re.compile(r"[^\r\n]+")
_ONE_BREAK = ("\n", "\r\n", "\r")
_CLOSERS = "\"'’”“»«›‹)]」』）"
_END = r"[\p{Sentence_Terminal}…]"
_ANY_END = regex.compile(_END)
_CLOSED_LINE = regex.compile(rf"(?r)(?:{_END}|:)[{regex.escape(_CLOSERS)}]{{0,3}}$")
_BROKEN_WORD = regex.compile(r"(?r)[\p{L}\p{M}][-‐\u00ad]$")
_LIST_ITEM = regex.compile(r"(?:[-*•–>#|]|\d{1,3}[.)]|\p{L}\))\s|\p{Lu}[\p{L} ]{0,20}:\s")
_QUOTES_AND_BRACKETS = regex.compile(r"[\"“”„«»‹›()\[\]「」『』（）]|(?<!\w)['‘’]|['‘’](?!\w)")
# Editors and mail programs wrap lines at a width in this range.
_NARROWEST_WRAP = 40
_WIDEST_WRAP = 120
_FILLED_LINES = 5
_WINDOW = 2000


def segment_sentences(text: str, language: str = "en") -> Iterator[tuple[int, int]]:
    """The offsets of each sentence, without the whitespace around it. A line break ends one, unless it only wraps."""
    for start, end in unwrapped_lines(text):
        yield from ((start + first, start + last) for first, last in _split(text[start:end], language))


def unwrapped_lines(text: str) -> Iterator[tuple[int, int]]:
    """The offsets of each line as its writer ended it. Every task cuts here, and nowhere else for a line break."""
    for lines in _paragraphs(text):
        yield from _unwrapped(text, lines)


def is_hard_wrapped(text: str) -> bool:
    """Whether most line breaks inside paragraphs stand in the middle of a sentence, because the line was full."""
    breaks = wraps = 0
    for lines in _paragraphs(text):
        ended = {end for _, end in _unwrapped(text, lines)}
        width = max(end - start for start, end in lines)
        breaks += len(lines) - 1
        for start, end in lines:
            is_full = _NARROWEST_WRAP <= width <= _WIDEST_WRAP and end - start > 0.75 * width
            wraps += is_full and end not in ended and not _CLOSED_LINE.match(text[start:end])
    return wraps > 1 and 2 * wraps > breaks


def _paragraphs(text: str) -> Iterator[list[tuple[int, int]]]:
    """Each run of lines that aren't blank. A line begins with its indentation, and ends before any trailing space."""
    lines: list[tuple[int, int]] = []
    position = 0
    for line in _LINE.finditer(text):
        length = len(line[0].rstrip())
        if lines and (not length or text[position : line.start()] not in _ONE_BREAK):
            yield lines
            lines = []
        if length:
            lines.append((line.start(), line.start() + length))
        position = line.end()
    if lines:
        yield lines


def _unwrapped(text: str, lines: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The lines, with those joined that were only wrapped. Lists, headings and the turns of a dialogue stay apart."""
    if len(lines) == 1:
        return lines
    width = max(end - start for start, end in lines)
    if _is_filled([text[start:end] for start, end in lines], width):
        return [(lines[0][0], lines[-1][1])]
    # Lines after the last sentence's end are evidence of a list, and not of prose.
    last_end = max((start for start, end in lines if _ANY_END.search(text, start, end)), default=-1)
    joined = lines[:1]
    previous = text[slice(*lines[0])]
    for start, end in lines[1:]:
        line = text[start:end]
        if _wraps(previous, line.lstrip(), width, start <= last_end):
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
        previous = line
    return joined


def _is_filled(lines: list[str], width: int) -> bool:
    """Whether no line had room for the next word. Over several lines, only a program that wraps gives that."""
    if len(lines) < _FILLED_LINES or not _NARROWEST_WRAP <= width <= _WIDEST_WRAP:
        return False
    # Rows of one length, as in a log, and the items of a list have no room either.
    is_ragged = len(set(map(len, lines[:-1]))) > 1
    is_list = 2 * sum(bool(_LIST_ITEM.match(line.lstrip())) for line in lines) >= len(lines)
    are_full = (len(line) + 1 + len(following.split(maxsplit=1)[0]) > width for line, following in pairwise(lines))
    return is_ragged and not is_list and all(are_full)


def _wraps(line: str, following: str, width: int, sentence_ends_later: bool) -> bool:
    if _LIST_ITEM.match(following):
        return False
    if _BROKEN_WORD.match(line):
        return True
    first_word = following.split(maxsplit=1)[0]
    is_full = _NARROWEST_WRAP <= width <= _WIDEST_WRAP and len(line) + 1 + len(first_word) > 0.9 * width
    if _CLOSED_LINE.match(line):
        # "Dr." or "e.g." may stand at the end of a line, which `_split` knows.
        return is_full and line.endswith(".")
    return (following[0].islower() or is_full) and sentence_ends_later


def _split(text: str, language: str) -> Iterator[tuple[int, int]]:
    start = len(text) - len(text.lstrip())
    # Most texts are one sentence.
    if _ANY_END.search(text, 0, len(text) - 1):
        for end in _sentence_ends(text, language):
            following = end
            while following < len(text) and text[following].isspace():
                following += 1
            if start < end and following < len(text) and not _goes_on(text[end - 1], text[following]):
                yield start, end
                start = following
    yield start, len(text)


def _library_sentences(text: str, language: str) -> Iterator[tuple[int, str]]:
    """Each sentence's start and text. The library takes quadratic time on Chinese, so it gets a window at a time."""
    from sentencex import get_sentence_boundaries

    start = 0
    while start < len(text):
        window = text[start : start + _WINDOW]
        found = [(start + one["start_index"], one["text"]) for one in get_sentence_boundaries(language, window)]
        if start + _WINDOW >= len(text):
            yield from found
            return
        # The last sentence may go on, so the next window begins with it, or with as much as can hold an abbreviation.
        yield from found[:-1]
        start = found[-1][0] if len(found) > 1 else start + _WINDOW - 100


def _sentence_ends(text: str, language: str) -> Iterator[int]:
    # The library never splits inside quotes or brackets, and a translator must, so they are hidden from it.
    shown = _QUOTES_AND_BRACKETS.sub(" ", re.sub(r"[\s\ud800-\udfff]", " ", text))
    for start, sentence in _library_sentences(shown, language):
        if not any(map(str.isalpha, sentence)):  # a list's number belongs to what follows it
            continue
        end = start + len(sentence.rstrip())
        while end < len(text) and text[end] in _CLOSERS and not _opens(text, end):
            end += 1
        yield end


def _opens(text: str, place: int) -> bool:
    """Chinese has no space between a sentence's end and the next one's opening quote."""
    return text[place] == "“" and text[place + 1 : place + 2].isalpha()


def _goes_on(last: str, following: str) -> bool:
    """As after the question in: "Why?" she said."""
    return last in _CLOSERS and (following.islower() or following in ",;:.")
