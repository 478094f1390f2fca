"""A list of sentences beside the list of their translations, in one JSON object."""

from toolkit.data.formats.format import each_row
from toolkit.data.languages import language_names
from toolkit.data.rows import Fields, Row
from toolkit.errors import BadRecord
from toolkit.text.words import has_unspaced_script


def _expand(row: Row, fields: Fields) -> list[Row] | None:
    if not any(isinstance(value, list) for value in row.values.values()):
        return None
    keys = list(fields.find(tuple(row.values)).values()) or language_names(row.values)
    columns = [row.values[key] for key in keys]
    if len(columns) != 2 or not all(isinstance(column, list) for column in columns):
        return None
    if not any(isinstance(text, str) and (" " in text or has_unspaced_script(text[1:])) for text in columns[0]):
        raise BadRecord(f"{keys[0]} is a list of single words. Join a sentence's words, or give each pair a record.")
    if len(columns[0]) != len(columns[1]):
        raise BadRecord(f"{keys[0]} lists {len(columns[0])} texts and {keys[1]} {len(columns[1])}. Give one for each.")
    pairs = (dict(zip(keys, pair, strict=True)) for pair in zip(*columns, strict=True))
    return [Row(row.values | pair, row.path, f"{row.where}, pair {number}") for number, pair in enumerate(pairs, 1)]


shape = each_row(_expand)
