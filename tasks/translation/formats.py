"""Pairs whose keys are languages."""

from toolkit.data.rows import Fields, Record

from .._generation.formats import PairReader, is_language
from .settings import TranslationState


class TranslationReader(PairReader):
    """Notes the direction in the task's state, so that a trained model reads later files the same way round."""

    def __init__(self, state: TranslationState) -> None:
        self._state = state

    def named(self, values: Record, fields: Fields) -> Record:
        if isinstance(nested := values.get("translation"), dict):  # the Hub's rows
            values = {key: value for key, value in values.items() if key != "translation"} | nested
        found, named = fields.find(tuple(values)), fields.rename(values)
        if found:
            if len(fields.chosen) == 2 and all(map(is_language, fields.chosen.values())):
                self._state.languages = self._state.languages or [fields.chosen["source"], fields.chosen["target"]]
            return named
        # Keys that are languages keep the direction of the first record, and later that of the trained model.
        languages = list(nested) if isinstance(nested, dict) else list(filter(is_language, values))
        if len(languages) == 2:
            self._state.languages = self._state.languages or languages
        roles = dict(zip(self._state.languages, ("source", "target"), strict=False))
        return {roles.get(key, key): value for key, value in values.items()}
