"""The LightningModule of pretraining."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from toolkit.config.groups import TrainingSettings
from toolkit.model.backbone import Backbone
from toolkit.nn.embedding import Batch
from toolkit.nn.head import Tensors
from toolkit.training.base_module import BaseModule
from toolkit.training.optimizer import parameter_groups
from toolkit.training.pretraining.heads import PretrainingHeads
from toolkit.training.pretraining.job import PretrainingSettings

HEAD = "backbone"


class PretrainingModule(BaseModule):
    """Hidden-state distillation (Romero et al. 2015), beside a masked-word loss (Devlin et al. 2019)."""

    def __init__(
        self, backbone: Backbone, heads: PretrainingHeads, training: TrainingSettings, own: PretrainingSettings
    ) -> None:
        super().__init__(training)
        self.backbone = backbone
        self.heads = heads
        self.own = own
        # A validation's error so far, and the error of knowing nothing.
        self._error = 0.0
        self._worst_error = 0.0

    def parameter_groups(self) -> list[dict[str, Any]]:
        return parameter_groups(self, self.backbone, self.settings, rates={})

    def main_metric(self, head: str) -> str:
        return "masked_accuracy" if self.heads.to_teacher is None else "explained_variance"

    def training_step(self, batch: Tensors) -> Tensor:
        words = Batch.of(batch).with_word_dropout(self.own.hide_spelling, 0.0)
        states = self.backbone(words).states  # (B, T, W)

        # Guess the first piece of each masked word.
        mask_weight = 1.0 if self.heads.to_teacher is None else self.own.mask_weight
        loss = states.new_zeros(())
        if mask_weight:
            scores = self.heads.piece_scores(self.backbone, states[batch["masked"]])  # (N, pieces)
            total = F.cross_entropy(scores.float(), batch["first_pieces"], reduction="sum")
            loss = mask_weight * total / max(len(scores), 1)

        # Reproduce the teacher's state of every word, masked or not.
        if self.heads.to_teacher is not None:
            loss = loss + self._squared_error(states, batch) / (batch["mask"].sum() * self.own.components)

        self.note_loss(HEAD, loss)
        return loss

    def _squared_error(self, states: Tensor, batch: Tensors) -> Tensor:
        assert self.heads.to_teacher is not None
        predicted = self.heads.to_teacher(states).float() * batch["mask"][..., None]  # (B, T, components)
        return F.mse_loss(predicted, batch["states"].float(), reduction="sum")

    def validation_step(self, batch: Tensors) -> None:
        states = self.backbone(Batch.of(batch)).states
        if self.heads.to_teacher is None:
            guesses = self.heads.piece_scores(self.backbone, states[batch["masked"]]).argmax(1)
            self._error += float((guesses != batch["first_pieces"]).sum())
            self._worst_error += len(guesses)
        else:
            self._error += float(self._squared_error(states, batch))
            self._worst_error += float(batch["states"].float().square().sum())
        metric = self.main_metric(HEAD)
        score = 100 * (1 - self._error / self._worst_error) if self._worst_error else 0.0
        self.scores = {HEAD: {metric: score}}

    def on_validation_epoch_end(self) -> None:
        self._error = 0.0
        self._worst_error = 0.0
        self.log_dict({f"{HEAD}/val_{metric}": score for metric, score in self.scores[HEAD].items()})
        super().on_validation_epoch_end()
