"""Pairs in tables and in JSON."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from toolkit.console import log
from toolkit.io.formats.format import DataFile, Format, each_row
from toolkit.io.formats.json_files import listed_texts
from toolkit.io.formats.tables import HEADER_SEARCH, find_header, table_cells, table_rows
from toolkit.io.languages import is_language, language_names
from toolkit.io.rows import Fields, Record, Row, as_text, plain_name
from toolkit.text.words import join_words

# Tables of pairs, whose columns may be named after languages or not at all.


def _rows(file: DataFile) -> Iterator[Row]:
    fields = file.fields
    cells = table_cells(file.path, file.encoding, fields)
    head = list(islice(cells, HEADER_SEARCH))
    filled = [(index, row) for index, (_, row) in enumerate(head) if sum(bool(cell.strip()) for cell in row) > 1]
    if filled and find_header(head, fields) is None and not fields.chosen:
        index, first = filled[0]
        if _is_header(first, [row for _, row in filled[1:]]):
            head = head[index:]
        elif len(first) == 2 or first[2].startswith("CC-BY"):  # Tatoeba's third column credits the authors
            _require_columns(file, [row for _, row in head if any(map(str.strip, row))])
            if len(first) == 2:
                log.warning(
                    f"{file.path} has no known header, so its first row is a pair too. If it isn't, use --columns."
                )
            head = [(0, ["source", "target", "attribution"][: len(first)]), *head]
    return table_rows(file.path, chain(head, cells), fields, file.labelled)


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    """In a list of words, `my` and `mon` only look like the codes of languages. Above sentences, they are such."""
    has_sentences = any(" " in cell.strip() for row in rows for cell in row)
    return sum(map(is_language, first)) > 1 or (has_sentences and len(language_names(first)) > 1)


def _require_columns(file: DataFile, rows: list[list[str]]) -> None:
    """Plain sentences have commas too, but with a space after them, and not just one in every line."""
    is_prose = not any("\t" in line for line in file.head) and any(", " in line for line in file.head[:1])
    if file.container == "text" and (is_prose or 4 * sum(len(row) == 1 for row in rows) > len(rows)):
        raise file.refusal("is plain text", "It needs its aligned file beside it: SOURCE_FILE TARGET_FILE.")


TABLES = Format("tables of pairs", lambda file: file.container in ("table", "text"), _rows)


# Pairs as JSON has them: in a list, inside another object, with numbered references, or a sentence at a time.


_NUMBERED = re.compile(r"([a-z_]*[a-z])_?([0-9]{1,3})")
_SENTENCE_MARK = re.compile(r"^\s*<S>|</S>\s*$")
# A list under these names is one text, a sentence at a time. Under others it is several references.
_ONE_TEXT = ("highlights", "abstract", "abstract_text")
_ONE_TEXT_AFTER_A_LIST = ("summary", "tgt")


def _expand(row: Row, fields: Fields) -> list[Row] | None:
    if isinstance(row.raw, list) and len(row.raw) == 2 and isinstance(row.raw[0], str):
        return [Row({"source": row.raw[0], "target": row.raw[1]}, row.path, row.where, is_named=True)]
    if any(_may_be_nested(key, value) for key, value in row.values.items()):
        row.values = _with_whole_texts(_with_references(_lifted(row.values, fields), fields), fields)
    return None


def _may_be_nested(key: str, value: Any) -> bool:
    """Most rows are plain texts under plain names, and are passed on at once."""
    return not isinstance(value, str) or value.startswith("[") or key[-1:].isdecimal()


def _lifted(values: Record, fields: Fields) -> Record:
    """A pair that stands in an object of its own, as in `{"id": 1, "pair": {"en": …, "de": …}}`."""
    found = fields.find(tuple(values))
    if "source" in found:
        return values
    for key, inner in values.items():
        if not isinstance(inner, dict):
            continue
        others = {name: value for name, value in values.items() if name != key}
        if len(fields.find(tuple(inner))) == 2:
            return others | inner
        if len(language_names(inner)) > 1 and "translation" not in values:
            return others | {"translation": inner}
    return values


def _with_references(values: Record, fields: Fields) -> Record:
    """`summary1` and `summary2` are the references of `summary`."""
    chosen = fields.chosen.get("target")
    stems = [plain_name(chosen)] if chosen else [*fields.usual["target"], "reference", "ref"]
    numbered: dict[str, list[tuple[int, str]]] = {}
    for key in values:
        if (match := _NUMBERED.fullmatch(plain_name(key))) and match[1] in stems:
            numbered.setdefault(match[1], []).append((int(match[2]), key))
    plain = {plain_name(key): key for key in values}
    stem = next((stem for stem in stems if stem in numbered or stem in plain), "")
    if stem not in numbered:
        return values
    keys = [plain[stem]] if stem in plain else []
    keys += [key for _, key in sorted(numbered[stem])]
    others = {key: value for key, value in values.items() if key not in keys}
    return others | {chosen or "target": [values[key] for key in keys]}


def _with_whole_texts(values: Record, fields: Fields) -> Record:
    found = fields.find(tuple(values))
    if "source" not in found:
        return values
    source = listed_texts(values[found["source"]])
    whole = {found["source"]: _whole(source, "\n" if plain_name(found["source"]).startswith("dialog") else " ")}
    if "target" in found:
        target = listed_texts(values[found["target"]])
        name = plain_name(found["target"])
        is_one = name in _ONE_TEXT or (isinstance(source, list) and name in _ONE_TEXT_AFTER_A_LIST)
        if isinstance(target, list) and not is_one:
            whole[found["target"]] = [_whole(reference, " ") for reference in target]
        else:
            whole[found["target"]] = _whole(target, " ")
    return values | whole


def _whole(value: Any, separator: str) -> Any:
    """One text, from its sentences, their words, the turns of a dialogue, or an object with a `text`."""
    if isinstance(value, dict):
        said = next((value[key] for key in ("text", "utterance", "content") if isinstance(value.get(key), str)), None)
        if said is None:
            return value
        return f"{value['speaker']}: {said}" if isinstance(value.get("speaker"), str) else said
    if not isinstance(value, list):
        return value
    parts = [_SENTENCE_MARK.sub("", as_text(_whole(part, " "), "a sentence")).strip() for part in value]
    parts = [part for part in parts if part]
    return join_words(parts)[0] if separator == " " else separator.join(parts)


NESTED = each_row(_expand)
