"""Batches of examples, with the teacher's states and the masked words."""

from itertools import count
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from toolkit.data.batching import BatchPlan, by_length
from toolkit.nn.head import Tensors
from toolkit.text.lexicon import AFFIXES, PIECE_SLOTS
from toolkit.text.tokenizer import Tokenizer
from toolkit.training.datamodule import Loader, rank_of
from toolkit.training.pretraining.corpus import Corpus
from toolkit.training.pretraining.job import PretrainingSettings

_VALIDATION_SHARE = 0.02
_VALIDATION_PASSAGES = 500
_CAPITALS_SHARE = 0.25  # of the recased examples


class Batches(Dataset[Tensors]):
    """Batch n depends on nothing but the seed and n. The first of the `passages` are held out for validation."""

    def __init__(
        self,
        corpus: Corpus,
        passages: int,
        tokenizer: Tokenizer,
        settings: PretrainingSettings,
        states_file: Path | None,
        batch_tokens: int,
        seed: int,
    ) -> None:
        self._corpus = corpus
        self._tokenizer = tokenizer
        self._settings = settings
        self._states_file = states_file
        self._batch_tokens = batch_tokens
        self._seed = seed
        held_out = int(np.clip(_VALIDATION_SHARE * passages, 1, _VALIDATION_PASSAGES))
        passage = corpus.examples[:, 0]
        self._validation = corpus.examples[passage < held_out]
        self._training = corpus.examples[(passage >= held_out) & (passage < passages)]
        self.plan = BatchPlan(_lengths(self._training), batch_tokens, seed, rows=batch_tokens // 4 + 1)

    def __getitem__(self, number: int) -> Tensors:
        examples = self._training[self.plan.batch(number)]
        return self._batch(examples, np.random.default_rng([self._seed, number, 1]), is_training=True)

    def validation(self) -> list[Tensors]:
        random = np.random.default_rng(self._seed)
        batches = by_length(_lengths(self._validation), self._batch_tokens)
        return [self._batch(self._validation[chosen], random, is_training=False) for chosen in batches]

    def _batch(self, examples: np.ndarray, random: np.random.Generator, is_training: bool) -> Tensors:
        """`ids`, `vectors` and `mask` as any head gets them, and the targets: `masked`, `first_pieces` and `states`."""
        texts = self._corpus.texts(examples[:, 0])
        rows = []
        for (passage, start, stop), text in zip(examples.tolist(), texts, strict=True):
            words = self._corpus.words_of(passage, text).words[start:stop]
            # The teacher saw the true case, so the backbone learns to know a name without it.
            if is_training and random.random() < self._settings.recase:
                words = list(map(str.upper if random.random() < _CAPITALS_SHARE else str.lower, words))
            rows.append(words)
        arrays = self._tokenizer.by_word(rows, rounded=True)

        # With a teacher, validation measures the backbone on text as it will meet it.
        share = self._settings.mask if is_training or self._states_file is None else 0.0
        masked = arrays["mask"] & (random.random(arrays["mask"].shape) < share)
        arrays["masked"] = masked
        arrays["first_pieces"] = arrays["ids"][masked, 0].astype(np.int64)
        arrays["ids"][masked, :PIECE_SLOTS] = 0
        arrays["ids"][masked, AFFIXES] = 0
        arrays["vectors"][masked] = 0

        if self._states_file is not None:
            arrays["states"] = self._states(self._states_file, examples, arrays["mask"].shape[1])
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _states(self, path: Path, examples: np.ndarray, steps: int) -> np.ndarray:
        """(B, T, components). They are read and not mapped, which would count the whole file as our memory."""
        states = np.zeros((len(examples), steps, self._settings.components), np.float16)
        with path.open("rb", buffering=0) as file:
            for row, (passage, start, stop) in zip(states, examples.tolist(), strict=True):
                file.seek((int(self._corpus.first_word[passage]) + start) * row[0].nbytes)
                file.readinto(row[: stop - start].data)
        return states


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
