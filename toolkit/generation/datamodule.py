"""The Lightning data module of a task that writes text."""

from toolkit.generation.head import GeneratorHead
from toolkit.generation.task import GeneratingTask
from toolkit.nn import Backbone, Head
from toolkit.training.datamodule import TaskDataModule


class GeneratingDataModule(TaskDataModule):
    task: GeneratingTask

    def attach(self, backbone: Backbone, head: Head) -> None:
        super().attach(backbone, head)
        assert isinstance(head, GeneratorHead)
        self.task.note_writable(self.splits.parts["train"], backbone.tokenizer)
        head.write_only(self.task.writable(backbone.tokenizer))
