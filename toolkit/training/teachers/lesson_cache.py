"""What a teacher has said of a text, on disk. Any run with the same teacher and text goes on from it."""

import json
import shutil
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import Any

from filelock import FileLock

from toolkit.data.writing import cache_folder, json_bytes, write_atomically
from toolkit.teaching.contract import Lesson

# Raise this when lessons come to be made or read in another way.
_VERSION = 1


class LessonCache:
    """`key` holds all that the lessons depend on. They are only ever added at the end, a line each."""

    def __init__(self, key: Any) -> None:
        digest = blake2b(json.dumps([_VERSION, key], default=str, sort_keys=True).encode(), digest_size=12)
        self.folder = cache_folder() / "teachers" / digest.hexdigest()
        self.folder.mkdir(parents=True, exist_ok=True)
        #: For teachers that are trained in the run, until their pass is over.
        self.models = self.folder / "models"
        self.lock = FileLock(self.folder / "lock")
        self._file = self.folder / "lessons.jsonl"

    def count(self) -> int:
        """How many lessons it holds. A part of the next one, left by a kill, is cut off."""
        lessons = 0
        size = 0
        with self._file.open("a+b") as file:
            file.seek(0)
            for line in file:
                if not line.endswith(b"}\n"):
                    break
                lessons += 1
                size += len(line)
            file.truncate(size)
        return lessons

    def add(self, lessons: Iterable[Lesson]) -> None:
        with self._file.open("ab") as file:
            file.write("".join(json.dumps(lesson, separators=(",", ":")) + "\n" for lesson in lessons).encode())

    def __iter__(self) -> Iterator[Lesson]:
        with self._file.open("rb") as file:
            yield from map(json.loads, file)

    def recall(self, name: str) -> Any:
        file = self.folder / f"{name}.json"
        return json.loads(file.read_bytes()) if file.exists() else None

    def note(self, name: str, value: Any) -> None:
        write_atomically(self.folder / f"{name}.json", json_bytes(value))

    def drop_models(self) -> None:
        shutil.rmtree(self.models, ignore_errors=True)
