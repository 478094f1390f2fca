"""Joint training, transfer, and several processes."""

import json
import socket
import subprocess
import sys
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import TINY, as_flags, environment, in_process, sample, sample_file, tiny, untrained, write_jsonl

import toolkit
from toolkit.config.groups import TrainingSettings
from toolkit.registry import TASKS
from toolkit.training.assembly import _shared_defaults
from toolkit.training.callbacks.gradients import GradientBalancing, balancing_factor
from toolkit.training.mixture import turns
from toolkit.training.optimizer import parameter_groups


def test_tasks_take_turns_by_their_shares():
    taken = list(islice(turns(np.array([0.6, 0.3, 0.1])), 100))
    assert Counter(task for task, _ in taken) == {0: 60, 1: 30, 2: 10}
    assert [turn for task, turn in taken if task == 2] == list(range(10))


@pytest.mark.parametrize("task", TASKS)
def test_every_tasks_loss_moves_the_same_backbone(joint, task):
    network = toolkit.load(joint).network
    own, tokenizer = network.tasks[task], network.backbone.tokenizer
    examples = [
        e for record in sample(task)[:3] for e, _ in own.examples(record, tokenizer, toolkit.data.rows.Report())
    ]
    batch = {key: torch.from_numpy(v) for key, v in own.collate(examples, tokenizer, np.random.default_rng(0)).items()}
    network.head(task).loss(network.backbone, batch).backward()
    assert all(weight.grad.any() for weight in network.backbone.layers.parameters())


def test_every_task_is_validated_and_scored(joint):
    assert json.loads((joint / "metrics.json").read_text()).keys() == TASKS.keys()
    assert json.loads((joint / "config.json").read_text())["run"]["history"][-1]["scores"].keys() == TASKS.keys()


def test_only_a_shared_backbone_gives_text_generators_their_own_layer(joint, tmp_path):
    network = toolkit.load(joint).network
    with_layer = {name for name in TASKS if getattr(network.head(name), "own_layer", None) is not None}
    assert with_layer == {"translation", "summarization"}
    alone = toolkit.fit("translation", **TINY, trainer={"max_steps": 1}, skip_test=True, out=tmp_path)
    assert alone.network.head("translation").own_layer is None


def test_an_own_layer_reads_states_and_embeddings_and_is_added_to_the_states(joint):
    network = toolkit.load(joint).network
    backbone = network.backbone
    head = network.head("translation")
    batch = backbone.tokenize(["A dog runs on the beach.", "Two men"])
    shared = backbone(batch).states
    both = torch.cat([shared, backbone.embed(batch)], -1)
    read = head.read(backbone, {"ids": batch.ids, "vectors": batch.vectors, "mask": batch.mask}).states
    torch.testing.assert_close(read[1:, :2], shared[1:, :2] + head.own_layer(both[1:, :2], batch.mask[1:, :2]))
    assert not read[1, 2:].any()


def test_the_shared_backbone_suits_every_task():
    wishes = [{"backbone": {"vocabulary": 4000, "layers": 1, "dropout": 0.25}}, {"backbone": {"embedding": 256}}]
    assert _shared_defaults(wishes[:1])["backbone"] == wishes[0]["backbone"]
    assert _shared_defaults(wishes * 2)["backbone"] == {
        "vocabulary": 12000,
        "layers": 2,
        "dropout": 0.2,
        "embedding": 256,
    }


@pytest.mark.parametrize("unit", [0.01, 1, 300])
def test_a_tasks_pull_ignores_its_units_and_fades_as_it_is_learned(unit):
    running = {}
    assert 5 * unit * balancing_factor(running, 8 * unit, 5 * unit) == pytest.approx(1)
    factors = [balancing_factor(running, unit, 2 * unit) for _ in range(400)]
    assert 2 * unit * factors[-1] == pytest.approx(0.5)


@pytest.mark.parametrize(("ratio", "share"), [(1, 1), (6, 1), (40, 4)])
def test_heads_pull_alike_over_a_run_unless_one_has_over_ten_times_the_steps(ratio, share):
    weight = torch.nn.Parameter(torch.zeros(1))
    optimizer = torch.optim.SGD([weight])
    trainer = SimpleNamespace(strategy=SimpleNamespace(reduce=lambda loss: loss))
    balancing = GradientBalancing(usual_norm=0.5)
    pulls = {"rare": 0.0, "common": 0.0}
    for head in ["rare", *["common"] * ratio] * 200:
        weight.grad = torch.tensor([{"rare": 0.1, "common": 30.0}[head]])
        module = SimpleNamespace(diverged=False, latest_loss=(head, torch.tensor(1.0)))
        balancing.on_before_optimizer_step(trainer, module, optimizer)
        pulls[head] += float(weight.grad)
    assert pulls == pytest.approx({"rare": 100, "common": 100 * share}, rel=0.03)


def test_shared_weights_learn_at_the_root_of_the_heads_number(joint):
    network = toolkit.load(joint).network
    groups = parameter_groups(network, network.backbone, TrainingSettings(learning_rate=1), {}, heads=6)
    group_of = {weight: group for group in groups for weight in group["params"]}
    shared, own = (
        group_of[w] for w in (network.backbone.embedding.pieces.weight, network.head("translation").bridge.weight)
    )
    assert (own["lr"], own["weight_decay"], own["betas"]) == (1, 0.05, (0.9, 0.98))
    # Six steps of the shared weights decay them, and forget their gradients, as much as one step of a head's.
    assert (6 * shared["lr"] * shared["weight_decay"], shared["betas"][1] ** 6) == pytest.approx((0.05, 0.98))
    assert shared["lr"] == pytest.approx(6**-0.5)


def test_one_task_under_two_names(tmp_path):
    heads = {"ner": {}, "targets": {"task": "ner", "train": sample_file("sentiment", "train"), "weight": 2}}
    model = toolkit.fit(tasks=heads, epochs=1, out=tmp_path / "m", **TINY)
    assert [task.state.labels for task in model.tasks.values()] == [["LOC", "ORG", "PER"], ["NEG", "NEU", "POS"]]


def test_another_tasks_test_answers_are_not_trained_on(tmp_path, capsys):
    leaked = [{"source": record["target"].upper(), "target": "x"} for record in sample("summarization")[:3]]
    train, val = write_jsonl(tmp_path / "a.jsonl", sample("translation") + leaked), sample_file("translation", "val")
    heads = {"summarization": {}, "translation": {"train": train, "val": val}}
    toolkit.fit(tasks=heads, trainer={"max_steps": 2}, search={"beam": 1}, out=tmp_path / "m", **tiny("translation"))
    assert "3 records of translation: skipped" in capsys.readouterr().err


def test_init_makes_room_for_new_labels(tagger, tmp_path):
    records = [*sample("ner"), {"text": "Aspirin", "spans": [{"start": 0, "end": 7, "label": "DRUG"}]}]
    train, still = write_jsonl(tmp_path / "a.jsonl", records), {"learning_rate": 1e-12}
    new = toolkit.fit("ner", init=tagger, train=train, val=train, epochs=1, training=still, out=tmp_path / "m")
    assert new.tasks["ner"].state.labels == ["LOC", "ORG", "PER", "DRUG"]
    old, head = toolkit.load(tagger).network.heads[0], new.network.heads[0]
    torch.testing.assert_close(head.from_word.weight[:13], old.from_word.weight)
    torch.testing.assert_close(head.crf.transitions()[-1, :13], old.crf.transitions()[-1, :13])


def test_freeze_adds_a_head_and_leaves_the_old_one_as_it_was(tagger, tmp_path):
    toolkit.fit("translation", init=tagger, freeze=True, epochs=1, decoder={"hidden": 16}, out=tmp_path / "m")
    model = toolkit.load(tmp_path / "m")
    assert list(model.tasks) == ["ner", "translation"]
    assert model.predict(sample("ner"), "ner") == toolkit.load(tagger).predict(sample("ner"))


def test_init_refuses_conflicts_and_warns_of_another_script(tagger, tmp_path, cli):
    refused = cli("fit", "--task", "ner", "--init", tagger, "--backbone.hidden", 99, "--out", tmp_path / "a")
    assert (refused.status, "--backbone.hidden" in refused.err) == (2, True)
    records = [{"text": f"Москва очень большой город {n}", "spans": [[0, 6, "LOC"]]} for n in range(20)]
    train = write_jsonl(tmp_path / "a.jsonl", records)
    done = cli("fit", "--init", tagger, "--train", train, "--epochs", 1, "--out", tmp_path / "b")
    assert "times as many pieces" in done.err


def test_heads_of_another_size_are_not_inherited():
    small, large = (
        untrained("translation", sample("translation")[:2], decoder={"hidden": n})[0].heads[0] for n in (8, 16)
    )
    with pytest.raises(ValueError, match="another size"):
        large.inherit(small)


def validation_counts_each_record_once(folder):
    model, history = toolkit.load(folder), json.loads((folder / "config.json").read_text())["run"]["history"]
    scores = {name: model.test(sample(name, "val"), name)["f1"] for name in model.tasks}
    assert max(scores.values()) > 0
    return scores in [pytest.approx({name: own["f1"] for name, own in entry["scores"].items()}) for entry in history]


FAST = [*as_flags(TINY), "--training.learning-rate", 0.02, "--trainer.accelerator", "cpu"]
ONE_THREAD = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}


def test_two_processes_train_jointly_for_minutes(tmp_path):
    flags = ["--task", "ner,sentiment", "--minutes", 0.06, "--trainer.devices", 2, *FAST]
    done = in_process("fit", *flags, cwd=tmp_path, env=ONE_THREAD, timeout=240)
    assert done.returncode == 0, done.stderr.decode()
    assert done.stdout.count(b"ner, test") == 1
    (folder,) = (tmp_path / "runs").iterdir()
    assert validation_counts_each_record_once(folder)


def test_two_torchrun_nodes_train_one_task(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nnodes", 2, "--master-addr", "127.0.0.1"]
    launch += ["--master-port", port]
    fit = ["-m", "toolkit", "fit", "--task", "ner", "--epochs", 4, "--trainer.num_nodes", 2, *FAST]
    fit += ["--out", tmp_path / "m"]
    nodes = [
        subprocess.Popen(list(map(str, [*launch, "--node-rank", n, *fit])), env=environment(**ONE_THREAD))
        for n in (0, 1)
    ]
    try:
        assert [node.wait(240) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.terminate()
    assert validation_counts_each_record_once(tmp_path / "m")


@pytest.mark.parametrize("task", ["translation", "summarization"])
def test_a_hook_on_the_backbone_sees_a_generators_source(task):
    network, batch = untrained(task, sample(task)[:2])
    seen = []
    network.backbone.register_forward_hook(lambda module, inputs, encoded: seen.append(encoded.mask.tolist()))
    network.head(task).loss(network.backbone, batch)
    assert seen == [batch["mask"].tolist()]
