import subprocess
import sys

import pytest
from helpers import environment, sample, untrained, without_scores

import toolkit
from toolkit.exporting import export as exporting
from toolkit.exporting.export import export
from toolkit.job import with_config
from toolkit.registry import TASKS


@pytest.fixture(scope="module")
def exported(joint, tmp_path_factory):
    export(joint, out := tmp_path_factory.mktemp("exported") / "m")
    return out


@pytest.mark.parametrize("task", TASKS)
def test_same_records_as_torch(joint, exported, task):
    ours, theirs = (toolkit.load(folder).predict(sample(task)[:12], task) for folder in (exported, joint))
    assert without_scores(ours) == without_scores(theirs)


@pytest.mark.parametrize("task", ["ner", "qa", "translation"])
def test_batches_on_several_threads_keep_their_order(joint, exported, task, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    for name in ("tagging.task.PREDICTION", "tasks.qa.reading.PREDICTION", "generation.pairs.SEARCH"):
        monkeypatch.setattr(f"toolkit.{name}_TOKENS", 20)
    ours, theirs = (toolkit.load(folder).predict(sample(task)[:12], task) for folder in (exported, joint))
    assert without_scores(ours) == without_scores(theirs)


def test_needs_no_torch(exported):
    script = f"""
import sys
from toolkit.commands import main
assert main(["test", {str(exported)!r}, "--json"]) == 0
assert not sys.modules.keys() & {{"torch", "datasets", "pytorch_lightning"}}
"""
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "torch" not in (exported / "requirements.txt").read_text()


@pytest.mark.parametrize(
    ("backbone", "decoder"),
    [
        *(
            tuple(with_config({"config": name})[group] for group in ("backbone", "decoder"))
            for name in ("translation-seq2seq", "translation-bahdanau")
        ),
        ({"cell": "lstm", "layers": 2}, {"cell": "lstm", "attention": "local"}),
        ({"bidirectional": False}, {"attention": "hard"}),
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


def test_int8_is_smaller_and_as_good(tagger, tmp_path, cli):
    sizes = []
    for name, flags in (("full", []), ("small", ["--int8"])):
        assert cli("export", tagger, "--out", tmp_path / name, *flags).status == 0
        sizes.append(sum(path.stat().st_size for path in (tmp_path / name).rglob("*")))
    assert sizes[1] < 0.6 * sizes[0]
    assert (
        toolkit.load(tmp_path / "small").test(sample("ner"))["f1"] >= toolkit.load(tagger).test(sample("ner"))["f1"] - 1
    )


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
