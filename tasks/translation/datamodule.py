"""The Lightning data module of translation."""

from collections.abc import Callable

import numpy as np

from toolkit.data.rows import Record
from toolkit.nn import Encoder, Head
from toolkit.text.padding import rounded_up
from toolkit.text.tokenizer import Arrays

from .._generation.datamodule import GeneratingDataModule
from .names import code_switched, find_translations, with_made_up_name
from .task import TranslationTask
from .teaching import TranslationTeaching

__all__ = ["TranslationDataModule"]


class TranslationDataModule(GeneratingDataModule):
    task_kind = TranslationTask
    teaching_kind = TranslationTeaching

    def make_examples(self, backbone: Encoder, head: Head) -> None:
        super().make_examples(backbone, head)
        names = self.task.settings.names
        changes = {with_made_up_name: names.share, code_switched: names.code_switch}
        self._changes = {
            change: share for change, share in changes.items() if share and self.task.settings.decoder.copies
        }
        self._translations = find_translations(self.examples.sample(10_000)) if self._changes else {}

    def collate(self, examples: list[Record], random: np.random.Generator) -> Arrays:
        if self._changes:
            room = {side: rounded_up(max(self._length(one, side) for one in examples)) for side in ("source", "target")}
            for change, share in self._changes.items():
                self._augment(examples, change, share, room, random)
        return super().collate(examples, random)

    def _augment(
        self,
        examples: list[Record],
        change: Callable[..., Record],
        share: float,
        room: Record,
        random: np.random.Generator,
    ) -> None:
        """A change often adds pieces. It is made only where it won't make the whole batch longer."""
        left = random.binomial(len(examples), share)
        for index in random.permutation(len(examples))[: 4 * left]:
            changed = change(examples[index], self._translations, random)
            fits = all(self._length(changed, side) <= most for side, most in room.items())
            if left and fits and changed is not examples[index]:
                examples[index] = changed
                left -= 1

    def _length(self, example: Record, side: str) -> int:
        return len(self.tokenizer.encode_units(example[side])) + (side == "target")
