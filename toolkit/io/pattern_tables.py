"""`--patterns`: built-in names, and tables of a regular expression and its label."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from toolkit.errors import UserError, choices, shorten
from toolkit.io.term_tables import TERMS, TableKind, read_term_table
from toolkit.text.identifiers import BUILT_IN, Found

PATTERNS = TableKind(
    "--patterns", ("pattern", "patterns", "regex", "regexp", "expression", "regular_expression"), TERMS.values, True
)
MOST_PATTERNS = 1000
# RE2 takes these for ASCII alone, and people who know Python's expect every script.
_CLASSES = {r"\w": r"\pL\pM\pN_", r"\d": r"\p{Nd}", r"\s": r"\s\pZ"}
_CLASS_OR_ESCAPE = re.compile(r"\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*+\]|\\.")


def plain_patterns(given: Any) -> list[Any]:
    """As JSON can hold them: names and paths as strings, and expressions as pairs with their labels."""
    if isinstance(given, Mapping) or hasattr(given, "itertuples"):
        return _pairs(given)
    items = given if isinstance(given, list | tuple) else [given]
    return [fspath(item) if isinstance(item, str | PathLike) else _pairs([item])[0] for item in items]


def read_patterns(given: Any, encoding: str = "utf-8", opens_files: bool = True) -> list[Any]:
    """Each is a built-in name, or an expression that compiles and its label. Reading those again changes nothing."""
    patterns: list[Any] = []
    for item in plain_patterns(given):
        names = [name.strip().lower() for name in item.split(",")] if isinstance(item, str) else []
        if not names:
            patterns.append(item)
        elif set(names) <= BUILT_IN.keys():
            patterns += names
        elif opens_files and Path(item).exists():
            patterns += _pairs(item, encoding)
        else:
            unknown = next(name for name in names if name not in BUILT_IN)
            no_file = " and no file" if opens_files else ""
            raise UserError(
                f"--patterns: {shorten(unknown)} is no built-in name{no_file}. {choices(unknown, BUILT_IN)}"
                + " Texts to predict go before --patterns." * (opens_files and " " in item)
            )
    if len(patterns) > MOST_PATTERNS:
        raise UserError(
            f"--patterns has {len(patterns):,}, and the limit is {MOST_PATTERNS:,}. For words, use --terms."
        )
    for expression, _ in (own for own in patterns if not isinstance(own, str)):
        finder(expression)
    return patterns


def _pairs(source: Any, encoding: str = "utf-8") -> list[list[str]]:
    table = read_term_table(source, PATTERNS, encoding)
    if not table.values[0]:
        raise UserError(f"{table.origin}: {shorten(table.terms[0])} has no label. Give each one in a second column.")
    return [list(pair) for pair in zip(table.terms, table.values, strict=True)]


@lru_cache(maxsize=MOST_PATTERNS)
def finder(expression: str) -> Callable[[str], Found]:
    """On RE2, which never backtracks."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(_CLASS_OR_ESCAPE.sub(_for_every_script, expression), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        raise UserError(
            f"--patterns: {shorten(expression)} is no expression of RE2 ({cause[:100]}). "
            "That has no lookahead, lookbehind or backreference, so that matching is always quick."
        ) from None
    return lambda text: (match.span() for match in compiled.finditer(text))


def _for_every_script(match: re.Match[str]) -> str:
    if match[0].startswith("["):
        return re.sub(r"\\.", lambda escape: _CLASSES.get(escape[0], escape[0]), match[0])
    if match[0].lower() not in _CLASSES:
        return match[0]
    return f"[{'^' if match[0].isupper() else ''}{_CLASSES[match[0].lower()]}]"
