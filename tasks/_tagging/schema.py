"""What a tagged record holds."""

from collections.abc import Iterable
from typing import Any

from toolkit.data.rows import Record
from toolkit.data.schema import Schema


class TaggingSchema(Schema):
    def gold(self, record: Record) -> Any:
        return [(span["text"].split(), span["label"]) for span in record["spans"]]

    def labels(self, record: Record) -> Iterable[str]:
        return [span["label"] for span in record["spans"]]
