"""`--init auto`, and the backbones that it chooses from."""

import json

import numpy as np
import pytest
from helpers import sample

import toolkit
from toolkit.config.defaults import Workload
from toolkit.registry import task_class
from toolkit.training.module import TrainingModule
from toolkit.training.options import recipes, resolve, with_config

SENTENCES = {
    "en": "The committee met in the old town hall on Monday",
    "de": "Der Ausschuss traf sich am Montag im alten Rathaus",
    "ru": "Комитет собрался в понедельник в старой ратуше",
    "zh": "委员会星期一在旧市政厅开会",
    "chr": "ᎾᏍᎩ ᏧᎾᏓᎴᏅᏓ ᏴᏫ ᏚᎾᏠᏒᎢ",
}


def one_step(out, language="en", **options):
    records = [{"text": f"{SENTENCES[language]} {n}", "spans": [[0, 3, "X"]]} for n in range(12)]
    toolkit.fit("ner", train=records, trainer={"max_steps": 1}, out=out, **options)
    return json.loads((out / "config.json").read_text("utf-8"))["run"].get("init")


@pytest.mark.parametrize(("language", "expected"), [("en", "en"), ("de", "multi"), ("zh", "multi"), ("chr", None)])
def test_the_text_chooses_the_backbone(language, expected, tmp_path, monkeypatch, capsys):
    (tmp_path / "en").mkdir()  # a folder of the user's data
    monkeypatch.chdir(tmp_path)
    assert one_step(tmp_path / "m", language) == expected
    assert f"Starting from {f'the backbone {expected}' if expected else 'nothing'}: " in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "chooses"),
    [
        ({}, True),
        ({"init": "auto", "backbone": {"dropout": 0.1}, "tagger": {"recase": 0.1}}, True),
        ({"init": "none"}, False),
        ({"backbone": {"hidden": 8}}, False),
        ({"init": "auto", "embeddings": "glove.txt"}, False),
    ],
)
def test_what_shapes_the_backbone_starts_from_nothing(options, chooses):
    config = resolve(with_config({"task": "ner", **options}))
    assert (config.chooses_backbone, config.run.init) == (chooses, None)


def test_no_recipe_leaves_its_start_to_chance():
    assert not any(
        resolve(with_config({"config": name})).chooses_backbone for name in recipes() if "pretrain" not in name
    )


def test_a_resumed_run_keeps_its_backbone_and_its_checkpoint_opens(tmp_path, monkeypatch):
    toolkit.fit("ner", trainer={"max_steps": 1}, skip_test=True, out=tmp_path)
    monkeypatch.setattr("toolkit.training.starting._choice", lambda _: "multi")
    model = toolkit.fit(resume=True, trainer={"max_steps": 2}, out=tmp_path)
    english = toolkit.load("en").tokenizer
    assert model.tokenizer.bpe.get_vocab() == english.bpe.get_vocab()
    module = TrainingModule.load_from_checkpoint(next(tmp_path.glob("checkpoints/*.ckpt")))
    assert np.array_equal(module.network.backbone.tokenizer.vectors[0].table, english.vectors[0].table)


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("en", ["My card has not arrived.", "I am still waiting for the new credit card.", "My dog has not eaten."]),
        ("multi", ["Die Impfung schützt vor dem Virus.", "The vaccine protects against disease.", "Die Tür ist zu."]),
    ],
)
def test_sentence_vectors_are_of_meaning_and_the_same_on_the_engine(name, texts):
    texts = [*texts, *(record["text"] for record in sample("ner")[:20]), "a " * 700]
    ours, on_torch = (toolkit.load(name, runtime=runtime).embed(texts) for runtime in (None, "torch"))
    ours, on_torch = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in (ours, on_torch))
    assert (ours * on_torch).sum(1).min() > 0.99
    assert ours[0] @ ours[1] > ours[0] @ ours[2] + 0.1


def test_a_folder_of_a_backbones_name_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toolkit.Backbone.from_texts(["a"], hidden=3).save_pretrained("en")
    assert toolkit.Backbone.from_pretrained("en").width == 6


def test_a_tagger_learns_nothing_from_the_sentence_vector(tmp_path):
    one_step(tmp_path)
    head = toolkit.load(tmp_path).network.head("ner")
    assert head.from_word.weight.any()
    assert not head.from_sentence.weight.any()


def test_a_task_that_no_backbone_is_known_to_help_starts_from_nothing(tmp_path, capsys):
    model = toolkit.fit("ner,translation", trainer={"fast_dev_run": True}, out=tmp_path)
    assert not model.tokenizer.vectors
    assert "Starting from nothing: for translation" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("task", "helped"), [("qa", [300, 2000]), ("summarization", [300]), ("translation", [300]), ("captioning", [])]
)
def test_some_tasks_take_a_backbone_only_with_few_records(task, helped):
    starts = {size: task_class(task)().defaults(Workload(size, 20 * size)).get("init") for size in (300, 2000, 10_000)}
    assert [size for size, start in starts.items() if start == "auto"] == helped
