"""The test sets of the translation campaigns."""

import html
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from toolkit.errors import UserError
from toolkit.io.files import read_text
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.formats.xml_files import elements, inner_text, root_name, xml_head
from toolkit.io.rows import Record, Row

from ..._generation.formats.aligned import sources_and_targets

# WMT's test sets since 2021: each `doc` has its `src` and its `ref`s, whose segments go together by id.


def _is_xml(file: DataFile) -> bool:
    return root_name(file) == "dataset" and "<src" in xml_head(file)


def _xml_segments(side: Element) -> dict[str | None, str]:
    return {segment.get("id"): inner_text(segment).strip() for segment in side.iter("seg")}


def _xml_rows(file: DataFile) -> Iterator[Row]:
    for document in elements(file, "doc"):
        name = document.get("id")
        source = document.find("src")
        if source is None:
            yield file.bad_row("it has no src. Add its source, or remove it.", f"doc {name}")
            continue
        # A `hyp` is a system's output, and no reference.
        references = [(side.get("lang", "target"), _xml_segments(side)) for side in document.findall("ref")]
        for number, text in _xml_segments(source).items():
            targets: Record = {}
            for language, segments in references:
                targets.setdefault(language, []).append(segments.get(number, ""))
            texts = {source.get("lang", "source"): text}
            texts |= {language: own for language, own in targets.items() if language not in texts}
            yield Row({"doc_id": name, "translation": texts}, file.path, f"doc {name}, seg {number}")


XML = Format("WMT's XML", _is_xml, _xml_rows)


# The SGML of WMT until 2020, NIST and IWSLT: a `srcset` in one file and `refset`s in others, with a `seg` a line.


# No XML parser reads these files, which leave & and < in a segment as they are.
_MARKUP = re.compile(r"<(doc|seg|refset)\b([^<>]*)>|</seg\s*>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<!\w)(\w+)=["']?([^"'\s]*)""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")

#: For each document's and segment's id, its text from each translator.
Segments = dict[tuple[str, str], list[str]]


def _is_sgml(file: DataFile) -> bool:
    return root_name(file).lower() in ("srcset", "refset", "tstset", "mteval")


def _companions(file: DataFile) -> list[Path]:
    return [path for path in file.beside if path != file.path and _is_sgml(file.other(path))]


def _sgml_segments(file: DataFile) -> Segments:
    text = read_text(file.path, file.encoding)
    segments: Segments = {}
    document = ""
    opened: tuple[str, int] | None = None
    for match in _MARKUP.finditer(text):
        name = (match[1] or "").lower()
        attributes = {key.lower(): value for key, value in _ATTRIBUTE.findall(match[2] or "")}
        if opened and name:
            break
        if name == "doc":
            document = attributes.get("docid", "")
        elif name == "seg":
            opened = (attributes.get("id", f"number {len(segments) + 1}"), match.end())
        elif opened:
            said = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text[opened[1] : match.start()])
            segments.setdefault((document, opened[0]), []).append(said.strip())
            opened = None
    if opened:
        line = text.count("\n", 0, opened[1]) + 1
        raise UserError(f"{file.path}, line {line}: this seg is never closed. End it with </seg>.")
    return segments


def _sides(file: DataFile, paths: list[Path]) -> tuple[list[Path], list[Path]]:
    sources = [path for path in paths if "<srcset" in xml_head(file.other(path)).lower()]
    if file.fields.chosen or not 0 < len(sources) < len(paths):
        return sources_and_targets(file, paths)
    return sources, [path for path in paths if path not in sources]


def _sgml_rows(file: DataFile) -> Iterator[Row]:
    paths = [file.path, *_companions(file)]
    if len(paths) == 1 and file.labelled:
        raise UserError(f"{file.path} holds one side of a test set. Give the other with it: SOURCE_FILE TARGET_FILE.")
    sources, targets = _sides(file, paths) if len(paths) > 1 else (paths, [])
    references = {path: _sgml_segments(file.other(path)) for path in targets}
    unused = set(targets)
    for path in sources:
        segments = _sgml_segments(file.other(path))
        own = [target for target in targets if references[target].keys() == segments.keys()]
        if targets and not own:
            raise _mismatch(path, segments, targets[0], references[targets[0]])
        unused.difference_update(own)
        for (document, number), texts in segments.items():
            where = f"doc {document}, seg {number}"
            translations = [text for target in own for text in references[target][document, number]]
            if len(texts) > 1:
                yield file.other(path).bad_row("its id occurs twice. Give each seg of a doc its own.", where)
            else:
                yield file.other(path).row({"doc_id": document, "source": texts[0], "target": translations}, where)
    if unused:
        raise UserError(f"{min(unused)} has the segments of none of the source files. Give its source too.")


def _mismatch(source: Path, segments: Segments, target: Path, references: Segments) -> UserError:
    document, number = min(segments.keys() ^ references.keys())
    return UserError(
        f"{source} has {len(segments):,} segments and {target} has {len(references):,}, and only one of them has "
        f"seg {number} of doc {document}. Give the two sides of one test set."
    )


SGML = Format("WMT's SGML", _is_sgml, _sgml_rows, _companions)
