"""A frozen CNN's regions, computed once for each image and kept in memory-mapped files.

A folder belongs to one set of weights and an entry to one file content, so changing either finds nothing stale.
A shard appears under its name only when it is whole, so a killed run loses at most one.
"""

import io
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from time import monotonic
from uuid import uuid4

import numpy as np

from toolkit.console import count, log
from toolkit.data.writing import cache_folder, write_atomically

_SHARD = 256
_BATCH = 16


class RegionCache:
    def __init__(self, weights_key: str) -> None:
        self._folder = cache_folder() / "regions" / weights_key
        self._entries: dict[bytes, tuple[np.ndarray, int]] = {}
        self._keys: dict[str, bytes] = {}
        for shard in self._folder.glob("*.npy"):
            try:
                self._open(shard)
            except (ValueError, EOFError, IndexError):
                log.warning(f"{shard} is damaged, and its images are encoded again. It can be deleted.")

    def _open(self, shard: Path) -> None:
        stored = np.load(shard, mmap_mode="r")
        regions = stored["regions"]
        self._entries |= {bytes(key): (regions, row) for row, key in enumerate(stored["key"])}

    def fill(self, images: Iterable[str], encode: Callable[[list[str]], np.ndarray]) -> None:
        self._keys |= {path: blake2b(Path(path).read_bytes(), digest_size=16).hexdigest().encode() for path in images}
        absent = list({key: path for path, key in self._keys.items() if key not in self._entries}.values())
        if absent:
            log.info(f"Running the CNN once on {count(len(absent), 'image')}, into {self._folder}")
        told = monotonic()
        for start in range(0, len(absent), _SHARD):
            paths = absent[start : start + _SHARD]
            regions = np.concatenate([encode(paths[first : first + _BATCH]) for first in range(0, len(paths), _BATCH)])
            stored = np.empty(len(paths), [("key", "S32"), ("regions", np.float16, regions.shape[1:])])
            stored["key"] = [self._keys[path] for path in paths]
            stored["regions"] = regions
            np.save(content := io.BytesIO(), stored)
            write_atomically(shard := self._folder / f"{uuid4().hex}.npy", content.getvalue())
            self._open(shard)
            if monotonic() - told > 20:
                told = monotonic()
                log.info(f"  {start + len(paths):,} of {len(absent):,}")

    def holds(self, images: Sequence[object]) -> bool:
        return all(path in self._keys for path in images)

    def regions(self, images: Sequence[str]) -> np.ndarray:
        return np.stack([shard[row] for shard, row in (self._entries[self._keys[path]] for path in images)])
