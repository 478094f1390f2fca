"""The Lightning data module of translation."""

import numpy as np

from toolkit.io.rows import Record
from toolkit.nn import Encoder, Head
from toolkit.text.tokenizer import Arrays

from .._generation.datamodule import GeneratingDataModule
from .distillation import TranslationDistillation
from .names import code_switched, find_translations, with_made_up_name, without_full_stop
from .task import TranslationTask

__all__ = ["TranslationDataModule"]

# A change adds pieces, which makes its whole batch longer. So the changes are gathered in this share of the batches.
_CHANGED_BATCHES = 0.25
_WITHOUT_FULL_STOP = 0.04


class TranslationDataModule(GeneratingDataModule):
    task_kind = TranslationTask
    distillation_kind = TranslationDistillation

    def make_examples(self, backbone: Encoder, head: Head) -> None:
        super().make_examples(backbone, head)
        names = self.task.settings.names
        changes = {with_made_up_name: names.share, code_switched: names.code_switch}
        self._changes = {
            change: share for change, share in changes.items() if share and self.task.settings.decoder.copies
        }
        self._changed_batches = max(_CHANGED_BATCHES, names.share, names.code_switch)
        self._translations = find_translations(self.examples.sample(10_000)) if self._changes else {}

    def collate(self, examples: list[Record], random: np.random.Generator) -> Arrays:
        if self._changes and random.random() < self._changed_batches:
            for change, share in self._changes.items():
                for index in np.flatnonzero(random.random(len(examples)) < share / self._changed_batches):
                    examples[index] = change(examples[index], self._translations, random)
        for index in np.flatnonzero(random.random(len(examples)) < _WITHOUT_FULL_STOP):
            examples[index] = without_full_stop(examples[index])
        return super().collate(examples, random)
