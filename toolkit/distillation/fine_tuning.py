"""A Hub encoder learns the user's labels, so that it can teach them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model, save_model

from toolkit.config.groups import DistillationSettings
from toolkit.console import count, duration, log
from toolkit.data.batching import BatchPlan
from toolkit.data.store import Store
from toolkit.distillation.budget import Stage, learning_rate_factor
from toolkit.distillation.labeller import TrainableLabeller
from toolkit.errors import UserError
from toolkit.io.writing import atomically

# Few labels need many passes and small batches, or the new layer never settles (Mosbach et al. 2021).
_WORDS_TO_READ = 150_000
_EPOCHS = (3, 12)
_STEPS_PER_EPOCH = (30, 600)
_BATCH_WORDS = (160, 4000)
_WARMUP = 0.1
_NEW_LAYER_RATE = 20


def fine_tune(
    teacher: TrainableLabeller,
    gold: Store,
    settings: DistillationSettings,
    seed: int,
    seconds: float | None,
    folder: Path,
) -> None:
    """The weights are kept in `folder`, and taken from there by a run that was stopped later."""
    weights = folder / "model.safetensors"
    if weights.exists():
        load_model(teacher.model, weights)
        return
    folder.mkdir(parents=True, exist_ok=True)
    examples = Store(folder / "examples.arrow", (example for record in gold for example in teacher.examples(record)))
    if not len(examples):
        raise UserError("Nothing in the training data can fine-tune the teacher. Look at it with `check`.")
    words = int(examples.numbers.sum())
    epochs = settings.epochs or int(np.clip(round(_WORDS_TO_READ / words), *_EPOCHS))
    least = min(8 * words // len(examples), words // _STEPS_PER_EPOCH[0])
    plan = BatchPlan(examples.numbers, int(np.clip(max(least, words // _STEPS_PER_EPOCH[1]), *_BATCH_WORDS)), seed)
    steps = epochs * len(plan)
    log.info(f"Fine-tuning the teacher for {count(epochs, 'epoch')}{f' or {duration(seconds)}' if seconds else ''}.")

    optimizer = _optimizer(teacher.model, settings.learning_rate)
    peaks = [group["lr"] for group in optimizer.param_groups]
    teacher.model.train()
    done = 0.0
    with Stage("fine-tuning", seconds) as stage:
        for step in range(steps):
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * learning_rate_factor(done, _WARMUP)
            loss = teacher.loss(examples.take(plan.batch(step)))
            if not loss.isfinite():
                raise UserError("The teacher's loss turned NaN in fine-tuning. Lower --teaching.learning-rate.")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(teacher.model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            done = stage.advance((step + 1) / steps)
            if done >= 1:
                break
    if step + 1 < steps / 2:
        log.warning(
            f"The teacher got {step + 1:,} of its {steps:,} steps in its time. Raise --minutes for a better one."
        )
    teacher.model.eval()
    with atomically(weights) as partial:
        save_model(teacher.model, str(partial))


def _optimizer(model: Any, rate: float) -> torch.optim.Optimizer:
    # The table of tokens is a third of the weights or more, and a few labels reach few of its rows.
    model.get_input_embeddings().requires_grad_(False)
    pretrained = set(model.base_model.parameters())
    old = [weight for weight in model.parameters() if weight.requires_grad and weight in pretrained]
    new = [weight for weight in model.parameters() if weight not in pretrained]
    groups: list[dict[str, Any]] = [{"params": old}, {"params": new, "lr": _NEW_LAYER_RATE * rate}]
    return torch.optim.AdamW(groups, rate, fused=True)
