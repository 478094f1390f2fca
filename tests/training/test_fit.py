import csv
import json

import pytest
import torch
from helpers import TINY, as_flags, fit_tiny, same_weights, sample, sample_file, write_jsonl

import toolkit
from toolkit.tasks.ner.datamodule import NerDataModule
from toolkit.training import trainer
from toolkit.training.options import recipes, resolve, with_config


def run_of(folder):
    return json.loads((folder / "config.json").read_text())["run"]


def test_one_seed_gives_one_result(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        fit_tiny("sentiment", tmp_path / name, seed=seed)
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


def test_the_folder_holds_the_best_weights_its_scores_and_its_log(tagger, cli):
    names = {path.name for path in tagger.iterdir()}
    assert names == {
        "config.json",
        "tokenizer.json",
        "model.safetensors",
        "metrics.json",
        "README.md",
        "checkpoints",
        "logs",
        ".gitignore",
    }
    assert json.loads(cli("test", tagger, "--json").out) == json.loads((tagger / "metrics.json").read_text())
    with next(tagger.glob("logs/csv/*/metrics.csv")).open() as file:
        logged = [float(row["ner/val_f1"]) for row in csv.DictReader(file) if row["ner/val_f1"]]
    assert toolkit.load(tagger).test(sample("ner", "val"))["f1"] == pytest.approx(max(logged))


def test_without_val_a_part_is_held_out_with_duplicates_on_one_side(tmp_path, cli):
    train = write_jsonl(tmp_path / "a.jsonl", sample("ner") * 2)
    done = cli("fit", "--task", "ner", "--train", train, "--epochs", 1, "--out", tmp_path / "m", *as_flags(TINY))
    assert "validation" in done.out
    assert not (tmp_path / "m/held-out").exists()
    held = [record["text"] for record in NerDataModule(train=train).splits.parts["val"]]
    assert len(held) == 2 * len(set(held)) == 16


def test_minutes_end_the_run_with_its_schedule_finished(tmp_path):
    fit_tiny("ner", tmp_path / "m", epochs=None, minutes=0.02, training={"patience": 0, "tensorboard": True})
    assert run_of(tmp_path / "m")["seconds"] >= 1.2
    checkpoint = torch.load(next(tmp_path.glob("m/checkpoints/*.ckpt")))
    assert checkpoint["optimizer_states"][0]["param_groups"][0]["lr"] < 0.001
    assert list(tmp_path.glob("m/logs/tensorboard/*/events*"))


def test_early_stopping(tmp_path):
    fit_tiny("ner", tmp_path / "m", epochs=6, training={"learning_rate": 1e-12, "patience": 1, "validate_every": 10})
    assert run_of(tmp_path / "m")["epochs"] < 3


@pytest.mark.parametrize("has_it", [False, True])
def test_bfloat16_only_where_the_hardware_has_it(monkeypatch, tmp_path, capsys, has_it):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": has_it})
    assert trainer.has_bf16("cpu") == has_it
    fit_tiny("ner", tmp_path / "m", training={"precision": "auto"}, trainer={"max_steps": 2, "accelerator": "cpu"})
    assert f"on cpu in {'bf16' if has_it else 'fp32'}" in capsys.readouterr().err


def test_flags_outrank_the_config_and_displace_its_rivals(file):
    config = file("a.yaml", "task: ner\ndata: conll2003\nepochs: 3\nbackbone: {cell: lstm, hidden: 7}\n")
    config = resolve(with_config({"config": config, "backbone.hidden": "9", "minutes": 1, "train": "a.conll"}))
    assert config.backbone == {"cell": "lstm", "hidden": "9"}
    assert (config.run.epochs, config.run.minutes, config.heads["ner"].data.data) == (None, 1, None)


@pytest.mark.parametrize("name", [name for name in recipes() if not name.startswith("pretrain")])
def test_every_recipe_is_valid_and_set_in_epochs(name):
    config = resolve(with_config({"config": name}))
    assert list(config.heads) == [name.split("-")[0]]
    assert config.run.epochs
    assert config.run.minutes == (42 if name == "translation-tatoeba-deu" else None)  # it promises 45 minutes in all


def test_vectors_stay_in_the_model_and_out_of_checkpoints(tmp_path, file):
    vectors = file("glove.txt", "".join(f"word{n} {' '.join([str(n % 7)] * 50)}\n" for n in range(3000)))
    model = fit_tiny("ner", tmp_path / "m", embeddings=vectors)
    vectors.unlink()
    assert toolkit.load(tmp_path / "m").predict(["word7 left Oslo"]) == model.predict(["word7 left Oslo"])
    state = torch.load(next(tmp_path.glob("m/checkpoints/*.ckpt")))["state_dict"]
    assert all(len(weight) != 3001 for weight in state.values())


def test_a_nan_loss_stops_with_the_best_weights(tmp_path, monkeypatch, capsys):
    from toolkit.tasks._tagging.head import TaggerHead

    calls, loss = iter(range(1000)), TaggerHead.loss
    monkeypatch.setattr(TaggerHead, "loss", lambda *given: loss(*given) * (1 if next(calls) < 12 else float("nan")))
    fit_tiny("ner", tmp_path / "m", training={"validate_every": 5}, train=sample_file("ner", "train"))
    assert "NaN at step 13" in capsys.readouterr().err
    assert all(weight.isfinite().all() for weight in toolkit.load(tmp_path / "m").network.parameters())


def test_trainer_flags_reach_lightning(tmp_path, cli):
    flags = ["fit", "--task", "ner", *as_flags(TINY), "--out", tmp_path / "m"]
    tried = cli(*flags, "--trainer.fast_dev_run", "true")
    assert (tried.status, "no model is written" in tried.err, (tmp_path / "m").exists()) == (0, True, False)
    done = cli(*flags, "--epochs", 1, "--trainer.accumulate_grad_batches", 100, "--trainer.gradient_clip_val", 0.001)
    assert (done.status, run_of(tmp_path / "m")["steps"]) == (0, 1)
    state = torch.load(next(tmp_path.glob("m/checkpoints/*.ckpt")))["optimizer_states"][0]["state"]
    assert all(own["exp_avg"].norm() < 0.0001 for own in state.values() if "exp_avg" in own)
    assert "no better than its trivial baseline" in done.err
    assert "only 1 step" in done.err


def test_a_term_list_is_kept_in_a_file_of_the_folder(tmp_path):
    model = fit_tiny("ner", tmp_path / "m", terms={"St. Kilda-West": "LOC"}, trainer={"max_steps": 1})
    assert "St. Kilda-West" in (tmp_path / "m/terms-0.tsv").read_text()
    assert "Kilda" not in (tmp_path / "m/config.json").read_text()
    assert toolkit.load(tmp_path / "m").tasks["ner"].state == model.tasks["ner"].state
