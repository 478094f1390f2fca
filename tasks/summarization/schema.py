"""What a text and its summary hold."""

from collections.abc import Iterable

from toolkit.data.rows import Record

from .._generation.schema import PairSchema, references


class SummarizationSchema(PairSchema):
    def oddities(self, record: Record) -> Iterable[tuple[str, str]]:
        if len(references(record)[0]) > 1.5 * len(record["source"]) + 20:
            yield "the summary's length is well over its source's", "If the two are swapped, name them with --columns."
