"""The LightningModule that trains a Network, whatever its heads, and what its checkpoints hold of that network."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import tokenizers
import torch
from pytorch_lightning import Callback
from torch import Tensor, nn

from toolkit.config.groups import BackboneSettings, TrainingSettings
from toolkit.config.settings import build
from toolkit.errors import UserError
from toolkit.io.rows import Record
from toolkit.model.backbone import Backbone
from toolkit.model.folder import BACKBONES, SHIPPED, ModelFolder, describe, restore_tasks, tokenizer_digest
from toolkit.model.migrate import upgrade_checkpoint, upgraded_config, upgraded_training
from toolkit.model.network import Network
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors
from toolkit.training.base_module import BaseModule
from toolkit.training.building import network_for
from toolkit.training.callbacks.gradients import GradientBalancing
from toolkit.training.datamodule import Shard, TaskDataModule, TrainingBatch
from toolkit.training.optim import parameter_groups

__all__ = ["TrainingModule"]


class TrainingModule(BaseModule):
    """Validation scores the averaged weights, and when fitting ends the network holds the best of them.

    `settings` are those of `--training.*`. `load_from_checkpoint` gives no network, and the checkpoint's is built.
    """

    def __init__(
        self,
        network: Network | None = None,
        settings: Mapping[str, Any] | None = None,
        trust_code: bool = False,
        saves_vectors: bool = True,
    ) -> None:
        super().__init__(build(TrainingSettings, upgraded_training(settings or {}), "training"))
        self.save_hyperparameters({"settings": asdict(self.settings)})
        # `fit` loads the frozen vectors again when it resumes, and so keeps them out of its checkpoints.
        self._saves_vectors = saves_vectors
        self._trust_code = trust_code
        self._has_network = network is not None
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

    def input_tables(self) -> list[nn.Embedding]:
        of_heads = {part for name in self.network.tasks for part in self.network.head(name).modules()}
        tables = (self.network.backbone.embedding.pieces, self.network.backbone.embedding.features)
        return [table for table in tables if table is not None and table not in of_heads]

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
        quick = task.validation.options if shard.split == "val" else {}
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
        checkpoint.update(network_entries(self.network, self._saves_vectors))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not self._has_network:
            self._has_network = True
            self.network = network_from(checkpoint, self._trust_code)
        check_same_pieces(checkpoint, self.network)
        upgrade_checkpoint(checkpoint, self)
        super().on_load_checkpoint(checkpoint)


def network_entries(network: Network, with_vectors: bool) -> dict[str, Any]:
    """Plain values and tensors alone, so that the checkpoint loads with `weights_only`."""
    tokenizer = network.backbone.tokenizer
    vectors = [
        {"tokenizer": source.tokenizer_json, "whole_words": source.whole_words}
        | {name: torch.tensor(array) for name, array in source.arrays().items()}
        for source in (tokenizer.vectors if with_vectors else [])
    ]
    config = describe(tokenizer, network.backbone.settings, network.tasks)
    return {"config": config, "tokenizer": tokenizer.bpe.to_str(), "vectors": vectors}


def network_from(checkpoint: Mapping[str, Any], trust_code: bool) -> Network:
    """With random weights, which Lightning then replaces."""
    config = checkpoint.get("config")
    vectors = list(map(_vectors_from, checkpoint.get("vectors", ())))
    if config and config["vectors"] and not vectors:
        vectors = _shipped_vectors(checkpoint.get("identity", {}).values())
    if config is None or len(config["vectors"]) != len(vectors):
        raise UserError(
            "This checkpoint doesn't hold its tokenizer or its frozen vectors. Give the network that it belongs to: "
            "load_from_checkpoint(FILE, network=toolkit.load(FOLDER).network)."
        )
    config = upgraded_config(config)
    settings = BackboneSettings(**config["backbone"])
    tokenizer = Tokenizer(tokenizers.Tokenizer.from_str(checkpoint["tokenizer"]), vectors, settings)
    with torch.random.fork_rng([]):
        return Network(Backbone(tokenizer, settings), restore_tasks(config, trust_code, "The checkpoint"))


def check_same_pieces(checkpoint: Mapping[str, Any], network: Network) -> None:
    """With other pieces, each embedding would silently stand for another one."""
    stored = checkpoint.get("tokenizer")
    if stored and tokenizers.Tokenizer.from_str(stored).get_vocab() != network.backbone.tokenizer.bpe.get_vocab():
        raise UserError(
            "This checkpoint was trained with another tokenizer. Get its module with "
            "TrainingModule.load_from_checkpoint(FILE), and give that to the Trainer."
        )


def _shipped_vectors(digests: Collection[str]) -> list[Vectors]:
    shipped = (ModelFolder(SHIPPED / name).tokenizer() for name in BACKBONES)
    return next((own.vectors for own in shipped if tokenizer_digest(own) in digests), [])


def _vectors_from(entry: Mapping[str, Any]) -> Vectors:
    arrays = {name: value.cpu().numpy() for name, value in entry.items() if isinstance(value, torch.Tensor)}
    return Vectors.of_arrays(tokenizers.Tokenizer.from_str(entry["tokenizer"]), arrays, entry["whole_words"])
