"""What every kind of document gives a translator."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ..passages import Passage

_DECLARED_ENCODING = re.compile(r"""<(?:meta|\?xml)\b[^<>]*?\b(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.I)


class DocumentOptions(NamedTuple):
    """`encoding` is that of both files. `language` is the target's code, or empty."""

    encoding: str = "utf-8"
    by_line: bool = False
    language: str = ""


class Document(NamedTuple):
    """`filled` gives the new file's text, from a translation of each passage."""

    passages: list[Passage]
    filled: Callable[[list[str]], str]


def is_unicode(page: str, encoding: str) -> bool:
    """Whether HTML or XML can hold any character as it is, both as it is written and as it says it is."""
    declared = _DECLARED_ENCODING.search(page, 0, 4096)
    return all(name.lower().startswith("utf") for name in (encoding, declared[1] if declared else encoding))


def in_ascii(text: str) -> str:
    return text.encode("ascii", "xmlcharrefreplace").decode()
