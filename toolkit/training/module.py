"""The LightningModule that trains a Network, whatever its heads."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import torch
from pytorch_lightning import Callback
from torch import Tensor, nn

from toolkit.config.groups import TrainingSettings
from toolkit.config.settings import build
from toolkit.data.rows import Record
from toolkit.model.backbone import Backbone
from toolkit.model.network import Network
from toolkit.training.base_module import BaseModule
from toolkit.training.callbacks.gradients import GradientBalancing
from toolkit.training.checkpoints import check_same_pieces, network_entries, network_from
from toolkit.training.datamodule import Shard, TaskDataModule, TrainingBatch
from toolkit.training.heads import network_for
from toolkit.training.migration import migrate
from toolkit.training.optimizer import parameter_groups

__all__ = ["TrainingModule"]


class TrainingModule(BaseModule):
    """Validation scores the averaged weights, and when fitting ends the network holds the best of them.

    `settings` are those of `--training.*`. `load_from_checkpoint` gives no network, and the checkpoint's is built.
    """

    def __init__(
        self, network: Network | None = None, settings: Mapping[str, Any] | None = None, trust_code: bool = False
    ) -> None:
        super().__init__(build(TrainingSettings, settings or {}, "training"))
        self.save_hyperparameters({"settings": asdict(self.settings)})
        #: `fit` loads the frozen vectors again when it resumes, and so keeps them out of its checkpoints.
        self.saves_vectors = True
        self._trust_code = trust_code
        if network is not None:
            self.network = network

    @classmethod
    def for_data(cls, backbone: Backbone, data: TaskDataModule | Sequence[TaskDataModule], **settings: Any) -> Self:
        """A new head for each data module, for a Trainer of your own. `settings` are those of `--training.*`."""
        parts = [data] if isinstance(data, TaskDataModule) else data
        return cls(network_for(backbone, parts), settings)

    def parameter_groups(self) -> list[dict[str, Any]]:
        rates: dict[nn.Module, float] = {}
        for name in self.network.tasks:
            rates |= self.network.head(name).learning_rates()
        return parameter_groups(self.network, self.network.backbone, self.settings, rates, len(self.network.tasks))

    def main_metric(self, head: str) -> str:
        return self.network.tasks[head].main_metric

    def configure_callbacks(self) -> list[Callback]:
        callbacks = super().configure_callbacks()
        if callbacks and len(self.network.tasks) > 1:
            callbacks.append(GradientBalancing(usual_norm=0.5 * (self.trainer.gradient_clip_val or self.settings.clip)))
        return callbacks

    def training_step(self, batch: TrainingBatch) -> Tensor:
        head, tensors = batch
        loss = self.network.head(head).loss(self.network.backbone, tensors)
        self.latest_loss = (head, loss.detach())
        self.note_loss(head, loss)
        return loss

    def validation_step(self, shard: Shard) -> None:
        task = self.network.tasks[shard.name]
        quick = task.defaults.for_validation() if shard.split == "val" else {}
        predicted = self.network.model().predict_gold(shard.records, shard.name, **quick)
        # A metric such as BLEU is no mean over records, so every rank scores all ranks' predictions.
        scores = task.score(self._from_all_ranks(predicted), self._from_all_ranks(shard.records))
        self.scores[shard.name] = {metric: value for metric, value in scores.items() if "/" not in metric}
        for metric, value in self.scores[shard.name].items():
            self.log(f"{shard.name}/{shard.split}_{metric}", float(value), batch_size=1)

    def test_step(self, shard: Shard) -> None:
        self.scores = {}
        self.validation_step(shard)

    def predict_step(self, batch: Shard | Sequence[Any]) -> list[Record]:
        """The predictions for a data module's records, or for a list of inputs from a loader of your own."""
        if isinstance(batch, Shard):
            return self.network.model().predict_gold(batch.records, batch.name)
        return self.network.model().predict(list(batch))

    def _from_all_ranks(self, records: list[Record]) -> list[Record]:
        if self.trainer.world_size == 1:
            return records
        gathered: list[Any] = [None] * self.trainer.world_size
        torch.distributed.all_gather_object(gathered, records)
        return [record for of_rank in gathered for record in of_rank]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint.update(network_entries(self.network, self.saves_vectors))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not hasattr(self, "network"):
            self.network = network_from(checkpoint, self._trust_code)
        check_same_pieces(checkpoint, self.network)
        migrate(checkpoint, self)
        super().on_load_checkpoint(checkpoint)
