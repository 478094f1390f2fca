"""The torch side of a model: one backbone with its heads."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from toolkit.backends.agreement import disagreement
from toolkit.backends.torch_runner import TorchRunner
from toolkit.console import log
from toolkit.io.rows import Scores
from toolkit.model.backbone import Backbone
from toolkit.model.engine import engine_model, probe_inputs, why_not_native
from toolkit.model.folder import WEIGHTS, ModelFolder, describe
from toolkit.model.model import Model
from toolkit.model.weights import copy_weights, distinct_weights, save_model
from toolkit.native.runner import is_built
from toolkit.nn.head import Head
from toolkit.task import Task
from toolkit.text.tokenizer import Arrays, Tokenizer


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
    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.parameters() if weight.requires_grad)

    def runner(self, name: str) -> TorchRunner:
        return TorchRunner(self.backbone, self.head(name))

    def model(self) -> Model:
        """Predicts on torch with these very weights, wherever they are."""
        tokenizer = self.backbone.tokenizer
        backends = {name: task.backend_type(self.runner(name), tokenizer) for name, task in self.tasks.items()}
        return Model(self.tasks, tokenizer, backends, self.pooled, self._itself)

    def _itself(self) -> Self:
        return self

    def pooled(self, rows: list[list[str]]) -> np.ndarray:
        """The backbone's vector for each row of words."""
        backbone = self.backbone
        batch = backbone.tokenize(rows).to(backbone.embedding.pieces.weight.device)
        was_training = backbone.training
        try:
            with torch.inference_mode():
                return np.asarray(backbone.eval()(batch).pooled.cpu().numpy())
        finally:
            backbone.train(was_training)

    def arrays(self) -> Arrays:
        return {name: weight.detach().cpu().numpy() for name, weight in distinct_weights(self).items()}

    def fastest_model(self) -> tuple[Model, list[str] | None]:
        """On the engine where that agrees with torch, and the heads that run there. None is a model on torch alone."""
        settings = self.backbone.settings
        names = [name for name, task in self.tasks.items() if not why_not_native(task, settings)]
        if settings.cell != "gru" or (self.tasks and not names):
            return self.model(), None
        if not is_built():  # the folder may still move to a machine that has the engine
            return self.model(), names
        try:
            model = engine_model(self.arrays(), self.tasks, self.backbone.tokenizer, names, self.of_weights)
            problem = next(
                filter(None, (self.disagreement(model.predictor(name).backend, name) for name in names)), None
            )
        except ValueError as error:
            problem = str(error)
        if problem:
            log.warning(f"This model runs on torch, which is slower: on the native engine, {problem}.")
            return self.model(), None
        return model, names

    def disagreement(self, on_engine: Any, name: str) -> str | None:
        """How a head's results on the engine differ from torch's, if they do by more than rounding."""
        return disagreement(on_engine.compare(self.runner(name), probe_inputs(self.tasks[name])), int8=True)

    @classmethod
    def of_weights(cls, weights: Arrays, tasks: Mapping[str, Task], tokenizer: Tokenizer) -> Self:
        with torch.random.fork_rng([]):
            network = cls(Backbone(tokenizer, tokenizer.settings), tasks)
        copy_weights(network, weights)
        return network.eval()

    @classmethod
    def load(cls, folder: ModelFolder, trust_code: bool = False) -> Self:
        parts = (folder.weights(), folder.tasks(trust_code), folder.tokenizer())
        with folder.reading(WEIGHTS):
            return cls.of_weights(*parts)

    def save(
        self,
        folder: str | Path,
        metrics: Mapping[str, Scores] | None = None,
        run: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> None:
        self.write(Path(folder), self.fastest_model()[1], metrics or {}, run or {}, overwrite)

    def write(
        self, folder: Path, native: list[str] | None, metrics: Mapping[str, Scores], run: Any, overwrite: bool
    ) -> dict[str, Any]:
        """`native` is what `fastest_model` gave. Returns the config."""
        config = describe(self.backbone.tokenizer, self.backbone.settings, self.tasks, native) | {"run": run}
        save_model(folder, config, self.backbone.tokenizer, distinct_weights(self), metrics, overwrite)
        return config
