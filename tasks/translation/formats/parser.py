"""The formats that translations come in."""

from collections.abc import Sequence

from toolkit.errors import BadRecord, shorten
from toolkit.io.formats.format import DataFile, Format, each_row
from toolkit.io.languages import find_language, is_language, language_names
from toolkit.io.rows import Fields, Record, Row
from toolkit.text.words import has_unspaced_script

from ..._generation.formats.parser import PairParser
from ..settings import TranslationState
from . import gettext, memories, subtitles, wmt

# `source ||| target` on each line, as word aligners read it.


_SEPARATOR = "|||"


def _is_bitext(file: DataFile) -> bool:
    return 2 * sum(line.count(_SEPARATOR) == 1 for line in file.head) > len(file.head)


def _pair(line: str) -> Record:
    if line.count(_SEPARATOR) != 1:
        raise BadRecord(f"expected source ||| target, not {shorten(line)}. Mend that line.")
    source, _, target = line.partition(_SEPARATOR)
    return {"source": source.strip(), "target": target.strip()}


_BITEXT = Format("source ||| target", _is_bitext, lambda file: file.line_rows(_pair))


# A list of sentences beside the list of their translations, in one JSON object.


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


_SENTENCE_LISTS = each_row(_expand)


# The table of the formats that translations come in, and which of a row's languages is the source.


_SIDES = ("source", "target")


class TranslationParser(PairParser):
    """Notes the direction in the task's state, so that a trained model reads later files the same way round."""

    formats = (
        memories.TMX,
        memories.XLIFF,
        wmt.XML,
        wmt.SGML,
        gettext.FORMAT,
        subtitles.FORMAT,
        _BITEXT,
        *PairParser.formats,
    )
    shapes = (_SENTENCE_LISTS, *PairParser.shapes)
    reads_documents = False

    def __init__(self, state: TranslationState) -> None:
        self._state = state

    def named(self, values: Record, fields: Fields) -> Record:
        texts = values.get("translation")
        if isinstance(texts, dict):  # by language, as the Hub's rows and the formats here have them
            others = {key: value for key, value in values.items() if key != "translation"}
            if isinstance(texts.get("language"), list) and isinstance(texts.get("translation"), list):
                texts = dict(zip(map(str, texts["language"]), texts["translation"], strict=False))
            return others | self._pair(texts, fields)
        if fields.find(tuple(values)):
            if len(fields.chosen) == 2 and all(map(is_language, fields.chosen.values())):
                self._note_direction([fields.chosen["source"], fields.chosen["target"]])
            return fields.rename(values)
        # Keys that are languages keep the direction of the first record, and later that of the trained model.
        languages = language_names(values)
        if len(languages) == 2:
            self._note_direction(languages)
        roles = dict(zip(self._state.languages, _SIDES, strict=False))
        return {roles.get(key, key): value for key, value in values.items()}

    def _note_direction(self, languages: Sequence[str]) -> None:
        self._state.languages = self._state.languages or list(languages)

    def _pair(self, texts: Record, fields: Fields) -> Record:
        """A side whose language these texts lack is empty."""
        wanted = {side: fields.chosen[side] for side in _SIDES if side in fields.chosen}
        known = self._state.languages
        # A model may know its languages by other names than this file has.
        if not wanted and any(find_language(language, texts) for language in known):
            wanted = dict(zip(_SIDES, known, strict=False))
        keys = {side: find_language(language, texts) for side, language in wanted.items()}
        if wanted and not any(keys.values()) and not known:
            raise BadRecord(f"has only the languages {', '.join(texts)}. Name two of them with --columns.")
        free = [language for language in texts if language not in keys.values()]
        open_sides = [side for side in _SIDES if side not in wanted]
        if open_sides and len(free) > len(open_sides):
            raise BadRecord(
                f"has the languages {', '.join(texts)}. Choose two, as in --columns source={free[0]},target={free[1]}."
            )
        keys.update(zip(open_sides, free, strict=False))
        languages = [keys.get(side) or "" for side in _SIDES]
        if all(languages):
            self._note_direction(languages)
        return {side: texts.get(language, "") for side, language in zip(_SIDES, languages, strict=True)}
