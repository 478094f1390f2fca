"""What every task must do."""

import pytest
import torch
from helpers import read, sample, untrained, without_scores

import toolkit
from toolkit.registry import TASKS, task_class

pytestmark = pytest.mark.parametrize("task", TASKS)


def test_a_gradient_reaches_every_weight(task):
    network, batch = untrained(task, sample(task)[:8])
    network.train().heads[0].loss(network.backbone, batch).backward()
    trained = [(name, weight) for name, weight in network.named_parameters() if weight.requires_grad]
    unused = {name for name, weight in trained if weight.grad is None or not weight.grad.any()}
    # An image has no words to embed.
    assert {name for name in unused if task != "captioning" or not name.startswith("backbone.embedding")} == set()


def test_same_output_after_saving(task, tmp_path):
    records = sample(task)[:4]
    network, _ = untrained(task, records)
    network.save(tmp_path / "model")
    (tmp_path / "model").rename(tmp_path / "moved")
    assert toolkit.load(tmp_path / "moved", runtime="torch").predict(records) == network.model().predict(records)


def test_same_output_alone_and_in_a_batch(task, joint):
    model, records = toolkit.load(joint), sample(task)[:6]
    alone = [model.predict([record], task)[0] for record in records]
    assert without_scores(alone) == without_scores(model.predict(records, task))


def test_other_keys_come_back_and_gold_is_never_read(task, joint):
    model, record = toolkit.load(joint), sample(task)[0]
    inputs = {name: record[name] for name in task_class(task).inputs}
    spoiled = {name: inputs.get(name, 12345) for name in record} | {"id": [7]}
    assert model.predict([spoiled], task) == [model.predict([inputs], task)[0] | {"id": [7]}]


def test_empty_input_gets_an_empty_prediction(task, joint):
    model = toolkit.load(joint)
    found = model.predict([dict.fromkeys(task_class(task).inputs, text) for text in ("", " ")], task)
    assert [model.tasks[task].view.plain_text(record).strip() for record in found] == ["", ""]
    assert model.predict([], task) == []


def test_gold_scores_full_marks_and_the_baseline_less(task):
    gold, own = sample(task), task_class(task)()
    metric = "rougeL" if task == "captioning" else own.main_metric
    assert own.score(gold, gold)[metric] == pytest.approx(100)
    assert own.score(own.diagnostics.baseline(sample(task, "train"), gold)[1], gold)[metric] < 95


def test_the_sample_shares_nothing_with_its_test_part(task):
    own = task_class(task)()
    train, test = (
        {text for r in sample(task, split) for text in list(own.schema.texts(r))[-1:]} for split in ("train", "test")
    )
    assert len(train) > 100
    assert not train & test


def test_predictions_and_csv_read_back_as_data(task, joint, cli, tmp_path):
    source = task_class(task).sample() / "test.jsonl"
    assert cli("convert", "--task", task, source, "--to", "csv", "--output", tmp_path / "a.csv").status == 0
    assert read(task, tmp_path / "a.csv") == sample(task)
    assert (
        cli("predict", joint, "--task", task, "--input", tmp_path / "a.csv", "--output", tmp_path / "a.jsonl").status
        == 0
    )
    assert len(read(task, tmp_path / "a.jsonl")) == len(sample(task))


def test_trains_in_bfloat16(task):
    network, batch = untrained(task, sample(task)[:2])
    torch.manual_seed(0)
    exact = network.heads[0].loss(network.backbone, batch)
    with torch.autocast("cpu", torch.bfloat16):
        torch.manual_seed(0)
        rough = network.heads[0].loss(network.backbone, batch)
    rough.backward()
    assert rough.item() == pytest.approx(exact.item(), rel=0.3)
    assert all(weight.grad.isfinite().all() for weight in network.parameters() if weight.grad is not None)
