"""What users stored with a release, or wrote against it, which every later version must open and reproduce."""

import json
import shutil
from importlib import import_module

import pytest
from helpers import ROOT, read_jsonl, without_scores, write_jsonl
from pytorch_lightning import Trainer

import toolkit
from toolkit.registry import TASKS
from toolkit.tasks.ner.datamodule import NerDataModule
from toolkit.training.module import TrainingModule

FIXTURES = ROOT / "tests/fixtures"


def approximately(value, tolerance=2e-3):
    if isinstance(value, dict):
        return {key: approximately(own, tolerance) for key, own in value.items()}
    if isinstance(value, list):
        return [approximately(own, tolerance) for own in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


@pytest.mark.parametrize("task", TASKS)
def test_format_1_predicts_as_it_did(task, monkeypatch):
    monkeypatch.chdir(ROOT / "tests/fixtures/format-1")
    stored = read_jsonl((ROOT / f"tests/fixtures/format-1/{task}.jsonl").read_text("utf-8"))
    assert len(stored) > 1
    assert toolkit.load(task).predict(without_scores(stored)) == approximately(stored)


def test_training_on_from_format_1_keeps_every_piece_writable(tmp_path):
    few = write_jsonl(tmp_path / "few.jsonl", [{"source": "a dog", "target": "ein Hund"}] * 3)
    old = ROOT / "tests/fixtures/format-1/translation"
    model = toolkit.fit("translation", init=old, train=few, val=few, epochs=1, out=tmp_path / "m")
    assert model.tasks["translation"].writable(model.tokenizer).all()


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("exports-1/*.jsonl")), ids=lambda path: path.stem)
def test_an_export_of_format_1_predicts_as_it_did(stored):
    records = read_jsonl(stored.read_text("utf-8"))
    assert toolkit.load(stored.with_suffix("")).predict(without_scores(records)) == approximately(records, 0.01)


def test_a_stopped_run_of_format_1_ends_as_it_would_have(tmp_path):
    expected = json.loads((FIXTURES / "run-1/finished.json").read_text("utf-8"))
    out = shutil.copytree(FIXTURES / "run-1/stopped", tmp_path / "m")
    model = toolkit.fit(resume=True, out=out)
    run = json.loads((out / "config.json").read_text("utf-8"))["run"]
    assert run["steps"] == expected["steps"]
    history = [{"step": entry["step"], "scores": entry["scores"]} for entry in run["history"]]
    assert history == approximately(expected["history"], 1.5)
    for name, records in expected["predictions"].items():
        assert without_scores(model.predict(without_scores(records), name)) == without_scores(records)


def test_a_joint_run_of_format_1_goes_on_without_own_layers(tmp_path):
    small = {"hidden": 8, "embedding": 8, "layers": 1, "vocabulary": 300, "splitter": 1}
    options = {"backbone": small, "training": {"own_layers": False}, "skip_test": True}
    toolkit.fit("ner,translation", **options, trainer={"max_steps": 2}, out=tmp_path)
    file = tmp_path / "checkpoints/run.json"
    record = json.loads(file.read_text("utf-8"))
    del record["format_version"], record["options"]["training"], record["options"]["backbone"]["splitter"]
    file.write_text(json.dumps(record), "utf-8")

    for steps in (3, 4):  # the first resume writes the record again, in today's format
        model = toolkit.fit(resume=True, trainer={"max_steps": steps}, out=tmp_path)
        assert json.loads((tmp_path / "config.json").read_text("utf-8"))["run"]["steps"] == steps
        assert model.network.head("translation").own_layer is None


def test_a_checkpoint_of_a_users_trainer_resumes():
    data = NerDataModule()
    small = {"hidden": 8, "embedding": 8, "layers": 1, "vocabulary": 300, "word_features": False}
    module = TrainingModule.for_data(toolkit.Backbone.from_texts(data.texts(), **small), data)
    trainer = Trainer(max_epochs=2, logger=False, enable_checkpointing=False, accelerator="cpu")
    trainer.fit(module, data, ckpt_path=FIXTURES / "run-1/own-trainer.ckpt")
    epoch = len(data.train_dataloader())
    assert [entry["step"] for entry in module.history] == [epoch, 2 * epoch]


def test_a_program_of_the_first_release_runs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(FIXTURES)
    import_module("program_1").main(tmp_path)
