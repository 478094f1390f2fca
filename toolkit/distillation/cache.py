"""Teachers' work on disk, so that a stopped run, or another student, needn't have it done again."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from toolkit.distillation.labeller import PseudoLabel
from toolkit.io.writing import cache_folder, cache_limit, json_bytes, write_atomically

# Raise this when pseudo-labels come to be made or read in another way.
_VERSION = 2


class TeacherCache:
    """A folder of notes, beside files that only ever grow at their end."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def recall(self, name: str) -> Any:
        file = self.folder / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def note(self, name: str, value: Any, durable: bool = True) -> None:
        write_atomically(self.folder / f"{name}.json", json_bytes(value), durable)


class LabelCache(TeacherCache):
    """Pseudo-labels, a line each, for any run with the same `key`. That holds all that they depend on."""

    def __init__(self, key: Any) -> None:
        digest = blake2b(json.dumps([_VERSION, key], default=str, sort_keys=True).encode(), digest_size=12)
        super().__init__(cache_folder() / "teachers" / digest.hexdigest())
        self._size_limit = cache_limit()
        self.folder.mkdir(parents=True, exist_ok=True)
        os.utime(self.folder)  # which marks it as used
        #: For teachers that are trained in the run, until their pass is over.
        self.models = self.folder / "models"
        self.lock = FileLock(self.folder / "lock")
        self._file = self.folder / "labels.jsonl"

    def count(self) -> int:
        """How many it holds. A part of the next one, left by a kill, is cut off."""
        lines = 0
        size = 0
        with self._file.open("a+b") as file:
            file.seek(0)
            for line in file:
                if not line.endswith(b"}\n"):
                    break
                lines += 1
                size += len(line)
            file.truncate(size)
        return lines

    def add(self, pseudo_labels: Iterable[PseudoLabel]) -> None:
        with self._file.open("ab") as file:
            file.write("".join(json.dumps(own, separators=(",", ":")) + "\n" for own in pseudo_labels).encode())

    def __iter__(self) -> Iterator[PseudoLabel]:
        with self._file.open("rb") as file:
            yield from map(json.loads, file)

    def tidy(self) -> None:
        """Drop its trained teachers and, past the size limit, the other caches that were used longest ago."""
        shutil.rmtree(self.models, ignore_errors=True)
        with suppress(FileNotFoundError):  # another run is tidying too
            folders = [own for own in self.folder.parent.iterdir() if re.fullmatch("[0-9a-f]{24}", own.name)]
            sizes = {own: sum(file.stat().st_size for file in own.rglob("*") if file.is_file()) for own in folders}
            for folder in sorted(folders, key=lambda own: own.stat().st_mtime):
                if sum(sizes.values()) > self._size_limit and folder != self.folder and not _is_in_use(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    del sizes[folder]


def _is_in_use(folder: Path) -> bool:
    try:
        with FileLock(folder / "lock", blocking=False):
            return False
    except Timeout:
        return True
