"""The Lightning data module of translation."""

import numpy as np

from toolkit.data.rows import Record
from toolkit.nn import Encoder, Head
from toolkit.text.padding import rounded_up
from toolkit.text.tokenizer import Arrays

from .._generation.datamodule import GeneratingDataModule
from .names import find_translations, with_made_up_name
from .task import TranslationTask

__all__ = ["TranslationDataModule"]


class TranslationDataModule(GeneratingDataModule):
    task_kind = TranslationTask

    def attach(self, backbone: Encoder, head: Head) -> None:
        super().attach(backbone, head)
        self._share = self.task.settings.names.share if self.task.settings.decoder.copies else 0
        self._translations = find_translations(self.examples.sample(10_000)) if self._share else {}

    def collate(self, examples: list[Record], random: np.random.Generator) -> Arrays:
        if self._share:
            # A name is longer than the word it replaces. It goes only where it won't make the whole batch longer.
            room = {side: rounded_up(max(self._length(e, side) for e in examples)) for side in ("source", "target")}
            wanted = random.binomial(len(examples), self._share)
            for index in random.permutation(len(examples))[: 4 * wanted]:
                changed = with_made_up_name(examples[index], self._translations, random)
                if wanted and changed is not examples[index] and all(self._length(changed, s) <= room[s] for s in room):
                    examples[index], wanted = changed, wanted - 1
        return super().collate(examples, random)

    def _length(self, example: Record, side: str) -> int:
        return len(self.tokenizer.encode_units(example[side])) + (side == "target")
