"""A folder that `fit` wrote runs on the native engine, with no export."""

import json
import subprocess
import sys

import pytest
from helpers import environment, fit_tiny, sample, without_scores

import toolkit
from toolkit.model import loading, network
from toolkit.native.runner import NativeBackend, is_built

pytestmark = pytest.mark.skipif(not is_built(), reason="the native engine isn't built")


def is_native(model, name="ner"):
    return isinstance(model.predictor(name).backend, NativeBackend)


def test_predicting_and_embedding_import_no_torch(joint):
    script = (
        "import sys, toolkit; model = toolkit.load(sys.argv[1]); model.embed(['a']); toolkit.load('en').embed(['a']);"
        "[model.predict(['Ana left.'], task) for task in ('ner', 'sentiment', 'translation', 'summarization')];"
        "model.predict([{'question': 'Who?', 'context': 'Ana left.'}], 'qa');"
        "print(sorted({'torch', 'onnxruntime'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", script, joint], env=environment(), capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


def test_the_stored_scores_are_those_of_the_engine(tagger):
    model = toolkit.load(tagger)
    assert is_native(model)
    assert model.test(sample("ner")) == pytest.approx(json.loads((tagger / "metrics.json").read_text())["ner"])


@pytest.mark.parametrize("options", [{"runtime": "torch"}, {"device": "cpu"}])
def test_torch_can_be_asked_for(tagger, options):
    on_torch = toolkit.load(tagger, **options)
    assert not is_native(on_torch)
    assert on_torch.test(sample("ner"))["f1"] == pytest.approx(toolkit.load(tagger).test(sample("ner"))["f1"], abs=3)


def test_a_machine_without_the_engine_uses_torch(tagger, monkeypatch):
    monkeypatch.setattr(loading, "is_built", lambda: False)
    expected = toolkit.load(tagger, runtime="torch").predict(["Ana left Oslo"])
    assert without_scores(toolkit.load(tagger).predict(["Ana left Oslo"])) == without_scores(expected)
    with pytest.raises(toolkit.UserError, match="C compiler"):
        toolkit.load(tagger, runtime="native")


def test_a_model_that_the_engine_gets_wrong_is_kept_on_torch(tmp_path, monkeypatch, capsys):
    real = network.engine_model
    monkeypatch.setattr(
        network, "engine_model", lambda weights, *rest: real({k: -w for k, w in weights.items()}, *rest)
    )
    fit_tiny("ner", tmp_path)
    assert "runs on torch" in capsys.readouterr().err
    assert not is_native(toolkit.load(tmp_path))


def test_a_cell_that_the_engine_lacks_runs_on_torch(tmp_path, cli):
    assert not is_native(fit_tiny("ner", tmp_path, backbone={"cell": "lstm"}))
    assert cli("predict", tmp_path, "Ana").status == 0
    refused = cli("predict", tmp_path, "Ana", "--runtime", "native")
    assert (refused.status, "lstm" in refused.err) == (2, True)
