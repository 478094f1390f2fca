"""The failures that are the user's to mend."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in a file, flag or argument. The message names the cause and the remedy."""


class BadRecord(UserError):
    """One record can't be used. The reader adds its file and line."""


class Skipped(Exception):
    """A record is left out by design, such as a rejected annotation. The message says why."""


def shorten(value: object, limit: int = 60) -> str:
    """A value as a message quotes it."""
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def choices(name: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(names)}."
