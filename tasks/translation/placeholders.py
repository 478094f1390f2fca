"""Finds what must come through a translation unchanged: addresses, placeholders and markup."""

import re
from collections.abc import Iterator
from itertools import count, product
from typing import Literal, NamedTuple

import regex

# Every repetition is bounded, or can't fail once begun, so that matching takes linear time.
_LETTER = r"\p{Latin}\p{Greek}\p{Cyrillic}\p{M}0-9_"
_IN_URL = r"[^\s<>\"“”«»\u3000-\u303f\uff00-\uff65]"
_PATTERNS = {
    "tag": r"</?(?P<name>[A-Za-z][\w:.-]{0,40}|[0-9]{1,3})(?:\s[^<>]{0,2000}+)?/?>|<!--[^<>]{0,2000}?-->",
    "address": rf"(?<![{_LETTER}.+-])[{_LETTER}.+-]{{1,64}}+@[{_LETTER}-]{{1,63}}+(?:\.[{_LETTER}-]{{1,63}}+){{1,8}}",
    "url": (
        rf"(?<![A-Za-z0-9])(?:[A-Za-z]{{2,10}}://|mailto:|www\.){_IN_URL}++"
        rf"|(?<![{_LETTER}.-])(?:[A-Za-z0-9-]{{1,63}}+\.){{1,5}}(?:com|org|net|edu|gov|io)\b(?:[/?]{_IN_URL}*+)?"
    ),
    "braces": r"[$%#]?\{(?:[^{}\n]|\{[^{}\n]{0,100}+\}){0,100}+\}",
    "variable": r"\$[A-Za-z_][A-Za-z0-9_]*+|%[A-Z_]{2,40}%|&(?:[A-Za-z]{2,10}|#[0-9]{1,7}|#x[0-9A-Fa-f]{1,6});",
    "printf": (
        r"(?<![0-9])%(?:[0-9]{1,2}\$|\(\w{1,60}\))?[-+#0]{0,3}[0-9]{0,3}(?:\.[0-9]{1,3})?l{0,2}[sdifuxXeEgcr@]"
        r"|(?<![0-9])%[1-9]\b|%%"
    ),
}
_MARK = regex.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))
_MAY_HOLD_MARK = re.compile(r"[<{%@$&]|:[^ ]|\.[A-Za-z0-9]")
_LETTERS_AFTER = regex.compile(rf"[{_LETTER}]{{0,64}}")
_LETTERS_BEFORE = regex.compile(rf"(?r)[{_LETTER}]{{0,64}}")
_CLOSING_TAG = re.compile(r"</([\w:.-]{1,41})")
_UNNAMED = re.compile(r"\{(?:[:!][^{}]*)?\}|%[-+#0-9.]*l*[A-Za-z@]")
_NUMERIC = re.compile(r"%.*[difu]|\W*(?:n|num|number|count|total|amount)\W*|\{.*:.*[df]\}")
_MADE_UP_NAME = re.compile(r"[A-Z][aoiuem]{1,40}[rnl]ko")

_BLOCK_TAGS = frozenset(
    "article blockquote body br caption dd div dl dt footer h1 h2 h3 h4 h5 h6 head header hr html li nav ol option p "  # noqa: SIM905
    "pre section table tbody td th thead title tr ul".split()
)
_INLINE_TAGS = frozenset("a b code em font i img input mark s small span strong sub sup u wbr".split())  # noqa: SIM905


class Mark(NamedTuple):
    """A placeholder stands for a word. An inline tag lies between words, and a block tag between sentences."""

    start: int
    end: int
    kind: Literal["placeholder", "inline", "block"]


def find_marks(text: str) -> list[Mark]:
    if not _MAY_HOLD_MARK.search(text):
        return []
    closed = set(_CLOSING_TAG.findall(text))
    marks: list[Mark] = []
    for match in _MARK.finditer(text):
        start, end = match.span()
        if match["tag"] and (kind := _tag_kind(match["tag"], match["name"], closed)):
            marks.append(Mark(start, end, kind))
            continue
        if match["url"]:
            end = start + len(_without_trailing_punctuation(match["url"]))
        marks.append(Mark(start, end, "placeholder"))
    return _as_whole_words(text, marks)


def _tag_kind(tag: str, name: str | None, closed: set[str]) -> Literal["inline", "block"] | None:
    """None for a placeholder in angle brackets, such as `<name>`."""
    if name and name.lower() in _BLOCK_TAGS:
        return "block"
    return "inline" if not name or name.lower() in _INLINE_TAGS or name in closed or tag.endswith("/>") else None


def _without_trailing_punctuation(url: str) -> str:
    bare = url.rstrip(".,;:!?'’)]")
    # A bracket that the URL opened is its own, as in many of Wikipedia's.
    return url[: len(bare) + 1] if bare.count("(") > bare.count(")") and url[len(bare) :].startswith(")") else bare


def _as_whole_words(text: str, marks: list[Mark]) -> list[Mark]:
    """A placeholder takes along the letters and the placeholders that touch it: `user_{id}`, `%dx%d`."""
    whole: list[Mark] = []
    for index, (start, end, kind) in enumerate(marks):
        if kind == "placeholder":
            earliest = whole[-1].end if whole else 0
            latest = marks[index + 1].start if index + 1 < len(marks) else len(text)
            start = next(_LETTERS_BEFORE.finditer(text, earliest, start)).start()
            end = next(_LETTERS_AFTER.finditer(text, end, latest)).end()
            if whole and whole[-1].kind == "placeholder" and whole[-1].end == start:
                start = whole.pop().start
        whole.append(Mark(start, end, kind))
    return whole


def masked(text: str, marks: list[Mark]) -> str:
    """A text of the same length, in which no sentence can end inside a mark, and one does at each block tag."""
    filling = {"placeholder": "X", "inline": " ", "block": "\n"}
    parts = []
    position = 0
    for start, end, kind in marks:
        parts += [text[position:start], filling[kind] * (end - start)]
        position = end
    return "".join(parts) + text[position:]


class StandIn(NamedTuple):
    """The model reads and writes `word`, a made-up name or a number, in the place of `original`."""

    word: str
    original: str

    @property
    def is_ordered(self) -> bool:
        """Placeholders without a name, such as `%s`, are filled in the order in which they stand."""
        return _UNNAMED.search(self.original) is not None


class StandIns:
    """Gives out words that a sentence doesn't hold, none of them part of another."""

    def __init__(self, sentence: str) -> None:
        taken = set(_MADE_UP_NAME.findall(sentence))
        self._names = (name for name in _made_up_names() if name not in taken)
        self._numbers = (number for number in map(str, range(23, 100, 3)) if number not in sentence)

    def make(self, original: str) -> StandIn:
        number = next(self._numbers, None) if _NUMERIC.fullmatch(original[:100]) else None
        return StandIn(number or next(self._names), original)


def _made_up_names() -> Iterator[str]:
    for syllables in count(1):
        for *vowels, coda, onset in product(*["aoiue"] * syllables, "rnl", "ZTVGNRBLDF"):
            yield onset + "m".join(vowels) + coda + "ko"
