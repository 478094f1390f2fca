"""The table of the formats that translations come in, and which of a row's languages is the source."""

from collections.abc import Sequence

from toolkit.data.languages import find_language, is_language, language_names
from toolkit.data.rows import Fields, Record
from toolkit.errors import BadRecord

from ..._generation.formats.reader import PairReader
from ..settings import TranslationState
from . import bitext, gettext, sentence_lists, subtitles, tmx, wmt_sgml, wmt_xml, xliff

_SIDES = ("source", "target")


class TranslationReader(PairReader):
    """Notes the direction in the task's state, so that a trained model reads later files the same way round."""

    formats = (
        tmx.FORMAT,
        xliff.FORMAT,
        wmt_xml.FORMAT,
        wmt_sgml.FORMAT,
        gettext.FORMAT,
        subtitles.FORMAT,
        bitext.FORMAT,
        *PairReader.formats,
    )
    shapes = (sentence_lists.shape, *PairReader.shapes)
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
