"""Model folders of each released format, which every later version must open and reproduce."""

import pytest
from helpers import ROOT, read_jsonl, write_jsonl

import toolkit
from toolkit.registry import TASKS


def approximately(value):
    if isinstance(value, dict):
        return {key: approximately(own) for key, own in value.items()}
    if isinstance(value, list):
        return [approximately(own) for own in value]
    return pytest.approx(value, abs=2e-3) if isinstance(value, float) else value


@pytest.mark.parametrize("task", TASKS)
def test_format_1_predicts_as_it_did(task, monkeypatch):
    monkeypatch.chdir(ROOT / "tests/fixtures/format-1")
    stored = read_jsonl((ROOT / f"tests/fixtures/format-1/{task}.jsonl").read_text("utf-8"))
    assert len(stored) > 1
    assert toolkit.load(task).predict(stored) == approximately(stored)


def test_training_on_from_format_1_keeps_every_piece_writable(tmp_path):
    few = write_jsonl(tmp_path / "few.jsonl", [{"source": "a dog", "target": "ein Hund"}] * 3)
    old = ROOT / "tests/fixtures/format-1/translation"
    model = toolkit.fit("translation", init=old, train=few, val=few, epochs=1, out=tmp_path / "m")
    assert model.tasks["translation"].writable(model.tokenizer).all()
