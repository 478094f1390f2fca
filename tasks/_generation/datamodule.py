"""The Lightning data module of a task that writes text."""

from toolkit.nn import Encoder, Head
from toolkit.training.datamodule import TaskDataModule

from .head import GeneratorHead
from .task import GeneratingTask


class GeneratingDataModule(TaskDataModule):
    task: GeneratingTask

    def make_examples(self, backbone: Encoder, head: Head) -> None:
        super().make_examples(backbone, head)
        assert isinstance(head, GeneratorHead)
        self.task.note_shortlist(self.splits.parts["train"], backbone.tokenizer)
        head.set_shortlist(self.task.shortlist(backbone.tokenizer))
