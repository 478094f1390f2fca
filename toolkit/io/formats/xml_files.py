"""XML as a stream of elements, so that a large translation memory needs little memory."""

import re
from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element, ParseError

from toolkit.errors import UserError
from toolkit.io.files import open_bytes
from toolkit.io.formats.format import DataFile

_HEAD_BYTES = 65_536
_PROLOGUE = re.compile(r"\s*(?:<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)", re.DOTALL | re.IGNORECASE)
_ROOT = re.compile(r"\s*<(?:[\w.-]+:)?([\w.-]+)[\s>/]")


def xml_head(file: DataFile) -> str:
    """The start of the file, well enough to see its markup. XML names its own encoding, often UTF-16."""
    with open_bytes(file.path) as stream:
        head = stream.read(_HEAD_BYTES)
    return head.replace(b"\0", b"").decode("ascii", "ignore")


def root_name(file: DataFile) -> str:
    """The name of the first element, or an empty string if the file doesn't begin with markup."""
    if file.container not in ("xml", "text") or not file.path.is_file():
        return ""
    head = xml_head(file)
    position = 0
    while match := _PROLOGUE.match(head, position):
        position = match.end()
    match = _ROOT.match(head, position)
    return match[1] if match else ""


def elements(file: DataFile, *names: str, starts: Collection[str] = ()) -> Iterator[Element]:
    """Each whole element with one of `names`, and those named in `starts` as they open, with attributes alone.

    Names are without their namespace. An element is dropped once the next is asked for.
    """
    from defusedxml import DefusedXmlException, ElementTree

    # --encoding overrides the file's own declaration.
    named = None if file.encoding.lower().replace("-", "") in ("utf8", "utf16") else file.encoding
    parents: list[Element] = []
    try:
        with open_bytes(file.path) as stream:
            stream.read(len(stream.peek(1000)) - len(stream.peek(1000).lstrip()))
            parser = ElementTree.DefusedXMLParser(encoding=named)
            for event, element in ElementTree.iterparse(stream, ("start", "end"), parser):
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    parents.append(element)
                    if element.tag in starts:
                        yield element
                    continue
                parents.pop()
                if element.tag in names:
                    yield element
                    if parents:
                        parents[-1].remove(element)
    except DefusedXmlException:
        raise UserError(f"{file.path} declares XML entities, and the limit on those is none. Write them out.") from None
    except UserError:
        raise
    except (ParseError, LookupError, ValueError) as error:  # the last two for an encoding that it can't read
        raise UserError(f"{file.path} is not valid XML ({error}). Mend it there, or save it as UTF-8.") from None


def inner_text(element: Element | None, codes: Collection[str] = ()) -> str:
    """The text of an element and of those inside it, but for `codes`, which hold formatting."""
    parts: list[str] = []
    waiting: list[Element | str] = [] if element is None else [element]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            parts.append(item)
        elif item.tag not in codes:
            parts.append(item.text or "")
            for child in reversed(item):
                waiting += [child.tail or "", child]
    return "".join(parts)
