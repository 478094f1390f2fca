import subprocess
import sys
import threading

import numpy as np
import pytest
from helpers import environment, sample, untrained, without_scores
from onnx import TensorProto, helper, load_from_string, numpy_helper

import toolkit
from toolkit.backends.onnx_runner import OnnxRunner
from toolkit.export import export as exporting
from toolkit.export.export import export
from toolkit.export.quantization import quantize_graph
from toolkit.registry import TASKS
from toolkit.training.options import with_config


@pytest.fixture(scope="module")
def exported(joint, tmp_path_factory):
    export(joint, out := tmp_path_factory.mktemp("exported") / "m")
    return out


@pytest.mark.parametrize("task", TASKS)
def test_same_records_as_torch(joint, exported, task):
    ours, theirs = (toolkit.load(own, device="cpu").predict(sample(task)[:12], task) for own in (exported, joint))
    assert without_scores(ours) == without_scores(theirs)


@pytest.mark.parametrize("task", ["ner", "qa", "translation"])
def test_batches_on_several_threads_keep_their_order(joint, exported, task, monkeypatch):
    monkeypatch.setattr("toolkit.config.process._limit", 2)
    for name in ("_tagging.decoding.PREDICTION", "qa.reading.PREDICTION", "_generation.pairs.SEARCH"):
        monkeypatch.setattr(f"toolkit.tasks.{name}_TOKENS", 20)
    ours, theirs = (toolkit.load(own, device="cpu").predict(sample(task)[:12], task) for own in (exported, joint))
    assert without_scores(ours) == without_scores(theirs)


def test_texts_are_embedded_as_in_torch(joint, exported):
    texts = ["Ana", "", *(record["text"] for record in sample("ner")[:5])]
    np.testing.assert_allclose(
        toolkit.load(exported).embed(texts), toolkit.load(joint, device="cpu").embed(texts), atol=1e-4
    )


def test_onnx_runtime_obeys_the_limit_on_threads(exported, monkeypatch):
    monkeypatch.setattr("toolkit.config.process._limit", 1)
    runner = toolkit.load(exported).predictor("ner").backend.runner
    assert [own._session.get_session_options().intra_op_num_threads for own in runner._sessions.values()] == [1]
    assert set(runner.map(lambda _: threading.current_thread(), range(50))) == {threading.current_thread()}


def test_needs_no_torch(exported):
    script = f"""
import sys
import threading
import tomllib
from toolkit.commands import main
assert main(["test", {str(exported)!r}, "--json"]) == 0
assert not sys.modules.keys() & {{"torch", "datasets", "pytorch_lightning"}}
"""
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("backbone", "decoder"),
    [
        *(
            tuple(with_config({"config": name})[group] for group in ("backbone", "decoder"))
            for name in ("translation-seq2seq", "translation-bahdanau")
        ),
        ({"cell": "lstm", "layers": 2}, {"cell": "lstm", "attention": "local"}),
        ({"bidirectional": False}, {"attention": "hard"}),
        ({"cell": "lstm", "bidirectional": False}, {"own_layer": True}),
    ],
)
def test_other_architectures(tmp_path, backbone, decoder):
    records, small = sample("translation")[:3], {"hidden": 8, "embedding": 8}
    network, _ = untrained(
        "translation", records, backbone | small, decoder=decoder | {"hidden": 8}, search={"beam": 2}
    )
    network.save(tmp_path / "m")
    export(tmp_path / "m", tmp_path / "e")
    assert without_scores(toolkit.load(tmp_path / "e").predict(records)) == without_scores(
        network.model().predict(records)
    )


@pytest.mark.parametrize("shortlist", [10, 31, 32])
def test_a_shortlist_of_any_length_exports(tmp_path, shortlist):
    records = sample("translation")[:3]
    network, _ = untrained("translation", records, search={"beam": 2})
    network.tasks["translation"].state.shortlist = np.packbits(np.arange(500) < shortlist).tobytes().hex()
    network.save(tmp_path / "m")
    export(tmp_path / "m", tmp_path / "e")
    ours, theirs = (without_scores(toolkit.load(tmp_path / name).predict(records)) for name in "em")
    assert ours == theirs


def test_int8_is_smaller_and_as_good(tagger, tmp_path, cli):
    sizes = []
    for name, flags in (("full", []), ("small", ["--int8"])):
        assert cli("export", tagger, "--out", tmp_path / name, *flags).status == 0
        sizes.append(sum(path.stat().st_size for path in (tmp_path / name).rglob("*")))
    assert sizes[1] < 0.6 * sizes[0]
    assert (
        toolkit.load(tmp_path / "small").test(sample("ner"))["f1"] >= toolkit.load(tagger).test(sample("ner"))["f1"] - 1
    )


def narrowed(operator, weights, **options):
    ports = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy")
    node = helper.make_node(operator, ["x", "w"], ["y"])
    graph = helper.make_graph([node], operator, *ports, [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    return quantize_graph(model.SerializeToString(), **options)


def test_products_in_whole_numbers_are_close_and_leave_rows_independent():
    random = np.random.default_rng(0)
    matrix, rows = random.normal(size=(64, 40)).astype(np.float32), random.normal(size=(5, 3, 64)).astype(np.float32)
    matrix[:, 0], rows[0], rows[1], rows[2] = 1, 1, 0, rows[2] * 1000  # the largest sums, no scale, and a loud row
    narrow = narrowed("MatMul", matrix, whole_products=True)
    assert "MatMul" not in {node.op_type for node in load_from_string(narrow).graph.node}
    runner = OnnxRunner({"step": narrow})
    for own, found in zip(rows, runner.run("step", {"x": rows})["y"], strict=True):
        assert np.linalg.norm(found - own @ matrix) <= 0.02 * np.linalg.norm(own @ matrix)
        assert np.array_equal(found, runner.run("step", {"x": own[None]})["y"][0])


def test_sixteen_bits_keep_a_convolutions_faint_channels():
    random, loudness = np.random.default_rng(0), np.geomspace(1, 1000, 16, dtype=np.float32)[:, None, None]
    kernels = random.normal(size=(16, 16, 3, 3)).astype(np.float32) / loudness
    image = random.normal(size=(1, 16, 3, 3)).astype(np.float32) * loudness
    narrow = narrowed("Conv", kernels, sixteen_bits=True)
    assert len(narrow) < 0.6 * kernels.nbytes
    found = OnnxRunner({"look": narrow}).run("look", {"x": image})["y"]
    np.testing.assert_allclose(found.ravel(), (kernels * image).sum((1, 2, 3)), atol=0.02)


def test_a_graph_that_disagrees_is_not_written(tagger, tmp_path, monkeypatch):
    real = exporting.trace

    def stale(network, *given):
        graph = real(network, *given)
        network.heads[0].from_word.bias.data += 0.5
        return graph

    monkeypatch.setattr(exporting, "trace", stale)
    with pytest.raises(toolkit.UserError, match="not written"):
        export(tagger, tmp_path / "e")
    assert not (tmp_path / "e").exists()
