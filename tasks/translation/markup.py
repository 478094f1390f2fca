"""Where a text's HTML and Markdown are. Libraries parse it, and only offsets come back, so nothing is rewritten."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

Kind = Literal["placeholder", "opening", "closing", "inline", "block", "indent", "character"]


class Mark(NamedTuple):
    """A stretch that isn't plain language.

    A placeholder stands for a word. An opening, closing or other inline mark lies between words, and a block between
    sentences. An indent begins a paragraph's later line. A character is written oddly, and `read` is what it means.
    """

    start: int
    end: int
    kind: Kind
    read: str = ""


def blanked(text: str, marks: Iterable[Mark], filling: Callable[[Mark], str]) -> str:
    """A text of the same length, with one character in the place of all of each mark's. The marks are in order."""
    parts = []
    position = 0
    for mark in marks:
        parts += [text[position : mark.start], filling(mark) * (mark.end - mark.start)]
        position = mark.end
    return "".join(parts) + text[position:]


def _character(start: int, end: int, meaning: str) -> Mark:
    """Letters, spaces and punctuation are language. A symbol, such as `&lt;`, must come through as it is written."""
    is_language = len(meaning) == 1 and (
        meaning.isalpha() or meaning.isspace() or meaning in "\u00ad.,:;!?()-–—…'’‘\"“”„«»"
    )
    return Mark(start, end, "character", meaning) if is_language else Mark(start, end, "placeholder")


# HTML.

_BLOCKS = frozenset(
    "address article aside base blockquote body br button caption center col colgroup dd details dialog div dl dt "  # noqa: SIM905
    "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr html iframe label legend li link main "
    "menu meta nav noscript ol optgroup option p pre script section select source style summary table tbody td "
    "template textarea tfoot th thead title tr ul".split()
)
_VOID = frozenset("area base br col embed hr img input link meta source track wbr".split())  # noqa: SIM905
_INLINE = frozenset("a b em font i mark s small span strong sub sup u".split()) | _VOID  # noqa: SIM905
_CODE = frozenset("code kbd math pre samp script style svg textarea tt var".split())  # noqa: SIM905
_ENTITY = re.compile(r"&#?\w{1,32};")


class _Event(NamedTuple):
    start: int
    kind: Literal["text", "opening", "closing", "inline"]
    name: str = ""
    is_kept: bool = False


class _Events(HTMLParser):
    """Each event ends where the next begins."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.events: list[_Event] = []
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        # Some versions of the parser raise an error at "<![", and take quadratic time over tags that never end.
        ended = text.rfind(">") + 1
        self.feed(text[:ended].replace("<![", "<!?") + text[ended:].replace("<", " "))
        self.close()
        self.events.append(_Event(len(text), "text"))

    def _add(self, *facts: Any) -> None:
        line, column = self.getpos()
        self.events.append(_Event(self._line_starts[line - 1] + column, *facts))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: (value or "").lower() for name, value in attrs}
        is_kept = tag in _CODE or values.get("translate") == "no" or "notranslate" in values.get("class", "").split()
        self._add("inline" if tag in _VOID else "opening", tag, is_kept and tag not in _VOID)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._add("inline", tag)

    def handle_endtag(self, tag: str) -> None:
        self._add("closing", tag)

    def handle_data(self, data: str) -> None:
        self._add("text")

    def handle_comment(self, data: str) -> None:
        self._add("inline")

    def handle_decl(self, decl: str) -> None:
        self._add("inline", "html")

    def handle_pi(self, data: str) -> None:
        self._add("inline")


def html_marks(text: str) -> list[Mark]:
    """In order. Code, and an element that says `translate="no"`, are one mark with all that they hold."""
    events = _Events(text).events
    closings = _closings(events)
    marks = []
    index = 0
    while index < len(events) - 1:
        start, kind, name, is_kept = events[index]
        last = _last_kept(events, index, closings) if is_kept else index
        end = events[last + 1].start
        if kind == "text":
            entities = ((found, html.unescape(found[0])) for found in _ENTITY.finditer(text, start, end))
            marks += [_character(*found.span(), meaning) for found, meaning in entities]
        elif name in _BLOCKS:
            marks.append(Mark(start, end, "block"))
        elif is_kept or (kind == "opening" and index not in closings and name not in _INLINE):  # as `<name>` is
            marks.append(Mark(start, end, "placeholder"))
        else:
            marks.append(Mark(start, end, kind))
        index = last + 1
    return marks


def _closings(events: list[_Event]) -> dict[int, int]:
    """The index of each opening tag that is closed, with that of its closing tag."""
    waiting: dict[str, list[int]] = defaultdict(list)
    closings = {}
    for index, event in enumerate(events):
        if event.kind == "opening":
            waiting[event.name].append(index)
        elif event.kind == "closing" and waiting[event.name]:
            closings[waiting[event.name].pop()] = index
    return closings


def _last_kept(events: list[_Event], first: int, closings: dict[int, int]) -> int:
    """An element that is never closed ends at the next block. A lone `<code>` is a placeholder."""
    if first in closings or events[first].name not in _BLOCKS:
        return closings.get(first, first)
    later = range(first + 1, len(events))
    return next((index for index in later if events[index].name in _BLOCKS), len(events) - 1) - 1


# Markdown.

_LINE_END = re.compile(r"\r\n?|\n")
_HARD_BREAK = re.compile(r"(?:  |\\)(?=\r?\n)")


def markdown_marks(text: str, has_indented_code: bool) -> list[Mark]:
    """CommonMark's, with tables and the HTML in it. All outside of paragraphs, headings and cells is a block."""
    parser = _markdown_parser(has_indented_code)
    environment: dict[str, Any] = {}  # it gains the definitions of links
    tokens = parser.parse(text, environment)
    line_starts = [0, *(found.end() for found in _LINE_END.finditer(text)), len(text)]
    marks: list[Mark] = []
    shown_as_html: list[str] = []
    position = 0
    for before, token in pairwise([*tokens[:1], *tokens]):
        if token.type == "html_block" or (token.type == "inline" and token.content):
            content = token.content.replace("|", "\\|") if before.tag in ("td", "th") else token.content
            lines = _located(text, content, line_starts[token.map[0] : token.map[1] + 1], position)
            if not lines:
                continue
            start, end = lines[0][0], lines[-1][1]
            indents = _indents(text, lines)
            paragraph = blanked(text[start:end], _moved(indents, -start), lambda _: " ").replace("\r", " ")
            if token.type == "inline":
                inline, paragraph = _inline_marks(paragraph, parser, environment)
                marks += _moved(inline, start)
                marks += [Mark(*found.span(), "block") for found in _HARD_BREAK.finditer(text, start, end)]
            marks += [Mark(position, start, "block"), *indents]
            shown_as_html += [" " * (start - position), paragraph]
            position = end
    marks.append(Mark(position, len(text), "block"))
    page = "".join(shown_as_html)
    return [mark for mark in marks if mark.start < mark.end] + (html_marks(page) if "<" in page or "&" in page else [])


def _located(text: str, content: str, line_starts: list[int], earliest: int) -> list[tuple[int, int]]:
    """Where each line of a block's content is. The parser gives only the numbers of its lines."""
    found = []
    for line, (first, stop) in zip(content.split("\n"), pairwise(line_starts), strict=False):
        start = text.find(line.strip(), max(first, earliest), stop)
        if line.strip() and start >= 0:
            found.append((start, start + len(line.strip())))
    return found


def _indents(text: str, lines: list[tuple[int, int]]) -> list[Mark]:
    starts = (max(text.rfind(ending, end, start) for ending in "\r\n") + 1 for (_, end), (start, _) in pairwise(lines))
    return [Mark(start, line[0], "indent") for start, line in zip(starts, lines[1:], strict=True)]


def _moved(marks: Iterable[Mark], shift: int) -> Iterator[Mark]:
    return (mark._replace(start=mark.start + shift, end=mark.end + shift) for mark in marks)


def _inline_marks(paragraph: str, parser: Any, environment: dict[str, Any]) -> tuple[list[Mark], str]:
    """A paragraph's own marks, and the paragraph as HTML's parser should see it: with only its tags and entities."""
    notes = _Notes(paragraph, [], [], [])
    parser.inline.parse(paragraph, parser, environment | {"notes": notes}, [])
    for token, start, end in notes.delimiters:  # which of them pair up is known only now
        if token.nesting:
            size = len(token.markup)
            notes.marks.append(
                Mark(end - size, end, "opening") if token.nesting > 0 else Mark(start, start + size, "closing")
            )
    shown = [" "] * len(paragraph)
    for start, end in notes.html:
        shown[start:end] = paragraph[start:end]
    return notes.marks, "".join(shown)


class _Notes(NamedTuple):
    paragraph: str
    marks: list[Mark]
    html: list[tuple[int, int]]
    delimiters: list[tuple[Any, int, int]]

    def add(self, rule: str, state: Any, start: int) -> None:
        end = state.pos
        if rule in ("html_inline", "entity"):
            self.html.append((start, end))
        elif rule in ("image", "autolink", "backticks"):
            self.marks.append(Mark(start, end, "placeholder"))
        elif rule == "escape" and not self.paragraph[end - 1].isalnum() and not self.paragraph[end - 1].isspace():
            self.marks.append(_character(start, end, self.paragraph[end - 1]))
        elif rule == "link":
            label_end = state.md.helpers.parseLinkLabel(state, start, True)
            if self.paragraph[label_end:end] in ("]", "][]"):  # its text is the name of its definition
                self.marks.append(Mark(start, end, "placeholder"))
            else:
                self.marks.extend([Mark(start, start + 1, "opening"), Mark(label_end, end, "closing")])
        elif rule in ("emphasis", "strikethrough"):
            for token in reversed(state.tokens):
                if end == start:
                    break
                self.delimiters.append((token, end - len(token.content), end))
                end -= len(token.content)


@cache
def _markdown_parser(has_indented_code: bool) -> Any:
    """Its tokens have no offsets, so each inline rule is made to note where it matched."""
    from markdown_it import MarkdownIt

    def noting(name: str, rule: Callable[[Any, bool], bool]) -> Callable[[Any, bool], bool]:
        def noted(state: Any, is_silent: bool) -> bool:
            start = state.pos
            matched = rule(state, is_silent)
            if matched and not is_silent and state.src is state.env["notes"].paragraph:  # not an image's own text
                state.env["notes"].add(name, state, start)
            return matched

        return noted

    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.core.ruler.disable(["inline", "text_join"])
    if not has_indented_code:
        parser.disable("code")
    ruler = parser.inline.ruler
    for name, rule in zip(ruler.get_active_rules(), ruler.getRules(""), strict=True):
        ruler.at(name, noting(name, rule))
    return parser
