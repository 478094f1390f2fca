import errno
import json
import shutil
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import (
    TINY,
    as_flags,
    command,
    environment,
    fit_tiny,
    in_process,
    same_weights,
    sample,
    sample_file,
    tiny,
    untrained,
    write_jsonl,
)

import toolkit
from toolkit.model import folder
from toolkit.model.network import Network
from toolkit.training import fit
from toolkit.training.module import TrainingModule

OFTEN = {"epochs": 2, "training": {"checkpoint_minutes": 0, "validate_every": 7}}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    fit_tiny("ner,sentiment", out := tmp_path_factory.mktemp("unbroken") / "m", **OFTEN)
    return out


@pytest.mark.parametrize("step", [0, 14, 40])
def test_a_resumed_run_ends_with_the_same_weights(unbroken, tmp_path, monkeypatch, step):
    real = TrainingModule.training_step

    def dying(module, batch):
        if module.global_step == step:
            raise Killed
        return real(module, batch)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(TrainingModule, "training_step", dying)
        fit_tiny("ner,sentiment", tmp_path / "m", **OFTEN)
    toolkit.fit(resume=True, out=tmp_path / "m")
    assert same_weights(tmp_path / "m", unbroken)


def signal_at(monkeypatch, step, number):
    real = TrainingModule.training_step

    def signalling(module, batch):
        if module.global_step == step:
            signal.raise_signal(number)
        return real(module, batch)

    monkeypatch.setattr(TrainingModule, "training_step", signalling)


@pytest.mark.parametrize(("step", "accumulated"), [(3, 2), (6, 1)], ids=["between validations", "before one"])
def test_sigterm_saves_a_model_and_the_run_goes_on_exactly(tmp_path, monkeypatch, cli, step, accumulated):
    options = {"training": {"validate_every": 7}, "trainer": {"max_steps": 12, "accumulate_grad_batches": accumulated}}
    with monkeypatch.context() as patch:
        signal_at(patch, step, signal.SIGTERM)
        done = cli("fit", "--task", "ner", "--out", tmp_path / "m", *as_flags(tiny(**options)))
    assert (done.status, "--resume" in done.err) == (143, True)
    assert toolkit.load(tmp_path / "m").predict(["Oslo"])[0]["text"] == "Oslo"
    toolkit.fit(resume=True, out=tmp_path / "m")
    fit_tiny("ner", tmp_path / "unbroken", epochs=None, **options)
    assert same_weights(tmp_path / "m", tmp_path / "unbroken")
    assert [entry["step"] for entry in json.loads((tmp_path / "m/config.json").read_text())["run"]["history"]] == [
        7,
        12,
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_a_killed_process_is_resumed(unbroken, tmp_path):
    flags = ["--task", "ner,sentiment", *as_flags(tiny(**OFTEN)), "--out", tmp_path / "m"]
    with subprocess.Popen(command("fit", *flags), stderr=subprocess.PIPE, text=True, env=environment()) as process:
        next(line for line in process.stderr if line.startswith("epoch"))
        process.kill()
    toolkit.fit(resume=True, out=tmp_path / "m")
    assert same_weights(tmp_path / "m", unbroken)
    assert {path.suffix for path in (tmp_path / "m/checkpoints").iterdir()} == {".ckpt", ".json"}


def test_ctrl_c_never_replaces_a_finished_model(tagger, tmp_path, monkeypatch):
    out = shutil.copytree(tagger, tmp_path / "m")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        signal_at(patch, 2, signal.SIGINT)
        fit_tiny("sentiment", out, overwrite=True, trainer={"max_steps": 5})
    assert same_weights(out, tagger)
    assert list(toolkit.fit(resume=True, out=out).tasks) == list(toolkit.load(out).tasks) == ["sentiment"]


def test_a_stop_during_the_final_scoring_leaves_the_trained_model(tmp_path, monkeypatch):
    def dying(*_):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(fit, "evaluate", dying)
        fit_tiny("ner", tmp_path / "m", trainer={"max_steps": 3})
    unscored = shutil.copytree(tmp_path / "m", tmp_path / "unscored")
    toolkit.fit(resume=True, out=tmp_path / "m")
    assert same_weights(tmp_path / "m", unscored)
    assert "f1" in json.loads((tmp_path / "m/metrics.json").read_text())["ner"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cuts_the_final_scoring_short_and_the_folder_is_written_once(tmp_path, monkeypatch, number):
    written = []
    write = Network.write
    monkeypatch.setattr(Network, "write", lambda *given, **options: written.append(1) or write(*given, **options))
    monkeypatch.setattr(fit, "evaluate", lambda *_: signal.raise_signal(number))
    with pytest.raises(KeyboardInterrupt):
        fit_tiny("ner", tmp_path / "m", trainer={"max_steps": 3})
    assert (written, list(toolkit.load(tmp_path / "m").tasks)) == ([1], ["ner"])


def test_fit_touches_only_the_files_that_it_wrote(tmp_path, file):
    names = ["checkpoints/last-20240101.ckpt", "checkpoints/scratch/a.txt", "held-out/ner.test.jsonl", "logs/csv/a.txt"]
    own = [file(f"m/{name}", "mine") for name in names]
    options = {
        "train": sample_file("ner", "test"),
        "test_fraction": 0.2,
        "trainer": {"max_steps": 1},
        "overwrite": True,
    }
    for seed in (0, 1):
        fit_tiny("ner", tmp_path / "m", seed=seed, **options)
    assert len(list(tmp_path.glob("m/held-out/*"))) == len(list(tmp_path.glob("m/checkpoints/*.ckpt"))) == 2
    own.append(file("m/held-out/ner-2.test.jsonl", "mine"))  # ours once, and edited since
    fit_tiny("ner", tmp_path / "m", seed=2, **options)
    for name in ("run.json", "lock"):
        own.append(file(f"{name}/checkpoints/{name}", "mine"))
        with pytest.raises(toolkit.UserError, match="Move it"):
            fit_tiny("ner", tmp_path / name, **options)
    assert {path.read_text() for path in own} == {"mine"}


def test_resume_extends_and_refuses_changes_by_name(tmp_path):
    train, out = write_jsonl(tmp_path / "a.jsonl", sample("ner")), tmp_path / "m"
    fit_tiny("ner", out, train=train)
    toolkit.fit(resume=True, out=out, epochs=3)
    assert json.loads((out / "config.json").read_text())["run"]["epochs"] == 3
    with pytest.raises(toolkit.UserError, match=r"--backbone\.hidden"):
        toolkit.fit(resume=True, out=out, backbone={"hidden": 8})
    write_jsonl(train, sample("ner")[1:])
    with pytest.raises(toolkit.UserError, match="train data of ner"):
        toolkit.fit(resume=True, out=out)


def test_a_crash_at_any_point_of_writing_leaves_one_whole_model(tagger, tmp_path, monkeypatch):
    new, _ = untrained("sentiment", sample("sentiment"))
    expected = [toolkit.load(tagger, device="cpu").predict(["Ana left Oslo"]), new.model().predict(["Ana left Oslo"])]
    seen = []
    for point in count():
        out, calls = shutil.copytree(tagger, tmp_path / str(point)), count()

        def failing(real, calls=calls, point=point):
            def call(*given):
                if next(calls) == point:
                    raise OSError(errno.ENOSPC, "No space left on device")
                return real(*given)

            return call

        with monkeypatch.context() as patch:
            for owner, name in ((folder, "write_through"), (Path, "rename"), (Path, "replace")):
                patch.setattr(owner, name, failing(getattr(owner, name)))
            try:
                new.save(out, overwrite=True)
                break
            except OSError:
                pass
        seen.append(expected.index(toolkit.load(out, device="cpu").predict(["Ana left Oslo"])))
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}


def test_overwrite_is_asked_for_and_spares_the_users_files(tagger, tmp_path, file):
    out, notes = shutil.copytree(tagger, tmp_path / "m"), file("m/notes.txt", "mine")
    with pytest.raises(toolkit.UserError, match="--overwrite"):
        fit_tiny("ner", out)
    with pytest.raises(toolkit.UserError, match="no such file"):
        fit_tiny("ner", out, overwrite=True, train=tmp_path / "absent.conll")
    assert same_weights(out, tagger)
    fit_tiny("sentiment", out, overwrite=True)
    assert (list(toolkit.load(out).tasks), notes.read_text()) == (["sentiment"], "mine")
    with pytest.raises(toolkit.UserError, match=r"README\.md"):
        fit_tiny("ner", file("project/README.md", "mine").parent, overwrite=True)


def test_two_runs_cannot_share_a_folder(tmp_path):
    with FileLock(tmp_path / "m/checkpoints/lock"), pytest.raises(toolkit.UserError, match="Another run"):
        fit_tiny("ner", tmp_path / "m")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_file_is_named(tagger, tmp_path, name):
    path = shutil.copytree(tagger, tmp_path / "m") / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(toolkit.UserError, match=f"damaged.*{name}"):
        toolkit.load(path.parent)


@pytest.mark.parametrize("name", ["tokenizer.json", "model.safetensors"])
def test_a_change_of_one_byte_is_found(tagger, tmp_path, name):
    path = shutil.copytree(tagger, tmp_path / "m") / name
    content = path.read_bytes()
    path.write_bytes(content.replace(b"<pad>", b"<pid>") if name.endswith("json") else content[:-1] + b"\x01")
    with pytest.raises(toolkit.UserError, match=f"{name} has the wrong checksum"):
        toolkit.load(path.parent)


def test_a_newer_format_is_refused(file):
    with pytest.raises(toolkit.UserError, match=r"version 4.*Upgrade"):
        toolkit.load(file("m/config.json", '{"format_version": 4}').parent)


def test_one_device_ignores_a_clusters_ranks(tmp_path):
    variables = {"SLURM_PROCID": "1", "SLURM_NTASKS": "2", "RANK": "1", "LOCAL_RANK": "1"}
    flags = ["--task", "ner", "--trainer.max_steps", 1, "--out", tmp_path / "m", *as_flags(TINY)]
    done = in_process("fit", *flags, env=variables, text=True)
    assert done.returncode == 0, done.stderr
    assert toolkit.load(tmp_path / "m").test(sample_file("ner", "test")).keys() >= {"f1"}


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("ner", {"teacher": "teacher", "text": "raw.txt"}),
        ("qa", {"cloze": "raw.txt"}),
        ("translation", {"search": {"glossary": "glossary.csv"}}),
    ],
)
def test_a_run_with_relative_paths_resumes_from_another_folder(task, options, tagger, tmp_path, file, monkeypatch):
    shutil.copytree(tagger, tmp_path / "here/teacher")
    file("here/raw.txt", "\n\n".join(record["text"] for record in sample("ner", "train")[:60]))
    file("here/glossary.csv", "dog,Hund\n")
    monkeypatch.chdir(tmp_path / "here")
    labelled = {"train": sample_file(task, "val"), "epochs": None, "trainer": {"max_steps": 1}}
    fit_tiny(task, "../m", **labelled, **options)
    monkeypatch.chdir(tmp_path)
    toolkit.fit(resume=True, trainer={"max_steps": 2}, out="m")
    assert json.loads((tmp_path / "m/config.json").read_text("utf-8"))["run"]["steps"] == 2
