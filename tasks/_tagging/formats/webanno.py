"""WebAnno TSV 3, which INCEpTION exports: a row for each word, and a column for each feature of each layer."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from toolkit.errors import BadRecord, shorten
from toolkit.io.formats.format import DataFile, Format
from toolkit.io.rows import Record, Row, plain_name
from toolkit.text.offsets import UTF16
from toolkit.text.words import join_words, locate_words

# A word's number, the number of a part of it, its offsets in the whole document, and its text.
_ROW = re.compile(r"[0-9]+-[0-9]+(\.[0-9]+)?\t([0-9]{1,12})-([0-9]{1,12})\t([^\t]*)")
_FIRST_FEATURE = 3
# Labels on one word stand between pipes. A number in brackets joins the words of one span.
_STACKED = re.compile(r"(?:\\.|[^|\\])+")
_NUMBERED = re.compile(r"(.*)(?<!\\)\[([0-9]+)\]")
_ESCAPE = re.compile(r"\\(.)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}


class _Feature(NamedTuple):
    """A layer without features has one column too, with an empty `name`."""

    layer: str
    name: str
    column: int

    def __str__(self) -> str:
        return f"{self.layer}.{self.name}".rstrip(".")


def _recognizes(file: DataFile) -> bool:
    return bool(file.head) and file.head[0].startswith("#FORMAT=WebAnno TSV 3")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)


def _span_features(file: DataFile) -> list[_Feature]:
    """Their columns come before those of chains and relations."""
    features: list[_Feature] = []
    for line in file.head:
        if line.startswith("#T_SP="):
            layer, *names = line.removeprefix("#T_SP=").rstrip().split("|")
            for name in names or [""]:
                features.append(_Feature(layer.rpartition(".")[2], name, _FIRST_FEATURE + len(features)))
    return features


def _label_feature(file: DataFile) -> _Feature:
    """The one that `--columns` names, or else that of named entities, or the only one."""
    features = _span_features(file)
    if not features:
        raise file.refusal("has no layer of spans", "Export a document that is annotated.")
    if chosen := file.fields.chosen.get("tags"):
        found = [one for one in features if one.column == file.fields.number("tags")]
        found += [one for one in features if plain_name(chosen) in map(plain_name, (str(one), one.layer, one.name))]
    else:
        found = [one for one in features if str(one) == "NamedEntity.value"] or features
    found = [one for one in found if one.name != "identifier"] or found
    if len(found) != 1:
        names = ", ".join(map(str, features))
        raise file.refusal(f"has the labels {names}", f"Choose one, as in --columns tag={features[-1]}.")
    return found[0]


def _rows(file: DataFile) -> Iterator[Row]:
    feature = _label_feature(file) if file.labelled else None
    for is_filled, group in groupby(file.lines(), lambda numbered: bool(numbered[1].strip())):
        lines = list(group)
        if is_filled and any(not line.startswith("#") for _, line in lines):
            where = f"line {lines[0][0]}"
            try:
                yield file.row({"doc_id": file.path.name} | _sentence([line for _, line in lines], feature), where)
            except BadRecord as error:
                yield file.bad_row(str(error), where)


def _sentence(lines: list[str], feature: _Feature | None) -> Record:
    rows = [_row(line, feature) for line in lines if not line.startswith("#")]
    words = [_unescaped(row[4]) for row in rows if not row[1]]
    raw = "\n".join(_unescaped(line.removeprefix("#Text=").rstrip("\t")) for line in lines if line.startswith("#Text="))
    places = locate_words(words, raw)
    text, places = (raw, places) if places else join_words(words)

    spans: dict[object, Record] = {}
    for row, (start, end) in zip(rows, _row_places(rows, places, text), strict=True):
        for label, number in _labels(row.string, feature) if feature else ():
            span = spans.setdefault(number or object(), {"start": start, "end": end, "label": label})
            span["start"] = min(span["start"], start)
            span["end"] = max(span["end"], end)
    return {"text": text, "spans": list(spans.values()), "tokens": places}


def _row(line: str, feature: _Feature | None) -> re.Match[str]:
    match = _ROW.match(line)
    if not match or (feature and line.count("\t") < feature.column):
        raise BadRecord(f"expected a word's number, offsets, text and labels, not {shorten(line)}. Mend that line.")
    return match


def _row_places(rows: list[re.Match[str]], places: list[list[int]], text: str) -> Iterator[tuple[int, int]]:
    """A part of a word is placed by its distance from the word's start, which is counted in UTF-16."""
    remaining = iter(places)
    start = end = counted = 0
    for row in rows:
        if row[1]:
            recount = UTF16.recounter(text[start:end])
            yield start + recount(int(row[2]) - counted), start + recount(int(row[3]) - counted)
        else:
            start, end = next(remaining)
            counted = int(row[2])
            yield start, end


def _labels(line: str, feature: _Feature) -> Iterator[tuple[str, str]]:
    """Each label on a word, with its span's number if it has one. `_` is no span, and `*` a span without a value."""
    for stacked in _STACKED.findall(line.split("\t")[feature.column].strip()):
        numbered = _NUMBERED.fullmatch(stacked)
        label, number = numbered.groups() if numbered else (stacked, "")
        if label == "*":
            yield "" if feature.name else feature.layer, number
        elif label != "_":
            yield _unescaped(label), number


FORMAT = Format("WebAnno TSV", _recognizes, _rows)
