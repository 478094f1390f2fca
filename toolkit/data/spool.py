"""Many records in flat memory."""

import pickle
import weakref
from collections import UserList
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from os import SEEK_END
from tempfile import TemporaryFile
from typing import Any

from toolkit.data.rows import Record

# Inputs are sorted by length within a chunk. A larger one wastes less on padding, and needs more memory.
CHUNK_RECORDS = 4096
CHUNK_CHARACTERS = 500_000
CHUNKS_IN_MEMORY = 4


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


def gather(records: Iterable[Record]) -> "list[Record] | Spool":
    """All the records: a list while they are few, and past that a `Spool`."""
    parts = chunks(records)
    first: list[list[Record]] = []
    for part in parts:
        first.append(part)
        if len(first) > CHUNKS_IN_MEMORY:
            spool = Spool()
            spool.store(chain(first, parts))
            return spool
    return list(chain.from_iterable(first))


class Spool(UserList[Record]):
    """A list whose records wait in a temporary file.

    `len` and a loop hold one chunk at a time. Anything else, such as an index or `sort`, loads them all for good.
    """

    def __init__(self, records: Iterable[Record] | None = None) -> None:
        #: Each chunk's start and size in the file, or the chunk itself where it can't be pickled.
        self._chunks: list[tuple[int, int] | list[Record]] = []
        self._length = 0
        if records is not None:
            self.data = list(records)

    def store(self, parts: Iterable[list[Record]]) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 - it lives as long as the spool
        weakref.finalize(self, self._file.close)
        for chunk in parts:
            self._chunks.append(self._stored(chunk))
            self._length += len(chunk)

    def _stored(self, chunk: list[Record], earlier: tuple[int, int] | None = None) -> tuple[int, int] | list[Record]:
        try:
            content = pickle.dumps(chunk)
        except (pickle.PicklingError, TypeError, AttributeError, NotImplementedError):  # a user's own object
            return chunk
        start = earlier[0] if earlier and len(content) <= earlier[1] else self._file.seek(0, SEEK_END)
        self._file.seek(start)
        return start, self._file.write(content)

    def _loaded(self, place: tuple[int, int] | list[Record]) -> list[Record]:
        if isinstance(place, list):
            return place
        self._file.seek(place[0])
        chunk: list[Record] = pickle.loads(self._file.read(place[1]))
        return chunk

    @cached_property
    def data(self) -> list[Record]:  # type: ignore[override]
        self._chunks = list(map(self._loaded, self._chunks))
        return [record for chunk in self._chunks for record in self._loaded(chunk)]

    def __len__(self) -> int:
        return len(self.data) if "data" in vars(self) else self._length

    def __iter__(self) -> Iterator[Record]:
        return iter(self.data) if "data" in vars(self) else self._read()

    def _read(self) -> Iterator[Record]:
        for index in range(len(self._chunks)):
            place = self._chunks[index]
            chunk = self._chunks[index] = self._loaded(place)
            yield from chunk
            if isinstance(place, tuple) and "data" not in vars(self):
                self._chunks[index] = self._stored(chunk, place)  # the loop may have changed its records

    def __copy__(self) -> "Spool":
        return Spool(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
