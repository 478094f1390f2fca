"""The torch side of a model: one backbone with its heads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import torch
from safetensors import torch as safetensors
from torch import Tensor, nn

from toolkit.card import model_card
from toolkit.errors import UserError
from toolkit.folder import WEIGHTS, ModelFolder, describe, json_bytes, tokenizer_files, write_model
from toolkit.model import Model
from toolkit.nn import Backbone, Head
from toolkit.task import Scores, Task

T = TypeVar("T")
R = TypeVar("R")


class Network(nn.Module):
    def __init__(self, backbone: Backbone, tasks: Mapping[str, Task]) -> None:
        super().__init__()
        self.backbone, self.tasks = backbone, dict(tasks)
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
        return Model(self.tasks, self.backbone.tokenizer, {name: TorchRunner(self, name) for name in self.tasks}, self)

    @classmethod
    def load(cls, folder: ModelFolder, trust_code: bool = False) -> Self:
        tokenizer, settings, tasks = folder.tokenizer(), folder.backbone_settings(), folder.tasks(trust_code)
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
        weights = {name: weight.detach().cpu().contiguous() for name, weight in distinct_weights(self).items()}
        files = tokenizer_files(self.backbone.tokenizer) | {
            WEIGHTS: safetensors.save(weights),
            "metrics.json": json_bytes(metrics or {}),
            "README.md": model_card(config, metrics or {}).encode("utf-8", "backslashreplace"),
        }
        write_model(Path(folder), config, files, overwrite)


def distinct_weights(module: nn.Module) -> dict[str, Tensor]:
    """The state, with a weight that two parts share under its first name only."""
    first_names = {id(weight): name for name, weight in reversed(module.state_dict(keep_vars=True).items())}
    return {name: w for name, w in module.state_dict(keep_vars=True).items() if first_names[id(w)] == name}


def load_weights(module: nn.Module, folder: ModelFolder, prefix: str = "") -> None:
    if "graphs" in folder.config:
        raise UserError(f"{folder.path} is an exported model, without torch weights. Use the folder it came from.")
    with folder.reading(WEIGHTS) as file, torch.no_grad():
        stored = safetensors.load(file.read_bytes())  # not mapped, so that Windows can still replace the file
        for name, weight in distinct_weights(module).items():
            if stored[prefix + name].shape != weight.shape:
                raise ValueError(f"{name} doesn't fit config.json and tokenizer.json")
            weight.copy_(stored[prefix + name])


class TorchRunner:
    """Runs a head in float32 and in evaluation mode, whatever the network is being trained in."""

    def __init__(self, network: Network, name: str) -> None:
        self._backbone, self._head = network.backbone, network.head(name)

    def run(self, method: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        device = self._backbone.embedding.pieces.weight.device
        training = [module for module in (self._backbone, self._head) if module.training]
        for module in training:
            module.eval()
        try:
            with torch.inference_mode(), torch.autocast(device.type, enabled=False):
                tensors = {name: torch.as_tensor(value, device=device) for name, value in inputs.items()}
                return dict(getattr(self._head, method)(self._backbone, tensors))
        finally:
            for module in training:
                module.train()

    def array(self, result: Any) -> np.ndarray:
        return np.asarray(result.detach().cpu().numpy())

    def map(self, work: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
        return map(work, batches)
