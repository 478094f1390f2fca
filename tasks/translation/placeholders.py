"""What must come through a translation unchanged beside markup: addresses, placeholders and emoji."""

import re
from collections.abc import Iterable, Iterator
from itertools import count, product
from typing import NamedTuple

import regex

from .markup import Kind, Mark, blanked

# Every repetition is bounded, or can't fail once begun, so that matching takes linear time.
_LETTER = r"\p{Latin}\p{Greek}\p{Cyrillic}\p{M}0-9_"
_IN_URL = r"[^\s<>\"“”«»\u3000-\u303f\uff00-\uff65]"
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
_PATTERNS = {
    "emoji": rf"[#*0-9]\ufe0f?\u20e3|[{_PICTURE}][{_PICTURE}\p{{Emoji_Modifier}}\ufe0f\u200d\U000e0020-\U000e007f]*+",
    "bullet": r"(?m:^)[ \t]{0,40}+[•◦‣·–—♪]{1,3}[ \t]",
    # Programs' own tags, whose names HTML doesn't allow: `<1>`, `<user_name>`.
    "tag": r"</?(?:[0-9]{1,3}|[A-Za-z]{1,20}+[:_.][\w:.-]{1,40}+(?:\s[^<>]{0,200}+)?)/?>",
    "address": rf"(?<![{_LETTER}.+-])[{_LETTER}.+-]{{1,64}}+@[{_LETTER}-]{{1,63}}+(?:\.[{_LETTER}-]{{1,63}}+){{1,8}}",
    "url": (
        rf"(?<![A-Za-z0-9])(?:[A-Za-z]{{2,10}}://|mailto:|www\.){_IN_URL}++"
        rf"|(?<![{_LETTER}.-])(?:[A-Za-z0-9-]{{1,63}}+\.){{1,5}}(?:com|org|net|edu|gov|io)\b(?:[/?]{_IN_URL}*+)?"
    ),
    "braces": r"[$%#]?\{(?:[^{}\n]|\{[^{}\n]{0,100}+\}){0,100}+\}",
    "variable": r"\$[A-Za-z_][A-Za-z0-9_]*+|%[A-Z_]{2,40}%|(?<=[A-Za-z])_[A-Za-z0-9]|(?<![\w-])--[a-z][a-z-]*+",
    "printf": (
        r"(?<![0-9])%(?:[0-9]{1,2}\$|\(\w{1,60}\))?[-+#0]{0,3}[0-9]{0,3}(?:\.[0-9]{1,3})?l{0,2}[sdifuxXeEgcr@]"
        r"|(?<![0-9])%[1-9]\b|%%"
    ),
}
_MARK = regex.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _PATTERNS.items()))
_MAY_HOLD_MARK = re.compile(r"[<{%@$_·©®\u2013-\u2e7f\u3030-\u303d\U0001f000-\U0001ffff]|:[^ ]|\.[A-Za-z0-9]|--")
_LETTERS_AFTER = regex.compile(rf"[{_LETTER}]{{0,64}}")
_LETTERS_BEFORE = regex.compile(rf"(?r)[{_LETTER}]{{0,64}}")
_UNNAMED = re.compile(r"\{(?:[:!][^{}]*)?\}|%[-+#0-9.]*l*[A-Za-z@]")
_NUMERIC = re.compile(r"%.*[difu]|\W*(?:n|num|number|count|total|amount)\W*|\{.*:.*[df]\}")
_MADE_UP_NAME = re.compile(r"[A-Z][aoiuem]{1,40}[rnl]ko")


def all_marks(text: str, markup: Iterable[Mark] = ()) -> list[Mark]:
    """The markup and the placeholders, in order and apart."""
    marks = _apart(markup)
    if not marks and not _MAY_HOLD_MARK.search(text):
        return []
    # An address may hold what looks like emphasis or an entity, so those stay to be seen.
    hidden = [mark for mark in marks if not (text[mark.start] in "*_~&\\" and mark.kind != "block")]
    shown = blanked(text, hidden, lambda mark: "\n" if mark.kind == "block" else " ")
    closed = set(re.findall(r"</([\w:.-]{1,61})", shown))
    for found in _MARK.finditer(shown):
        end = found.start() + len(_without_trailing_punctuation(found[0])) if found["url"] else found.end()
        if not (found["bullet"] and not text[found.start() : end].lstrip(" \t").startswith(found[0].strip())):
            marks.append(Mark(found.start(), end, _kind(found, closed)))
    return _as_whole_words(text, _apart(marks))


def _kind(found: regex.Match[str], closed: set[str]) -> Kind:
    if found["bullet"]:
        return "block"
    if found["emoji"] or (found["tag"] and found[0].endswith("/>")):
        return "inline"
    if found["tag"] and found[0].strip("</>").split()[0] in closed:
        return "closing" if found[0].startswith("</") else "opening"
    return "placeholder"


def _apart(marks: Iterable[Mark]) -> list[Mark]:
    """A mark takes in those that begin inside it."""
    apart: list[Mark] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end, mark.kind != "block")):
        if not apart or mark.start >= apart[-1].end:
            apart.append(mark)
        elif mark.end > apart[-1].end:
            kind: Kind = "block" if "block" in (apart[-1].kind, mark.kind) else "placeholder"
            apart[-1] = Mark(apart[-1].start, mark.end, kind)
    return apart


def _without_trailing_punctuation(url: str) -> str:
    bare = url.rstrip(".,;:!?'’)]*_~")
    # A bracket that the URL opened is its own, as in many of Wikipedia's.
    return url[: len(bare) + 1] if bare.count("(") > bare.count(")") and url[len(bare) :].startswith(")") else bare


def _as_whole_words(text: str, marks: list[Mark]) -> list[Mark]:
    """A placeholder takes along the letters and the placeholders that touch it: `user_{id}`, `%dx%d`."""
    whole: list[Mark] = []
    for index, (start, end, kind, read) in enumerate(marks):
        if kind == "placeholder":
            earliest = whole[-1].end if whole else 0
            latest = marks[index + 1].start if index + 1 < len(marks) else len(text)
            start = next(_LETTERS_BEFORE.finditer(text, earliest, start)).start()
            end = next(_LETTERS_AFTER.finditer(text, end, latest)).end()
            if whole and whole[-1].kind == "placeholder" and whole[-1].end == start:
                start = whole.pop().start
        whole.append(Mark(start, end, kind, read))
    return whole


class StandIn(NamedTuple):
    """The model reads and writes `word`, a made-up name or a number, in the place of `original`."""

    word: str
    original: str

    @property
    def is_ordered(self) -> bool:
        """Placeholders without a name, such as `%s`, are filled in the order in which they stand."""
        return _UNNAMED.search(self.original) is not None


class StandIns:
    """Gives out words that a sentence and its glossary targets don't hold, none of them part of another."""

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
