"""What users stored with a release, or wrote against it, which every later version must open and reproduce."""

import json
import shutil
import zlib
from importlib import import_module

import numpy as np
import pytest
from helpers import ROOT, read_jsonl, without_scores, write_jsonl
from pytorch_lightning import Trainer

import toolkit
from toolkit.io import vector_files
from toolkit.model.migrate import upgraded_config, upgraded_run
from toolkit.tasks.ner.datamodule import NerDataModule
from toolkit.training.module import TrainingModule
from toolkit.training.options import resolve, with_config

FIXTURES = ROOT / "tests/fixtures"
EXPORTS_2 = [FIXTURES / f"exports-2/ner-{kind}.jsonl" for kind in ("fp32", "int8")]


def approximately(value, tolerance=2e-3):
    if isinstance(value, dict):
        return {key: approximately(own, tolerance) for key, own in value.items()}
    if isinstance(value, list):
        return [approximately(own, tolerance) for own in value]
    return pytest.approx(value, abs=tolerance) if isinstance(value, float) else value


@pytest.mark.parametrize("task", sorted(file.stem for file in FIXTURES.glob("format-1/*.jsonl")))
def test_format_1_predicts_as_it_did(task, monkeypatch):
    monkeypatch.chdir(ROOT / "tests/fixtures/format-1")
    stored = read_jsonl((ROOT / f"tests/fixtures/format-1/{task}.jsonl").read_text("utf-8"))
    assert len(stored) > 1
    assert toolkit.load(task).predict(without_scores(stored)) == approximately(stored)


def test_training_on_from_format_1_keeps_every_piece_on_the_shortlist(tmp_path):
    few = write_jsonl(tmp_path / "few.jsonl", [{"source": "a dog", "target": "ein Hund"}] * 3)
    old = ROOT / "tests/fixtures/format-1/translation"
    model = toolkit.fit("translation", init=old, train=few, val=few, epochs=1, out=tmp_path / "m")
    assert model.tasks["translation"].shortlist(model.tokenizer).all()


@pytest.mark.parametrize("stored", sorted(FIXTURES.glob("exports-1/*.jsonl")) + EXPORTS_2, ids=lambda path: path.stem)
def test_an_earlier_export_predicts_as_it_did(stored):
    records = read_jsonl(stored.read_text("utf-8"))
    assert toolkit.load(stored.with_suffix("")).predict(without_scores(records)) == approximately(records, 0.01)


def test_both_kinds_of_earlier_export_embed_alike():
    exact, narrow = (toolkit.load(stored.with_suffix("")).embed(["Ana left Oslo"]) for stored in EXPORTS_2)
    assert np.linalg.norm(exact - narrow) < 0.03 * np.linalg.norm(exact)


@pytest.fixture
def from_old_english(tmp_path):
    """A tagger from the `en` of format 2. To be small, it has coarse weights, and only the rows that its texts need."""
    shutil.unpack_archive(FIXTURES / "format-2/ner-en.zip", tmp_path / "ner-en")
    return tmp_path / "ner-en"


def test_a_model_from_the_earlier_english_backbone_predicts_as_it_did(from_old_english):
    stored = read_jsonl((FIXTURES / "format-2/ner-en.jsonl").read_text("utf-8"))
    model = toolkit.load(from_old_english)
    assert model.predict(without_scores(stored)) == approximately(stored)
    assert model.tokenizer.split_words("ﬁrst").words == ["ﬁrst"]


def as_format_2(out, **options):
    file = out / "checkpoints/run.json"
    record = json.loads(file.read_text("utf-8"))
    file.write_text(json.dumps({"format_version": 2, "id": record["id"], "options": options}), "utf-8")


def test_a_stopped_run_without_init_goes_on_from_nothing(tmp_path):
    options = {"task": "ner", "trainer": {"max_steps": 1}, "skip_test": True}
    toolkit.fit(**options, backbone={"fold": False, "piece_count": 2}, out=tmp_path)
    as_format_2(tmp_path, **options)
    assert not toolkit.fit(resume=True, trainer={"max_steps": 2}, out=tmp_path).tokenizer.vectors


def test_a_stopped_run_goes_on_with_the_english_backbone_that_it_began_with(from_old_english, tmp_path, monkeypatch):
    options = {"task": "ner", "trainer": {"max_steps": 1}, "skip_test": True}
    began = toolkit.Backbone.from_pretrained(from_old_english)
    began.save_pretrained(tmp_path / "en")
    config = json.loads((tmp_path / "en/config.json").read_text("utf-8"))
    (tmp_path / "en/config.json").write_text(json.dumps(config | {"pretraining": {}}), "utf-8")
    toolkit.fit(**options, init=tmp_path / "en", out=tmp_path / "m")
    as_format_2(tmp_path / "m", **options, init="en")

    # Stand-ins for the Hub's two tables, with their real tokenizers.
    tables = iter(began.tokenizer.vectors)

    def hub_table(_):
        source = next(tables)
        return source.tokenizer, np.zeros((len(source.table), 768), np.float32)

    monkeypatch.setattr(vector_files, "embedding_table", hub_table)
    for steps in (2, 3):
        model = toolkit.fit(resume=True, trainer={"max_steps": steps}, out=tmp_path / "m")
        assert model.tokenizer.bpe.get_vocab() == began.tokenizer.bpe.get_vocab()
        assert json.loads((tmp_path / "m/config.json").read_text("utf-8"))["run"]["steps"] == steps


def test_an_earlier_models_word_list_and_glossary_keep_their_meaning():
    head = {
        "task": "translation",
        "settings": {"search": {"glossary": [["de", "en"], ["Hund", "dog"]]}},
        "state": {"familiar": "oslo", "languages": ["en", "de"]},
    }
    upgraded = upgraded_config({"format_version": 2, "backbone": {}, "heads": {"own": head}})["heads"]["own"]
    assert upgraded["settings"]["search"]["glossary"] == [["dog", "Hund"]]
    assert upgraded["state"]["familiar_hashes"] == f"{zlib.crc32(b'oslo'):08x}"


@pytest.mark.parametrize("version", [1, 2])
def test_a_stopped_run_ends_as_it_would_have(tmp_path, version):
    expected = json.loads((FIXTURES / f"run-{version}/finished.json").read_text("utf-8"))
    out = shutil.copytree(FIXTURES / f"run-{version}/stopped", tmp_path / "m")
    toolkit.fit(resume=True, out=out)
    model = toolkit.load(out, runtime="torch")
    run = json.loads((out / "config.json").read_text("utf-8"))["run"]
    assert run["steps"] == expected["steps"]
    history = [{"step": entry["step"], "scores": entry["scores"]} for entry in run["history"]]
    assert history == approximately(expected["history"], 1.5)
    for name, records in expected["predictions"].items():
        assert without_scores(model.predict(without_scores(records), name)) == without_scores(records)


def test_a_joint_run_of_format_1_goes_on_without_own_layers(tmp_path):
    small = {
        "hidden": 8,
        "embedding": 8,
        "layers": 1,
        "vocabulary": 300,
        "splitter": 1,
        "fold": False,
        "piece_count": 2,
    }
    options = {"backbone": small, "decoder": {"own_layer": False}, "skip_test": True}
    toolkit.fit("ner,translation", **options, trainer={"max_steps": 2}, out=tmp_path)
    file = tmp_path / "checkpoints/run.json"
    record = json.loads(file.read_text("utf-8"))
    del record["format_version"], record["options"]["decoder"]
    for name in ("splitter", "fold", "piece_count"):
        del record["options"]["backbone"][name]
    file.write_text(json.dumps(record), "utf-8")

    for steps in (3, 4):  # the first resume writes the record again, in today's format
        model = toolkit.fit(resume=True, trainer={"max_steps": steps}, out=tmp_path)
        assert json.loads((tmp_path / "config.json").read_text("utf-8"))["run"]["steps"] == steps
        assert model.network.head("translation").own_layer is None


@pytest.mark.parametrize("value", [True, False])
def test_a_config_with_own_layers_keeps_its_meaning(file, value):
    stored = file("a.yaml", f"tasks: {{ner: {{}}, de: {{task: translation}}}}\ntraining: {{own_layers: {value}}}")
    heads = resolve(with_config({"config": stored})).heads
    assert heads["de"].settings == ({} if value else {"decoder": {"own_layer": False}})


def test_a_checkpoint_of_format_2_loads_alone():
    (file,) = (FIXTURES / "run-2/stopped/checkpoints").glob("*.ckpt")
    assert TrainingModule.load_from_checkpoint(file).network.tasks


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


@pytest.mark.parametrize(
    ("options", "cnn"),
    [
        ({"data": "photos"}, {"grid": None, "name": "resnet18"}),
        ({"data": "photos", "init": "en"}, {"grid": None, "name": "resnet18"}),
        ({"data": "photos", "cnn": {"name": "resnet50"}}, {"grid": None, "name": "resnet50"}),
        ({"data": "photos", "init": str(FIXTURES / "format-1" / "captioning")}, None),
        ({}, {"grid": None}),
    ],
)
def test_a_stopped_captioner_keeps_the_cnn_that_it_began_with(options, cnn):
    record = {"format_version": 2, "options": {"task": "captioning"} | options}
    assert upgraded_run(record)["options"].get("cnn") == cnn
