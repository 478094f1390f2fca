"""What only a GPU can show. `python -m pytest -m cuda` runs them all."""

import copy
import json

import pytest
import torch
from helpers import fit_tiny, sample, tiny, untrained

import toolkit
from toolkit.nn import Cell, Recurrent
from toolkit.registry import TASKS

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")]
CELLS = ["gru", "gru-bahdanau", "lstm", "rnn"]


@pytest.mark.parametrize("kind", CELLS)
def test_a_cell_starts_from_a_state_that_is_not_contiguous(kind):
    torch.manual_seed(0)
    cell = Cell(kind, 5, 8)
    inputs = torch.randn(4, 3, 5)
    states = torch.randn(3, 2 * cell.state_width)
    expected = cell(inputs, states.chunk(2, 1)[1])
    found = cell.cuda()(inputs.cuda(), states.cuda().chunk(2, 1)[1])
    torch.testing.assert_close(found.cpu(), expected, atol=5e-3, rtol=0)


@pytest.mark.parametrize("kind", CELLS)
def test_small_gradients_survive_bfloat16_autocast(kind):
    """In float16, which autocast would choose for cuDNN, gradients of this size are zero."""
    torch.manual_seed(0)
    on_cpu = Recurrent(16, 16, kind)
    on_gpu = copy.deepcopy(on_cpu).cuda()
    inputs = torch.randn(3, 9, 16)
    mask = torch.arange(9) < torch.tensor([[9], [4], [1]])
    (1e-9 * on_cpu(inputs, mask)[mask].sum()).backward()
    with torch.autocast("cuda", torch.bfloat16):
        outputs = on_gpu(inputs.cuda(), mask.cuda())
    (1e-9 * outputs.float()[mask.cuda()].sum()).backward()
    for ours, expected in zip(on_gpu.parameters(), on_cpu.parameters(), strict=True):
        assert (ours.grad.cpu() - expected.grad).norm() < 0.05 * expected.grad.norm()


@pytest.mark.parametrize("task", TASKS)
def test_a_heads_loss_is_that_of_the_cpu(task):
    noiseless = {"hide_spelling": 0.0, "hide_word": 0.0}
    groups = {"ner": "tagger", "sentiment": "tagger", "qa": "reader"}
    network, batch = untrained(task, sample(task)[:4], **({groups[task]: noiseless} if task in groups else {}))
    with torch.no_grad():
        expected = network.head(task).loss(network.backbone, batch)
        network.cuda()
        found = network.head(task).loss(network.backbone, {name: tensor.cuda() for name, tensor in batch.items()})
    assert float(found) == pytest.approx(float(expected), rel=0.02)


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_all_six_tasks_train_resume_and_predict(tmp_path, precision):
    generator = torch.cuda.get_rng_state()
    options = {"training": {"precision": precision, "learning_rate": 0.02}, "search": {"beam": 2}}
    fit_tiny(",".join(TASKS), tmp_path / "m", **options)
    toolkit.fit(resume=True, out=tmp_path / "m", epochs=3)
    assert torch.equal(torch.cuda.get_rng_state(), generator)
    history = json.loads((tmp_path / "m/config.json").read_text())["run"]["history"]
    assert all(history[-1]["losses"][task] < history[0]["losses"][task] for task in TASKS)
    on_cpu = toolkit.load(tmp_path / "m")
    on_gpu = toolkit.load(tmp_path / "m", device="cuda")
    for task in TASKS:
        assert on_gpu.test(sample(task), task) == pytest.approx(on_cpu.test(sample(task), task), abs=5)


def test_pretraining_with_worker_processes(tmp_path, file):
    text = file("a.txt", "\n".join(f"the {animal} sat on the {animal} mat" for animal in ["cat", "dog", "owl"] * 200))
    options = tiny(training={"precision": "bf16", "learning_rate": 0.03}, pretraining={"workers": 2})
    toolkit.pretrain(text, epochs=3, out=tmp_path / "m", **options)
    assert json.loads((tmp_path / "m/config.json").read_text())["run"]["masked_accuracy"] > 60
