"""What an image's record holds."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zlib import crc32

from toolkit.data.rows import Record
from toolkit.data.schema import Schema

from .formats.captions import is_numbered_caption


class CaptionSchema(Schema):
    reads_text = False
    one_right_answer = False

    def other_keys(self, values: Record) -> Record:
        return {key: value for key, value in super().other_keys(values).items() if not is_numbered_caption(key)}

    def group(self, record: Record) -> str:
        return Path(record["image"]).name

    def identity(self, record: Record) -> Any:
        return [self.group(record), crc32(Path(record["image"]).read_bytes()), record["captions"]]

    def texts(self, record: Record) -> Iterable[str]:
        return list(record["captions"])

    def written(self, record: Record) -> Iterable[str]:
        return self.texts(record)
