"""Records in an Arrow file on disk, so that memory doesn't grow with the data."""

import json
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow

from toolkit.io.rows import Record

_CHUNK = 4096


class Store:
    """Records as JSON, each with a number: a training example's length, or the hash of a record's group."""

    def __init__(self, path: Path, entries: Iterable[tuple[Record, int]]) -> None:
        schema = pyarrow.schema({"record": pyarrow.large_string(), "number": pyarrow.int64()})
        entries = iter(entries)
        with path.open("wb") as file, pyarrow.ipc.new_stream(file, schema) as writer:
            while chunk := [(json.dumps(record, default=str), number) for record, number in islice(entries, _CHUNK)]:
                writer.write_batch(pyarrow.record_batch(list(map(list, zip(*chunk, strict=True))), schema=schema))
        self._table: Any = pyarrow.ipc.open_stream(pyarrow.memory_map(str(path))).read_all()
        self.numbers: np.ndarray = self._table.column("number").to_numpy()
        self._rows = np.arange(len(self.numbers))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[Record]:
        for start in range(0, len(self), 256):
            yield from self.take(range(start, min(start + 256, len(self))))

    def take(self, indices: Sequence[int] | np.ndarray) -> list[Record]:
        column = self._table.column("record")
        return [json.loads(column[row].as_py()) for row in self._rows[np.asarray(indices, np.int64)].tolist()]

    def select(self, chosen: np.ndarray) -> Self:
        """A view of the records that a mask or indices choose."""
        view = copy(self)
        view._rows = self._rows[chosen]
        view.numbers = self.numbers[chosen]
        return view

    def sample(self, size: int) -> list[Record]:
        """Up to `size` records, evenly spread."""
        return self.take(np.linspace(0, len(self), min(size, len(self)), endpoint=False).astype(np.int64))
