from importlib.metadata import version

import pytest
import torch
from helpers import fit_tiny, in_process
from torch import nn

from toolkit.config.process import _KNOWN_TORCHMETRICS
from toolkit.training.callbacks.gradients import clip
from toolkit.training.optim import MuonAdamW


def optimizer_of(table, **options):
    group = {"params": [table.weight], "muon": False, "lr": 0.01, "weight_decay": 0.0, "betas": (0.9, 0.98)}
    return MuonAdamW([group | options], torch.float32)


def test_a_sparse_step_is_adamw_without_momentum():
    torch.manual_seed(0)
    ours = nn.Embedding(9, 4, sparse=True)
    theirs = nn.Embedding.from_pretrained(ours.weight.detach().clone(), freeze=False)
    optimizers = [optimizer_of(ours), torch.optim.AdamW(theirs.parameters(), 0.01, (0.0, 0.98), weight_decay=0)]
    for _ in range(40):
        rows, slope = torch.randint(8, (3,)), torch.randn(3, 4)
        for table, optimizer in zip((ours, theirs), optimizers, strict=True):
            (table(rows) * slope).sum().backward()
            clip(optimizer, 2.0, by_value=False) if table is ours else nn.utils.clip_grad_norm_(table.weight, 2.0)
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(ours.weight, theirs.weight)


def test_a_row_that_no_batch_uses_still_decays():
    table = nn.Embedding(2, 4, sparse=True)
    expected = table.weight[1].detach() * (1 - 0.01 * 0.5) ** 32
    optimizer = optimizer_of(table, weight_decay=0.5)
    for _ in range(32):
        table(torch.tensor([0])).sum().backward()
        optimizer.step()
    torch.testing.assert_close(table.weight[1], expected)


def test_a_trained_backbone_has_dense_gradients_again(tmp_path):
    backbone = fit_tiny("ner", tmp_path / "model").network.backbone
    assert not backbone.embedding.pieces.sparse


def test_fit_imports_only_what_its_task_needs(tmp_path):
    words = ("fit", "--task", "ner", "--init", "none", "--trainer.max-steps", 1, "--out", tmp_path / "model")
    done = in_process(*words, env={"PYTHONPROFILEIMPORTTIME": "1"}, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    if not version("torchmetrics").startswith(_KNOWN_TORCHMETRICS):
        pytest.skip("this release of torchmetrics is imported whole")
    assert "pytorch_lightning" in imported
    assert imported.isdisjoint({"transformers", "torchvision", "scipy.signal", "datasets"})
