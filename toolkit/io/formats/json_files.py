"""JSON and JSON Lines, as rows that know their line."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from toolkit.config import limits
from toolkit.errors import BadRecord, UserError, shorten
from toolkit.io.files import lines, read_text
from toolkit.io.rows import Row

# pandas writes NaN for an empty cell.
_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))
_SPACE = re.compile(r"\s*")
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+" """, re.VERBOSE)
_TOO_DEEP = f"JSON is nested deeper than the limit of {limits.JSON_NESTING} levels. Flatten it."


def looks_like_json(line: str) -> bool:
    return re.match(r'\{\s*("[^"]*"\s*:|$)|\[\s*(\{|$)', line) is not None


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.JSON_NESTING + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = [item for parent in level for item in (parent.values() if isinstance(parent, dict) else parent)]
    return True


def value_row(value: Any, path: Path, where: str) -> Row:
    if too_deep(value):
        return Row({}, path, where, BadRecord(_TOO_DEEP))
    if not isinstance(value, dict):
        return Row({}, path, where, BadRecord(f"a record must be a JSON object, not {shorten(value)}."), raw=value)
    return Row(value, path, where)


def _broken(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return _TOO_DEEP
    cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else str(error)[:60]
    return f"not valid JSON ({cause}). Mend it there."


def parse_json_lines(numbered: Iterable[tuple[int, str]], path: Path) -> Iterator[Row]:
    for number, line in numbered:
        if line.strip():
            try:
                value = _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                yield Row({}, path, f"line {number}", BadRecord(_broken(error)))
            else:
                yield value_row(value, path, f"line {number}")


def json_lines_rows(path: Path, encoding: str) -> Iterator[Row]:
    return parse_json_lines(lines(path, encoding, newline=""), path)


def json_rows(path: Path, encoding: str) -> Iterator[Row]:
    """The members of an array, or one object, or several objects one after another."""
    text = read_text(path, encoding)
    line = 1
    counted = 0

    def skip_space(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    position = skip_space(0)
    in_array = text.startswith("[", position)
    position = skip_space(position + in_array)
    while position < len(text) or in_array:
        line += text.count("\n", counted, position)
        counted = position
        try:
            if in_array and text.startswith("]", position):
                if (end := skip_space(position + 1)) < len(text):
                    raise json.JSONDecodeError("Extra data", text, end)
                return
            value, end = _DECODER.raw_decode(text, position)
            position = skip_space(end)
            if in_array and not text.startswith("]", position):
                if not text.startswith(",", position):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
                position = skip_space(position + 1)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}, line {getattr(error, 'lineno', line)}: {_broken(error)}") from None
        yield value_row(value, path, f"line {line}")


def _python_value(text: str) -> Any:
    # NumPy prints ['a' 'b'], which Python would read as ['ab'].
    items = _STRING.findall(text)
    if len(items) > 1 and "".join(_STRING.sub("", text).split()) == "[]":
        text = f"[{','.join(items)}]"
    return _as_lists(ast.literal_eval(text))


def _as_lists(value: Any) -> Any:
    """Python's tuples are JSON's lists."""
    if isinstance(value, dict):
        return {str(key): _as_lists(own) for key, own in value.items()}
    return [_as_lists(item) for item in value] if isinstance(value, list | tuple | set) else value


def embedded(value: Any, name: str) -> Any:
    """A list or an object that a table's cell spells out, in JSON or as Python prints it."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    for parse in (json.loads, _python_value):
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise BadRecord(f"{name} is not valid JSON: {shorten(value)}. Mend that cell.")


def listed_texts(value: Any) -> Any:
    """A table's cell may spell out a list of several texts. Any other text in brackets is just text."""
    if not isinstance(value, str) or not value.startswith(('["', "['")):
        return value
    try:
        parsed = embedded(value, "the list")
    except BadRecord:
        return value
    is_list = isinstance(parsed, list) and len(parsed) > 1 and all(isinstance(item, str) for item in parsed)
    return parsed if is_list else value
