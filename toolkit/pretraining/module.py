"""The LightningModule of pretraining, and the heads that it puts on the backbone."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.config.groups import TrainingSettings
from toolkit.model.backbone import Backbone
from toolkit.nn.embedding import Batch
from toolkit.nn.encoder import Encoder
from toolkit.nn.head import Tensors
from toolkit.pretraining.options import PretrainingSettings
from toolkit.training.base_module import BaseModule
from toolkit.training.optim import parameter_groups

HEAD = "backbone"


class PretrainingHeads(nn.Module):
    """`components` is 0 without a teacher."""

    def __init__(self, backbone: Encoder, components: int) -> None:
        super().__init__()
        self.to_teacher = nn.Linear(backbone.width, components) if components else None
        self.to_embedding = nn.Sequential(
            nn.Linear(backbone.width, backbone.settings.embedding), nn.GELU(), nn.LayerNorm(backbone.settings.embedding)
        )
        self.piece_bias = nn.Parameter(torch.zeros(backbone.tokenizer.size))

    def piece_scores(self, backbone: Encoder, states: Tensor) -> Tensor:
        """(N, W) -> (N, pieces), through the backbone's own table of pieces (Press and Wolf 2017)."""
        return F.linear(self.to_embedding(states), backbone.embedding.pieces.weight, self.piece_bias)


class PretrainingModule(BaseModule):
    """Distillation of words' states (Romero et al. 2015) and of sentence vectors (Reimers and Gurevych 2020), beside a
    masked-word loss (Devlin et al. 2019)."""

    def __init__(
        self,
        backbone: Backbone,
        heads: PretrainingHeads,
        training: TrainingSettings,
        own: PretrainingSettings,
        has_sentences: bool,
    ) -> None:
        super().__init__(training)
        self.backbone = backbone
        self.heads = heads
        self.own = own
        without_states = "sentence_cosine" if has_sentences else "masked_accuracy"
        self._main_metric = without_states if heads.to_teacher is None else "explained_variance"
        # By metric: a validation's error so far, and the error of knowing nothing.
        self._errors: dict[str, np.ndarray] = {}

    def parameter_groups(self) -> list[dict[str, Any]]:
        return parameter_groups(self, self.backbone, self.settings, rates={})

    def main_metric(self, head: str) -> str:
        return self._main_metric

    def training_step(self, batch: Tensors) -> Tensor:
        words = Batch.of(batch).with_word_dropout(self.own.hide_spelling, 0.0)
        encoded = self.backbone(words)

        # Guess the first piece of each masked word.
        mask_weight = self.own.mask_weight if "states" in batch or "sentences" in batch else 1.0
        loss = encoded.states.new_zeros(())
        if mask_weight:
            scores = self.heads.piece_scores(self.backbone, encoded.states[batch["masked"]])  # (N, pieces)
            total = F.cross_entropy(scores.float(), batch["first_pieces"], reduction="sum")
            loss = mask_weight * total / max(len(scores), 1)

        # Reproduce the teacher's state of every word, masked or not.
        if "states" in batch:
            errors = self._squared_errors(encoded.states, batch)  # (B, T)
            loss = loss + (errors * batch["weights"]).sum() / batch["weights"].sum()

        # Point the pooled vector where the sentence teacher's points.
        if "sentences" in batch:
            loss = loss + self.own.sentence_weight * _cosine_distances(encoded.pooled, batch["sentences"]).mean()

        self.note_loss(HEAD, loss)
        return loss

    def _squared_errors(self, states: Tensor, batch: Tensors) -> Tensor:
        assert self.heads.to_teacher is not None
        predicted = self.heads.to_teacher(states).float()  # (B, T, components)
        return F.mse_loss(predicted, batch["states"].float(), reduction="none").mean(2)

    def validation_step(self, batch: Tensors) -> None:
        encoded = self.backbone(Batch.of(batch))
        if "states" in batch:
            error = self._squared_errors(encoded.states, batch)[batch["mask"]].sum()
            self._note("explained_variance", error, batch["states"].float().square().mean(2).sum())
        if "sentences" in batch:
            distances = _cosine_distances(encoded.pooled, batch["sentences"])
            self._note("sentence_cosine", distances.sum(), len(distances))
        if "states" not in batch and "sentences" not in batch:
            guesses = self.heads.piece_scores(self.backbone, encoded.states[batch["masked"]]).argmax(1)
            self._note("masked_accuracy", (guesses != batch["first_pieces"]).sum(), len(guesses))

    def _note(self, metric: str, error: Tensor, worst_error: Tensor | int) -> None:
        self._errors[metric] = self._errors.get(metric, 0) + np.array([float(error), float(worst_error)])
        error_so_far, worst_so_far = self._errors[metric].tolist()
        self.scores.setdefault(HEAD, {})[metric] = 100 * (1 - error_so_far / worst_so_far) if worst_so_far else 0.0

    def on_validation_epoch_end(self) -> None:
        self._errors = {}
        self.log_dict({f"{HEAD}/val_{metric}": score for metric, score in self.scores[HEAD].items()})
        super().on_validation_epoch_end()


def _cosine_distances(pooled: Tensor, targets: Tensor) -> Tensor:
    """(B,). The teacher's vectors are filled up with zeros to our width, or cut to it."""
    fitted = F.pad(targets.float(), (0, pooled.size(1) - targets.size(1)))
    return 1 - F.cosine_similarity(pooled.float(), fitted)
