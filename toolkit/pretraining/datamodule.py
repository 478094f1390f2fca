"""Batches of examples, with the teacher's states and the masked words."""

from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from toolkit.data.batching import BatchPlan, by_length
from toolkit.nn.head import Tensors
from toolkit.pretraining.corpus import Corpus
from toolkit.pretraining.options import PretrainingSettings
from toolkit.pretraining.teacher_pass import Pass, StateCache
from toolkit.text.lexicon import AFFIXES, PIECE_SLOTS
from toolkit.text.tokenizer import Tokenizer
from toolkit.training.datamodule import Loader, rank_of

_VALIDATION_SHARE = 0.02
_VALIDATION_PASSAGES = 500
_CASES = (str.upper, str.lower, str.lower, str.capitalize)


class Batches(Dataset[Tensors]):
    """Batch n depends on nothing but the seed and n. The first passages are held out for validation."""

    def __init__(
        self,
        corpus: Corpus,
        read: Pass,
        tokenizer: Tokenizer,
        settings: PretrainingSettings,
        cache: StateCache,
        batch_tokens: int,
        seed: int,
    ) -> None:
        self._corpus = corpus
        self._tokenizer = tokenizer
        self._settings = settings
        self._read = read
        self._cache = cache
        self._batch_tokens = batch_tokens
        self._seed = seed
        held_out = int(np.clip(_VALIDATION_SHARE * read.passages, 1, _VALIDATION_PASSAGES))
        passage = corpus.examples[:, 0]
        # A fourth column has each example's row among the sentence teacher's.
        examples = np.column_stack([corpus.examples, np.argsort(corpus.examples_in_order)])
        self._validation = examples[passage < held_out]
        self._training = examples[(passage >= held_out) & (passage < read.passages)]
        self.plan = BatchPlan(_lengths(self._training), batch_tokens, seed, rows=batch_tokens // 4 + 1)

    def __getitem__(self, number: int) -> Tensors:
        examples = self._training[self.plan.batch(number)]
        return self._batch(examples, np.random.default_rng([self._seed, number, 1]), is_training=True)

    def validation(self) -> list[Tensors]:
        random = np.random.default_rng(self._seed)
        batches = by_length(_lengths(self._validation), self._batch_tokens)
        return [self._batch(self._validation[chosen], random, is_training=False) for chosen in batches]

    def _batch(self, examples: np.ndarray, random: np.random.Generator, is_training: bool) -> Tensors:
        """`ids`, `vectors` and `mask` as any head gets them, and the targets of each loss."""
        texts = self._corpus.texts(examples[:, 0])
        rows = []
        notable = []
        for (passage, start, stop, _), text in zip(examples.tolist(), texts, strict=True):
            words = self._corpus.words_of(passage, text).words[start:stop]
            notable += self._corpus.notable(words)
            # The teacher saw the true case, so the backbone learns to know a name without it.
            if is_training and random.random() < self._settings.recase:
                words = list(map(_CASES[int(random.random() * len(_CASES))], words))
            rows.append(words)
        arrays = self._tokenizer.by_word(rows, rounded=True)

        # With a teacher, validation measures the backbone on text as it will meet it.
        is_taught = self._read.components or self._read.sentence_width
        share = self._settings.mask if is_training or not is_taught else 0.0
        masked = arrays["mask"] & (random.random(arrays["mask"].shape) < share)
        arrays["masked"] = masked
        arrays["first_pieces"] = arrays["ids"][masked, 0].astype(np.int64)
        arrays["ids"][masked, :PIECE_SLOTS] = 0
        arrays["ids"][masked, AFFIXES] = 0
        arrays["vectors"][masked] = 0

        if self._read.components:
            arrays["weights"] = self._word_weights(notable, arrays["mask"])
            arrays["states"] = np.zeros((*arrays["mask"].shape, self._read.components), np.float16)
            targets = [row[:length] for row, length in zip(arrays["states"], _lengths(examples), strict=True)]
            _read_rows(self._cache.states_file, self._corpus.first_word[examples[:, 0]] + examples[:, 1], targets)
        if self._read.sentence_width:
            arrays["sentences"] = np.zeros((len(examples), self._read.sentence_width), np.float16)
            _read_rows(self._cache.sentences_file, examples[:, 3], arrays["sentences"][:, None])
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _word_weights(self, notable: list[bool], mask: np.ndarray) -> np.ndarray:
        """(B, T). A name's neighbours count as much as it does, since they show where it ends."""
        is_notable = np.zeros_like(mask)
        is_notable[mask] = notable
        padded = np.pad(is_notable, ((0, 0), (1, 1)))
        is_near = padded[:, :-2] | is_notable | padded[:, 2:]
        return (np.where(is_near, self._settings.name_weight, 1) * mask).astype(np.float32)


def _read_rows(path: Path, first_rows: np.ndarray, targets: Iterable[np.ndarray]) -> None:
    """Fills each target from its first row on. A mapped file would be counted whole as our memory."""
    with path.open("rb", buffering=0) as file:
        for first, target in zip(first_rows.tolist(), targets, strict=True):
            file.seek(first * target[0].nbytes)
            file.readinto(target.data)


def _lengths(examples: np.ndarray) -> np.ndarray:
    return examples[:, 2] - examples[:, 1]


class PretrainingDataModule(LightningDataModule):
    """An endless stream that can start at any step."""

    def __init__(self, batches: Batches, workers: int) -> None:
        super().__init__()
        self._batches = batches
        self._workers = workers

    def train_dataloader(self) -> DataLoader[Tensors]:
        assert self.trainer is not None
        rank, ranks = rank_of(self)
        first = self.trainer.global_step * self.trainer.accumulate_grad_batches
        return DataLoader(
            self._batches,
            batch_size=None,
            sampler=count(first * ranks + rank, ranks),
            num_workers=self._workers,
            pin_memory=self.trainer.strategy.root_device.type == "cuda",
        )

    def val_dataloader(self) -> Loader:
        """It is small, so every rank validates on all of it."""
        batches = self._batches.validation()
        return Loader(lambda: iter(batches), len(batches))
