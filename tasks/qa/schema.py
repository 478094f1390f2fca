"""What a question's record holds."""

from typing import Any

from toolkit.data.rows import Record
from toolkit.data.schema import Schema


class QaSchema(Schema):
    def group(self, record: Record) -> str:
        return super().group({"question": record["context"]})

    def gold(self, record: Record) -> Any:
        return sorted({answer["text"] for answer in record["answers"]})
