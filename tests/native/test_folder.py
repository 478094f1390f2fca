"""What `export --int8` writes. Without the engine, these tests run on ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from helpers import ROOT, read_jsonl, sample, without_scores

import toolkit
from toolkit.model import loading
from toolkit.registry import TASKS


@pytest.mark.parametrize("has_engine", [True, False])
def test_every_task_predicts(folder, has_engine, monkeypatch):
    if not has_engine:
        monkeypatch.setattr(loading, "is_built", lambda: False)
    model = toolkit.load(folder)
    for task in TASKS:
        assert len(model.predict(sample(task)[:2], task)) == 2


def test_texts_are_embedded_nearly_as_in_torch(folder, joint):
    ours, theirs = (toolkit.load(model, device="cpu").embed(["Ana left Oslo", "Hi"]) for model in (folder, joint))
    assert np.linalg.norm(ours - theirs) < 0.03 * np.linalg.norm(theirs)


def test_graphs_and_engine_share_one_table_of_pieces(folder):
    config = json.loads((folder / "config.json").read_text("utf-8"))
    assert sorted(config["native"]) == sorted(TASKS.keys() - {"captioning"})
    for name in config["native"]:
        shared = config["shared_weights"][config["graphs"][name]["encode"]]
        assert "backbone.embedding.pieces.weight" in shared.values()


def test_a_cnn_is_stored_in_16_bits(folder):
    cnn = onnx.load_from_string((folder / "graphs/captioning.look.onnx").read_bytes())
    kinds = {weights.data_type for weights in cnn.graph.initializer}
    assert onnx.TensorProto.FLOAT16 in kinds
    assert onnx.TensorProto.INT8 not in kinds


@pytest.mark.parametrize("task", ["ner", "qa", "translation"])
def test_a_stored_export_predicts_as_it_did(engine, task):
    folder = ROOT / f"tests/fixtures/exports-2/{task}-native"
    stored = read_jsonl(folder.with_suffix(".jsonl").read_text("utf-8"))
    assert toolkit.load(folder).predict(without_scores(stored)) == stored
