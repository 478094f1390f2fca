"""A frozen CNN's regions, computed once for each image and kept in memory-mapped files.

A folder belongs to one set of weights and an entry to one file content, so changing either finds nothing stale.
A shard appears under its name only when it is whole, so a killed run loses at most one.
All folders share one size limit, and the shards that have gone unused the longest make room.
"""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from time import monotonic
from uuid import uuid4

import numpy as np

from toolkit.console import count, log
from toolkit.errors import UserError
from toolkit.io.writing import cache_folder, cache_limit, write_atomically

_SHARD = 256
_BATCH = 16


class RegionCache:
    def __init__(self, weights_key: str, values_per_image: int) -> None:
        self._image_bytes = 2 * values_per_image
        self._folder = cache_folder() / "regions" / weights_key
        self._shards: dict[Path, np.ndarray] = {}
        self._entries: dict[bytes, tuple[Path, int]] = {}
        self._keys: dict[str, bytes] = {}
        for shard in self._folder.glob("*.npy"):
            try:
                self._open(shard)
            except FileNotFoundError:  # another run has just made room
                continue
            except (ValueError, EOFError, IndexError):
                log.warning(f"{shard} is damaged, and its images are encoded again. It can be deleted.")

    def _open(self, shard: Path) -> None:
        stored = np.load(shard, mmap_mode="r")
        self._shards[shard] = stored["regions"]
        self._entries |= {bytes(key): (shard, row) for row, key in enumerate(stored["key"])}

    def fill(self, images: Iterable[str], encode: Callable[[list[str]], np.ndarray]) -> None:
        self._keys |= {path: blake2b(Path(path).read_bytes(), digest_size=16).hexdigest().encode() for path in images}
        absent = list({key: path for path, key in self._keys.items() if key not in self._entries}.values())
        self._make_room(len(absent) * self._image_bytes)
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

    def _make_room(self, new_bytes: int) -> None:
        in_use = {self._entries[key][0] for key in self._keys.values() if key in self._entries}
        self._shards = {shard: self._shards[shard] for shard in in_use}  # Windows can't delete a mapped file
        self._entries = {key: entry for key, entry in self._entries.items() if entry[0] in in_use}
        needed = new_bytes + sum(regions.nbytes for regions in self._shards.values())
        room = cache_limit() - needed
        if room < 0 and new_bytes:
            raise UserError(
                f"The regions need {needed / 1e9:.3g} GB, over the cache's limit of {cache_limit() / 1e9:g}. "
                "Set TOOLKIT_CACHE_GB higher, or keep fewer regions with --cnn.grid 3."
            )
        others = []
        for shard in self._folder.parent.glob("*/*.npy"):
            with suppress(OSError):  # another run may delete a shard at any time
                if shard in in_use:
                    os.utime(shard)
                else:
                    others.append((shard.stat(), shard))
        for status, shard in sorted(others, key=lambda other: -other[0].st_mtime):
            room -= status.st_size
            if room < 0:
                with suppress(OSError):
                    shard.unlink()

    def holds(self, images: Sequence[object]) -> bool:
        return all(path in self._keys for path in images)

    def regions(self, images: Sequence[str]) -> np.ndarray:
        entries = [self._entries[self._keys[path]] for path in images]
        return np.stack([self._shards[shard][row] for shard, row in entries])
