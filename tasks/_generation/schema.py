"""What a pair of texts holds."""

from collections.abc import Iterable

from toolkit.data.rows import Record
from toolkit.data.schema import Schema
from toolkit.text.words import nfc


def references(record: Record) -> list[str]:
    target = record["target"]
    return [nfc(text) for text in ([target] if isinstance(target, str) else target)]


class PairSchema(Schema):
    one_right_answer = False

    def texts(self, record: Record) -> Iterable[str]:
        return [record["source"], *references(record)]

    def written(self, record: Record) -> Iterable[str]:
        return references(record)
