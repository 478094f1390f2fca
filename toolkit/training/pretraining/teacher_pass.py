"""The teacher's one pass over the text, into a cache on disk.

The cache is one file of half-precision rows, one for each word, in the order of the passages. Rows are only ever added
at its end, so its size says where a stopped pass goes on.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from safetensors import torch as safetensors
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from toolkit.console import log
from toolkit.data.writing import json_bytes, write_atomically
from toolkit.errors import UserError
from toolkit.teaching.aligner import Aligner, Windows
from toolkit.training.pretraining.corpus import Corpus
from toolkit.training.pretraining.projection import Projection
from toolkit.training.pretraining.teacher import Teacher
from toolkit.training.stage import Stage

# Passages are sorted by length within a chunk of about this many words.
_CHUNK_WORDS = {"cpu": 8_000, "cuda": 200_000}
_PROJECTION_WORDS = 30_000


@dataclass(frozen=True)
class Pass:
    """A pass that has ended: whose text it read, how many passages of it, and in how long."""

    digest: str
    passages: int
    components: int
    seconds: float


class StateCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.states_file = folder / "states.float16"
        self._projection_file = folder / "projection.safetensors"
        self._pass_file = folder / "pass.json"
        self._seconds_file = folder / "seconds.txt"

    def ended_pass(self) -> Pass | None:
        return Pass(**json.loads(self._pass_file.read_bytes())) if self._pass_file.exists() else None

    def end_pass(self, ended: Pass) -> None:
        write_atomically(self._pass_file, json_bytes(asdict(ended)))

    def seconds_spent(self) -> float:
        return float(self._seconds_file.read_text("utf-8")) if self._seconds_file.exists() else 0.0

    def note_seconds(self, seconds: float) -> None:
        write_atomically(self._seconds_file, str(seconds).encode(), durable=False)

    def projection(self) -> Projection | None:
        if not self._projection_file.exists():
            return None
        return Projection(**safetensors.load(self._projection_file.read_bytes()))

    def keep(self, projection: Projection) -> None:
        write_atomically(self._projection_file, safetensors.save(vars(projection)))

    def claim(self, digest: str) -> None:
        """Rows are known only by their place, so they must never be read for another text."""
        file = self.folder / "text.digest"
        if not file.exists():
            write_atomically(file, digest.encode())
        elif file.read_text("utf-8") != digest:
            raise UserError(
                "Can't resume: the text changed since the run began. Put it back as it was, or start again with "
                "--overwrite in place of --resume."
            )

    def whole_passages(self, corpus: Corpus, components: int) -> int:
        """How many passages the file holds. A part of the next one, left by a kill, is cut off."""
        with self.states_file.open("ab") as file:
            passages = int(np.searchsorted(corpus.first_word, file.tell() // (2 * components), "right")) - 1
            file.truncate(int(corpus.first_word[passages]) * 2 * components)
        return passages


class _Chunks(Dataset[list[Windows]]):
    def __init__(self, corpus: Corpus, aligner: Aligner, bounds: Sequence[tuple[int, int]]) -> None:
        self._corpus = corpus
        self._aligner = aligner
        self._bounds = bounds

    def __len__(self) -> int:
        return len(self._bounds)

    def __getitem__(self, index: int) -> list[Windows]:
        numbers = range(*self._bounds[index])
        texts = self._corpus.texts(numbers)
        words = [self._corpus.words_of(number, text) for number, text in zip(numbers, texts, strict=True)]
        return self._aligner.batches(texts, words)


def _chunk_states(teacher: Teacher, corpus: Corpus, first: int, workers: int) -> Iterator[tuple[int, Tensor]]:
    """From passage `first` on: how many passages are done after each chunk, and its states."""
    size = _CHUNK_WORDS.get(teacher.device.type, _CHUNK_WORDS["cpu"])
    stops = {corpus.passages_within(words) for words in range(size, corpus.words + size, size)}
    bounds = list(pairwise([first, *sorted(stop for stop in stops if stop > first)]))
    chunks = DataLoader(_Chunks(corpus, teacher.aligner, bounds), batch_size=None, num_workers=workers)
    for (_, stop), batches in zip(bounds, chunks, strict=True):
        yield stop, teacher.states(batches)


def check_disk(cache: StateCache, words: int, components: int, is_timed: bool) -> None:
    needed = 2 * components * words
    log.info(f"The teacher's states need {'up to ' if is_timed else ''}{needed / 1e9:.2f} GB in {cache.folder}.")
    written = cache.states_file.stat().st_size if cache.states_file.exists() else 0
    free = shutil.disk_usage(cache.folder).free
    if needed - written > free and not is_timed:
        raise UserError(
            f"That disk has {free / 1e9:.2f} GB free. Choose an --out on a larger one, give less --text, or lower "
            "--pretraining.components."
        )


def run_pass(
    teacher: Teacher, corpus: Corpus, cache: StateCache, components: int, seconds: float | None, workers: int
) -> Pass:
    """Fills the cache, for about `seconds` at most, with those before a stop. It fits a missing projection."""
    earlier_seconds = cache.seconds_spent()
    projection = cache.projection()
    first = cache.whole_passages(corpus, projection.axes.size(1)) if projection else 0
    first_word = int(corpus.first_word[first])
    done = first
    waiting: list[Tensor] = []
    with Stage("the teacher's pass", seconds and seconds - earlier_seconds) as stage:
        for done, states in _chunk_states(teacher, corpus, first, workers):
            words = int(corpus.first_word[done])
            is_last = stage.advance((words - first_word) / (corpus.words - first_word)) >= 1

            waiting.append(states)
            if projection is None and (words >= _PROJECTION_WORDS or is_last):
                projection = Projection.fit(torch.cat(waiting), components)
                cache.keep(projection)
            if projection is not None:
                with cache.states_file.open("ab") as file:
                    file.writelines(projection(part).cpu().numpy().data for part in waiting)
                waiting = []
                cache.note_seconds(earlier_seconds + stage.elapsed)
            if is_last:
                break
    assert projection is not None
    ended = Pass(corpus.digest, done, projection.axes.size(1), cache.seconds_spent())
    cache.end_pass(ended)
    return ended
