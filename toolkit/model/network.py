"""The torch side of a model: one backbone with its heads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn

from toolkit.data.rows import Scores
from toolkit.model.backbone import Backbone
from toolkit.model.folder import ModelFolder, describe
from toolkit.model.model import Model
from toolkit.model.weights import distinct_weights, load_weights, save_model
from toolkit.nn.head import Head
from toolkit.runtime.torch_runner import TorchRunner
from toolkit.task import Task


class _Tasks(dict[str, Task]):
    def __deepcopy__(self, _: dict[int, Any]) -> Self:
        """Weight averaging copies the network. A task has no weights, and may hold a cache of gigabytes."""
        return self


class Network(nn.Module):
    def __init__(self, backbone: Backbone, tasks: Mapping[str, Task]) -> None:
        super().__init__()
        self.backbone = backbone
        self.tasks: dict[str, Task] = _Tasks(tasks)
        # A list, because a ModuleDict refuses names that users may well choose, such as `items` or `a.b`.
        self.heads = nn.ModuleList(task.head(backbone) for task in tasks.values())

    def head(self, name: str) -> Head:
        head = self.heads[list(self.tasks).index(name)]
        assert isinstance(head, Head)
        return head

    @property
    def trainable_weights(self) -> int:
        return sum(weight.numel() for weight in self.parameters() if weight.requires_grad)

    def model(self) -> Model:
        """Predicts with these very weights, wherever they are."""
        runners = {name: TorchRunner(self.backbone, self.head(name)) for name in self.tasks}
        return Model(self.tasks, self.backbone.tokenizer, runners, self)

    @classmethod
    def load(cls, folder: ModelFolder, trust_code: bool = False) -> Self:
        tokenizer = folder.tokenizer()
        settings = folder.backbone_settings()
        tasks = folder.tasks(trust_code)
        with folder.reading("config.json"), torch.random.fork_rng([]):
            network = cls(Backbone(tokenizer, settings), tasks)
        load_weights(network, folder)
        return network.eval()

    def save(
        self,
        folder: str | Path,
        metrics: Mapping[str, Scores] | None = None,
        run: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> None:
        config = describe(self.backbone.tokenizer, self.backbone.settings, self.tasks) | {"run": run or {}}
        save_model(Path(folder), config, self.backbone.tokenizer, distinct_weights(self), metrics or {}, overwrite)
