"""The teachers' one pass over the text, into a cache on disk.

The cache has a file of half-precision rows for each teacher: a row for each word, or for each example, in the order of
the passages. Rows are only ever added at a file's end, so the sizes say where a stopped pass goes on.
"""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import tokenizers
import torch
from safetensors import numpy as numpy_safetensors
from safetensors import torch as safetensors
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from toolkit.console import log
from toolkit.distillation.budget import Stage
from toolkit.distillation.cache import TeacherCache
from toolkit.distillation.hub_encoders import HubEncoder, SentenceEncoder
from toolkit.distillation.hub_models import Aligner, Windows
from toolkit.errors import UserError
from toolkit.io.writing import write_atomically
from toolkit.pretraining.corpus import Corpus
from toolkit.pretraining.projection import Projection
from toolkit.text.vectors import Vectors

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
    sentence_width: int = 0


class StateCache(TeacherCache):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.states_file = folder / "states.float16"
        self.sentences_file = folder / "sentences.float16"
        self._table_file = folder / "table.safetensors"
        self._table_tokenizer_file = folder / "table-tokenizer.json"
        self._projection_file = folder / "projection.safetensors"

    def ended_pass(self) -> Pass | None:
        ended = self.recall("pass")
        return Pass(**ended) if ended else None

    def end_pass(self, ended: Pass) -> None:
        self.note("pass", asdict(ended))

    def seconds_spent(self) -> float:
        return float(self.recall("seconds") or 0.0)

    def note_seconds(self, seconds: float) -> None:
        self.note("seconds", seconds, durable=False)

    def projection(self) -> Projection | None:
        if not self._projection_file.exists():
            return None
        return Projection(**safetensors.load(self._projection_file.read_bytes()))

    def keep(self, projection: Projection) -> None:
        write_atomically(self._projection_file, safetensors.save(vars(projection)))

    def table(self) -> Vectors | None:
        if not self._table_file.exists():
            return None
        tokenizer = tokenizers.Tokenizer.from_str(self._table_tokenizer_file.read_text("utf-8"))
        return Vectors.of_arrays(tokenizer, numpy_safetensors.load(self._table_file.read_bytes()), whole_words=False)

    def keep_table(self, table: Vectors) -> None:
        write_atomically(self._table_tokenizer_file, table.tokenizer.to_str().encode())
        write_atomically(self._table_file, numpy_safetensors.save(table.arrays()))

    def is_of(self, digest: str) -> bool:
        return bool(self.recall("digest") == digest)

    def claim(self, digest: str) -> None:
        """Rows are known only by their place, so they must never be read for another text."""
        if self.recall("digest") is None:
            self.note("digest", digest)
        elif not self.is_of(digest):
            raise UserError(
                "Can't resume: the text changed since the run began. Put it back as it was, or start again with "
                "--overwrite in place of --resume."
            )

    def whole_passages(self, corpus: Corpus, components: int, sentence_width: int) -> int:
        """How many passages both files hold. A part of the next ones, left by a kill, is cut off."""
        ends = {
            self.states_file: 2 * components * corpus.first_word,
            self.sentences_file: 2 * sentence_width * corpus.first_example[: len(corpus) + 1],
        }
        for path in ends:
            path.touch()
        passages = min(int(np.searchsorted(own, path.stat().st_size, "right")) - 1 for path, own in ends.items())
        for path, own in ends.items():
            os.truncate(path, int(own[passages]))
        return passages


class _Chunks(Dataset[tuple[list[Windows], list[str]]]):
    """What each teacher reads of some passages."""

    def __init__(self, corpus: Corpus, chunks: Sequence[range], aligner: Aligner | None, has_sentences: bool) -> None:
        self._corpus = corpus
        self._chunks = chunks
        self._aligner = aligner
        self._has_sentences = has_sentences

    def __len__(self) -> int:
        return len(self._chunks)

    def __getitem__(self, index: int) -> tuple[list[Windows], list[str]]:
        numbers = self._chunks[index]
        texts = self._corpus.texts(numbers)
        words = [self._corpus.words_of(number, text) for number, text in zip(numbers, texts, strict=True)]
        windows = self._aligner.batches(texts, words) if self._aligner else []
        return windows, self._corpus.example_texts(numbers) if self._has_sentences else []


def _chunks_from(first: int, corpus: Corpus, device: torch.device) -> list[range]:
    size = _CHUNK_WORDS.get(device.type, _CHUNK_WORDS["cpu"])
    stops = {corpus.passages_within(words) for words in range(size, corpus.words + size, size)}
    return [range(*bounds) for bounds in pairwise([first, *sorted(stop for stop in stops if stop > first)])]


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
    teacher: HubEncoder | None,
    sentence_teacher: SentenceEncoder | None,
    corpus: Corpus,
    cache: StateCache,
    components: int,
    seconds: float | None,
    workers: int,
) -> Pass:
    """Fills the cache, for about `seconds` at most, with those before a stop. It fits a missing projection."""
    either = teacher or sentence_teacher
    assert either is not None
    earlier_seconds = cache.seconds_spent()
    projection = cache.projection() if teacher else None
    sentence_width = sentence_teacher.vectors(["."]).size(1) if sentence_teacher else 0
    done = cache.whole_passages(corpus, projection.axes.size(1) if projection else int(bool(teacher)), sentence_width)
    first_word = int(corpus.first_word[done])

    chunks = _chunks_from(done, corpus, either.device)
    inputs = _Chunks(corpus, chunks, teacher.aligner if teacher else None, bool(sentence_teacher))
    waiting: list[Tensor] = []
    with Stage("the teacher's pass", seconds and seconds - earlier_seconds) as stage:
        for chunk, (windows, sentences) in zip(chunks, DataLoader(inputs, None, num_workers=workers), strict=True):
            if sentence_teacher:
                _append(cache.sentences_file, [sentence_teacher.vectors(sentences).half()])
            if teacher:
                waiting.append(teacher.states(windows))
            done = chunk.stop
            words = int(corpus.first_word[done])
            is_last = stage.advance((words - first_word) / (corpus.words - first_word)) >= 1

            if teacher and projection is None and (words >= _PROJECTION_WORDS or is_last):
                projection = Projection.fit(torch.cat(waiting), components)
                cache.keep(projection)
            if projection is not None:
                _append(cache.states_file, map(projection, waiting))
                waiting = []
            cache.note_seconds(earlier_seconds + stage.elapsed)
            if is_last:
                break
    ended = Pass(
        corpus.digest, done, projection.axes.size(1) if projection else 0, cache.seconds_spent(), sentence_width
    )
    cache.end_pass(ended)
    return ended


def _append(path: Path, parts: Iterable[Tensor]) -> None:
    with path.open("ab") as file:
        file.writelines(part.cpu().numpy().data for part in parts)
