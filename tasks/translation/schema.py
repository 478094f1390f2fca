"""What a translation pair holds."""

from collections.abc import Iterator

from toolkit.data.rows import Record
from toolkit.errors import shorten

from .._generation.schema import PairSchema, references
from .settings import TranslationState


class TranslationSchema(PairSchema):
    def oddities(self, record: Record) -> Iterator[tuple[str, str]]:
        # In bytes, so that a Chinese character weighs about as much as its share of an English word.
        short, long = sorted(len(text.encode()) for text in (record["source"], references(record)[0]))
        if long > 3 * short + 20:
            yield "the two sides are of wildly unequal length", "See whether the pairs are out of step."

    def introduce(self, record: Record, state: TranslationState) -> list[str]:
        direction = " -> ".join(state.languages or ("source", "target"))
        return [f"{direction}: {shorten(record['source'], 100)} -> {shorten(references(record)[0], 100)}"]
