"""Many records in flat memory, a chunk at a time."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolkit.data.rows import Record

# Inputs are sorted by length within a chunk. A larger one wastes less on padding, and needs more memory.
CHUNK_RECORDS = 4096
CHUNK_CHARACTERS = 500_000


def document_of(record: Record) -> Any:
    """What the sentences or paragraphs of one document share. False where the record is part of none."""
    if record.get("doc_id") not in (None, ""):
        return "doc_id", record["doc_id"]
    return "offset" in record and record.get("file")


def chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    """A chunk runs on to its document's end, up to twice its size, since a tagger reads a document as a whole."""
    chunk: list[Record] = []
    characters = 0
    for record in records:
        if len(chunk) >= CHUNK_RECORDS or characters >= CHUNK_CHARACTERS:
            has_room = len(chunk) < 2 * CHUNK_RECORDS and characters < 2 * CHUNK_CHARACTERS
            document = document_of(record)
            if not (has_room and document and document == document_of(chunk[-1])):
                yield chunk
                chunk = []
                characters = 0
        chunk.append(record)
        for value in record.values():
            if type(value) is str:
                characters += len(value)
    if chunk:
        yield chunk
