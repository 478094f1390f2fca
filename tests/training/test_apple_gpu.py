"""What torch's MPS device lacks, checked on the CPU: foreach kernels, and float64."""

from types import SimpleNamespace

import pytest
import torch
from helpers import sample, untrained

from toolkit.registry import TASKS
from toolkit.training.callbacks.gradients import GradientBalancing, StopOnNaN


def test_gradients_are_checked_and_balanced_without_foreach_kernels(monkeypatch):
    for module in ("torch.utils._foreach_utils", "torch.nn.utils.clip_grad"):
        monkeypatch.setattr(f"{module}._device_has_foreach_support", lambda _: False)
    weight = torch.zeros(2, requires_grad=True)
    weight.grad = torch.tensor([3.0, 4.0])
    trainer = SimpleNamespace(strategy=SimpleNamespace(reduce=lambda loss: loss))
    module = SimpleNamespace(diverged=False, latest_loss=("ner", torch.tensor(1.0)))
    for callback in (StopOnNaN(), GradientBalancing(usual_norm=1.0)):
        callback.on_before_optimizer_step(trainer, module, torch.optim.SGD([weight]))
    assert weight.grad.tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("task", [task for task in TASKS if task != "captioning"])
def test_no_weight_and_no_part_of_a_batch_is_float64(task):
    network, batch = untrained(task, sample(task)[:4])
    tensors = [*network.parameters(), *network.buffers(), *batch.values()]
    assert torch.float64 not in {tensor.dtype for tensor in tensors}
