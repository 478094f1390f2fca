"""Documents whose text is translated where it stands: plain text, Markdown, HTML and subtitles."""

import html
import re
from dataclasses import replace

from toolkit.errors import BadRecord

from ..markup import Mark, blanked, html_marks, markdown_marks
from ..passages import Passage, plain_passage
from ..placeholders import all_marks
from .document import Document, DocumentOptions, in_ascii, is_unicode

_FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\r?\n(?=[\w\"'#-]+[^\n]*[:=])(?s:.*?)^\1[ \t]*\r?$", re.MULTILINE)
# What GitHub and site generators add to CommonMark: a task's box, an alert, a footnote, an anchor and an admonition.
_EXTENSIONS = re.compile(
    r"(?P<block>(?<=[-*+.] )\[[ xX]\](?= )|\[![A-Z]{3,12}\]|^\[\^[\w-]{1,40}\]:|\{#[\w-]{1,80}\}|^(?:!!!|:::) ?\w*)"
    r"|\[\^[\w-]{1,40}\]",
    re.MULTILINE,
)
_SPECIAL_IN_MARKDOWN = re.compile(r"[\\`*_\[\]<|~]")
_TIMING = r"[^\n]*[0-9][.,][0-9]+[ \t]*-->[^\n]*\n"
# Where a blank line is missing, the next cue's number or timing ends the text.
_CUE = re.compile(rf"^{_TIMING}((?:(?!(?:[0-9]+[ \t\r]*\n)?{_TIMING})[^\n]*\S[^\n]*\n?)*)", re.MULTILINE)
# A speaker's dash, a position, and a voice, class or time of WebVTT.
_IN_CUE = re.compile(
    r"(?P<block>^(?:<[^<>]{1,80}>)*-[ \t]*|\{\\[^{}]{1,80}\}|<v[ .][^<>]{1,80}>)|<[0-9:.]{5,20}>", re.M
)


def _one_passage(passage: Passage) -> Document:
    return Document([passage], "".join)


def read_plain_text(text: str, options: DocumentOptions) -> Document:
    parts = re.findall(r"[^\n]*\n|[^\n]+", text) if options.by_line else [text]
    return Document([replace(plain_passage(part), wraps="kept") for part in parts], "".join)


def read_markdown(text: str, options: DocumentOptions) -> Document:
    front = _FRONT_MATTER.match(text)
    body = blanked(text, [Mark(0, front.end(), "block")] if front else [], lambda _: "\n")
    marks = markdown_marks(body, has_indented_code=True) + _found(_EXTENSIONS, body)
    return _one_passage(Passage(text, all_marks(text, marks), "always", _as_markdown))


def _found(pattern: re.Pattern[str], text: str) -> list[Mark]:
    return [Mark(*found.span(), "block" if found["block"] else "inline") for found in pattern.finditer(text)]


def _as_markdown(words: list[str]) -> list[str]:
    """At the start of a line, more is special: it could begin a heading, a quote or a list."""
    escaped = [_SPECIAL_IN_MARKDOWN.sub(r"\\\g<0>", word) for word in words]
    if words and words[0] in "#>+-=":
        escaped[0] = "\\" + words[0]
    elif len(words) > 1 and words[0].isdigit() and words[1] in ".)":
        escaped[1] = "\\" + words[1]
    return escaped


def _as_html(words: list[str]) -> list[str]:
    return [html.escape(word, quote=False) for word in words]


def _as_ascii_html(words: list[str]) -> list[str]:
    return list(map(in_ascii, _as_html(words)))


def read_html(text: str, options: DocumentOptions) -> Document:
    escape = _as_html if is_unicode(text, options.encoding) else _as_ascii_html
    return _one_passage(Passage(text, all_marks(text, html_marks(text)), "always", escape))


def read_subtitles(text: str, options: DocumentOptions) -> Document:
    """SubRip or WebVTT. Each cue is translated alone, so its words stay with its time."""
    is_webvtt = text.startswith("WEBVTT")
    cues = list(_CUE.finditer(text))
    if not cues and text.strip() and not is_webvtt:
        raise BadRecord("has no line of times, such as 00:00:01,000 --> 00:00:03,500, so it holds no subtitles.")
    passages = [
        Passage(cue[1], all_marks(cue[1], html_marks(cue[1]) + _found(_IN_CUE, cue[1])), "always") for cue in cues
    ]

    def filled(translations: list[str]) -> str:
        remaining = iter(translations)
        return _CUE.sub(lambda cue: text[cue.start() : cue.start(1)] + next(remaining), text)

    return Document([replace(passage, escape=_as_html if is_webvtt else list) for passage in passages], filled)
