"""Whole files, translated into files of the same kind."""

from collections.abc import Callable

from .document import Document, DocumentOptions
from .gettext import read_catalog
from .prose import read_html, read_markdown, read_plain_text, read_subtitles
from .xliff import read_xliff

__all__ = ["DOCUMENT_KINDS", "DocumentOptions"]

#: The reader for each suffix.
DOCUMENT_KINDS: dict[str, Callable[[str, DocumentOptions], Document]] = {
    "md": read_markdown,
    "markdown": read_markdown,
    "html": read_html,
    "htm": read_html,
    "txt": read_plain_text,
    "srt": read_subtitles,
    "vtt": read_subtitles,
    "po": read_catalog,
    "pot": read_catalog,
    "xlf": read_xliff,
    "xliff": read_xliff,
}
