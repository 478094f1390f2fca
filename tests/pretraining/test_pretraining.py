import json
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import torch
import transformers
from helpers import ROOT, TINY, as_flags, command, environment, same_weights, sample, shared_bytes, word_piece_rows
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import toolkit
from toolkit.config.groups import TrainingSettings
from toolkit.distillation.hub_encoders import HubEncoder, SentenceEncoder
from toolkit.distillation.hub_models import teacher_dtype
from toolkit.model.folder import BACKBONES, SHIPPED, ModelFolder
from toolkit.pretraining import teacher_pass
from toolkit.pretraining.corpus import PASSAGE_WORDS, Corpus
from toolkit.pretraining.module import PretrainingModule
from toolkit.pretraining.options import resolve
from toolkit.pretraining.projection import Projection
from toolkit.pretraining.word_table import build_word_table
from toolkit.text.words import Splitter, split_words
from toolkit.training.optim import parameter_groups
from toolkit.training.options import with_config

TEXTS = [record["text"] for record in sample("ner", "train")]
WINDOW = 24
SMALL = TINY | {"training": {"precision": "fp32", "learning_rate": 0.03}, "trainer": {"accelerator": "cpu"}}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    """A small BERT with random weights, in the Hub's layout."""
    folder = tmp_path_factory.mktemp("teacher")
    rows = word_piece_rows(TEXTS, 400)
    tokenizer = transformers.BertTokenizer(vocab=rows, do_lower_case=False, model_max_length=WINDOW)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(tokenizer), max_position_embeddings=WINDOW + 2, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    file = tmp_path_factory.mktemp("text") / "news.txt"
    file.write_text("\n".join(" ".join(TEXTS[first : first + 2]) for first in range(0, len(TEXTS), 2)), "utf-8")
    return file


@pytest.fixture(scope="module")
def pretrained(teacher, text, tmp_path_factory):
    out = tmp_path_factory.mktemp("pretrained") / "m"
    toolkit.pretrain(text, teacher=teacher, epochs=3, pretraining={"components": 8}, out=out, **SMALL)
    return out


def run_of(folder):
    return json.loads((folder / "config.json").read_text("utf-8"))["run"]


@given(st.lists(st.text("Ab c. 1!\u0301中", max_size=700), max_size=5))
def test_every_word_is_in_exactly_one_example(tmp_path_factory, paragraphs):
    paragraphs = [*paragraphs, "a", "b", "c", "Go on. " * 200]
    corpus = Corpus([paragraphs], Splitter(), 0, tmp_path_factory.mktemp("corpus") / "a.arrow")
    passages = [corpus.words_of(n, text).words for n, text in enumerate(corpus.texts(range(len(corpus))))]
    found = [word for passage, start, stop in corpus.examples for word in passages[passage][start:stop]]
    assert found == [word for paragraph in paragraphs for word in split_words(paragraph, Splitter()).words]
    assert max(map(len, passages)) <= PASSAGE_WORDS
    assert corpus.words == len(found)


def test_a_words_state_is_the_mean_of_its_tokens_in_the_whole_model(teacher):
    texts = ["Hi", "Ana left Zqxford, [SEP] today"]
    words = [split_words(own, Splitter()) for own in texts]
    ours = HubEncoder(teacher, [1, 2], torch.device("cpu"))
    ours._model.float()
    states = ours.states(ours.aligner.batches(texts, words))

    model = transformers.AutoModel.from_pretrained(teacher, dtype=teacher_dtype(torch.device("cpu"))).float()
    tokenizer = transformers.AutoTokenizer.from_pretrained(teacher, split_special_tokens=True)
    expected = []
    for own in words:
        inputs = tokenizer(own.words, is_split_into_words=True, return_tensors="pt")
        hidden = torch.cat(model(**inputs, output_hidden_states=True).hidden_states[1:3], -1)[0]
        expected += [hidden[slice(*inputs.word_to_tokens(word))].mean(0) for word in range(len(own.words))]
    torch.testing.assert_close(states, torch.stack(expected).detach(), atol=1e-4, rtol=1e-4)


def test_text_longer_than_the_window_is_read_whole(teacher):
    text = " ".join(TEXTS[:8]) + " \u200b " + "é" * 60
    words = split_words(text, Splitter())
    batches = HubEncoder(teacher, [1], torch.device("cpu")).aligner.batches([text], [words])
    assert sorted(torch.cat([batch.rows for batch in batches]).tolist()) == list(range(len(words.words)))
    for batch in batches:
        assert batch.ids.size(1) <= WINDOW
        assert batch.mask.flatten()[batch.first_token + batch.token_count - 1].all()


def test_the_projection_is_the_pca_of_the_standardized_states():
    states = torch.randn(500, 6, generator=torch.manual_seed(0)) @ torch.randn(6, 6) * torch.tensor([900.0, *[1] * 5])
    standardized = (states - states.mean(0)) / states.std(0)
    left, singular, _ = np.linalg.svd(standardized.numpy(), full_matrices=False)
    expected = left[:, :3] * singular[:3]
    assert Projection.fit(states, 3)(states).abs().numpy() == pytest.approx(abs(expected) / expected.std(), abs=0.02)


def test_the_backbone_learns_and_fit_starts_from_it(pretrained, tmp_path):
    assert run_of(pretrained)["explained_variance"] > 30
    assert not list(pretrained.glob("checkpoints/cache-*"))
    assert toolkit.Backbone.from_pretrained(pretrained).tokenizer.vector_width == 16
    toolkit.fit("ner", init=pretrained, trainer={"max_steps": 1}, out=tmp_path / "m")
    assert run_of(tmp_path / "m")["training"]["backbone_rate"] < 1


def test_a_frozen_pretrained_backbone_gets_a_head_with_its_own_layer(pretrained, tmp_path, cli):
    toolkit.fit("ner", init=pretrained, freeze=True, epochs=1, out=tmp_path / "m")
    before, after = (load_file(own / "model.safetensors") for own in (pretrained, tmp_path / "m"))
    assert all(torch.equal(weight, after[name]) for name, weight in before.items())
    assert any(".own_layer." in name for name in after)
    # `export` refuses a graph that disagrees with torch.
    assert cli("export", tmp_path / "m", "--out", tmp_path / "onnx").status == 0


@pytest.mark.parametrize(("optimizer", "expected"), [("muon", 2), ("muon-heads", 1), ("adamw", 0)])
def test_which_matrices_get_muon(optimizer, expected):
    network = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.Linear(32, 32))
    groups = parameter_groups(network, network[0], TrainingSettings(optimizer=optimizer), rates={})
    with_muon = [weight for group in groups if group["muon"] for weight in group["params"]]
    assert set(with_muon) == set([network[1].weight, network[0].weight][:expected])


def test_init_goes_on_with_the_same_projection(pretrained, teacher, tmp_path, file):
    folder = file("texts/a.txt", "\n".join(TEXTS[:40])).parent
    toolkit.pretrain(folder, teacher=teacher, init=pretrained, trainer={"max_steps": 1}, out=tmp_path / "more")
    toolkit.pretrain(folder, init=tmp_path / "more", trainer={"max_steps": 1}, out=tmp_path / "adapted")
    first, last = (load_file(own / "pretraining.safetensors") for own in (pretrained, tmp_path / "adapted"))
    assert torch.equal(first["axes"], last["axes"])
    assert run_of(tmp_path / "more")["explained_variance"] > 30
    assert "masked_accuracy" in run_of(tmp_path / "adapted")


def test_masked_words_alone_are_learned_from_a_hub_data_set(tmp_path, file, cli):
    rows = [json.dumps({"body": f"the {a} sat on the {a} mat"}) for a in ["cat", "dog", "owl"] * 200]
    source = f"hf:{file('set/train.jsonl', chr(10).join(rows)).parent}"
    flags = ["pretrain", "--text", source, "--epochs", 3, "--out", tmp_path / "m", *as_flags(SMALL)]
    refused = cli(*flags)
    assert (refused.status, "--columns text=NAME" in refused.err) == (2, True)
    assert cli(*flags, "--columns", "text=body").status == 0
    assert run_of(tmp_path / "m")["masked_accuracy"] > 60


@pytest.mark.parametrize("stage", ["teacher", "training"])
def test_a_killed_run_goes_on_where_it_was(teacher, text, tmp_path, monkeypatch, stage):
    monkeypatch.setattr(teacher_pass, "_CHUNK_WORDS", {"cpu": 500})
    monkeypatch.setattr(teacher_pass, "_PROJECTION_WORDS", 900)
    options = SMALL | {"teacher": teacher, "trainer": {"max_steps": 6}, "training": {"checkpoint_minutes": 0}}
    owner, name = (HubEncoder, "states") if stage == "teacher" else (PretrainingModule, "training_step")
    real = getattr(owner, name)
    calls = []

    def counted(self, batch):
        calls.append(batch)
        if len(calls) == dying_at:
            raise Killed
        return real(self, batch)

    monkeypatch.setattr(owner, name, counted)
    dying_at = 0
    toolkit.pretrain(text, out=tmp_path / "unbroken", **options)
    unbroken = len(calls)
    dying_at = unbroken + 4
    with pytest.raises(Killed):
        toolkit.pretrain(text, out=tmp_path / "m", **options)
    if stage == "teacher":
        with next(tmp_path.glob("m/checkpoints/cache-*/states*")).open("ab") as file:
            file.write(b"half a row")
    toolkit.pretrain(resume=True, out=tmp_path / "m")
    assert len(calls) == 2 * unbroken + 1
    assert same_weights(tmp_path / "m", tmp_path / "unbroken")


def test_minutes_bound_the_teacher_too(teacher, text, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(teacher_pass, "_CHUNK_WORDS", {"cpu": 500})
    toolkit.pretrain(text, teacher=teacher, minutes=1e-6, out=tmp_path / "m", **SMALL)
    assert 500 <= run_of(tmp_path / "m")["words"] < 600
    told = capsys.readouterr().err
    assert "GB in" in told
    assert "only that is trained on" in told


def test_a_sample_of_the_words_is_taught(teacher, text, tmp_path):
    toolkit.pretrain(text, teacher=teacher, epochs=1, pretraining={"words": 1000}, out=tmp_path / "m", **SMALL)
    assert 1000 <= run_of(tmp_path / "m")["words"] < 1100


@pytest.mark.parametrize("name", BACKBONES)
def test_a_shipped_backbone_is_whole_and_made_by_its_recipe(name):
    folder = ModelFolder(SHIPPED / name)
    assert all(folder.file(file).is_file() for file in folder.config["checksums"])
    config = resolve(with_config({"config": f"pretrain-{name}", "text": "a.txt", "out": "m"}))
    assert config.backbone.items() <= folder.config["backbone"].items()
    assert config.training.items() <= folder.config["run"]["training"].items()
    assert config.pretraining.items() <= folder.config["run"]["pretraining"].items()
    card = (folder.path / "README.md").read_text("utf-8")
    assert all(own in card for own in (config.source.teacher, config.source.sentence_teacher))


def test_a_row_of_the_word_table_is_the_teachers_state_of_that_word_alone(teacher):
    words = ["Oslo", "the", "Zqxford", "Monday", "left"]
    table = build_word_table([HubEncoder(teacher, [1, 2], torch.device("cpu"))], words, 16, None)
    rows = [row for row in table.tokenizer.get_vocab() if row.isalpha()]
    ours, pieces = table.lookup(rows)
    assert {*words} <= {*rows}
    assert set(pieces) == {1}

    model = transformers.AutoModel.from_pretrained(teacher)
    inputs = transformers.AutoTokenizer.from_pretrained(teacher)
    expected = []
    for row in rows:
        hidden = model(**inputs(row, return_tensors="pt"), output_hidden_states=True).hidden_states
        expected.append(torch.stack(hidden[1:3]).mean(0)[0, 1:-1].mean(0).detach().numpy())
    # At full width the table is those states under an affine map, in 4 bits.
    states = np.column_stack([expected, np.ones(len(rows))])
    fitted = states @ np.linalg.lstsq(states, ours.astype(float))[0]
    assert np.linalg.norm(fitted - ours) < 0.2 * np.linalg.norm(ours.astype(float))


def test_the_pooled_vector_learns_a_sentence_teachers(teacher, text, tmp_path):
    toolkit.pretrain(text, sentence_teacher=teacher, epochs=3, out=tmp_path / "m", **SMALL)
    theirs = SentenceEncoder(teacher, torch.device("cpu")).vectors(TEXTS[:50]).numpy()
    ours = toolkit.load(tmp_path / "m").embed(TEXTS[:50])
    assert ((ours[:, :16] * theirs).sum(1) / np.linalg.norm(ours, axis=1)).mean() > 0.9


def test_a_pretrained_folder_holds_no_rare_word_and_no_path(teacher, text, tmp_path, file):
    lines = [*(f"Ask Qwyzzle now {n}, Qwyzzle." for n in range(4)), *(f"Ask Vromblat now {n}." for n in range(5))]
    toolkit.pretrain([text, file("own.txt", "\n".join(lines))], teacher=teacher, epochs=1, out=tmp_path / "m", **SMALL)
    shared = shared_bytes(tmp_path / "m")
    assert b"Vromblat" in shared
    assert b"Qwyz" not in shared
    assert str(tmp_path.parent).encode() not in shared


def test_two_processes_share_one_pass(teacher, text, tmp_path):
    flags = ["--text", text, "--teacher", teacher, "--trainer.devices", 2, "--trainer.max_steps", 4, *as_flags(SMALL)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    words = command("pretrain", *flags, "--out", tmp_path / "m")
    done = subprocess.run(words, env=environment(**loopback), capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    assert (done.stderr.count("The teacher read"), run_of(tmp_path / "m")["steps"]) == (1, 4)


def test_mistakes_name_their_remedy(teacher, text, tmp_path, file, cli, monkeypatch):
    def refusal(*flags):
        done = cli("pretrain", "--out", tmp_path / "m", *flags)
        assert (done.status, (tmp_path / "m").exists()) == (2, False)
        return done.err

    assert "--text" in refusal()
    assert "too little" in refusal("--text", file("short.txt", "One line."))
    assert "plain text" in refusal("--text", file("a.jsonl", '{"text": "a"}'))
    assert "from 0 to 3" in refusal("--text", text, "--teacher", teacher, "--pretraining.layers", 4)
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    file("custom/own.py", "raise SystemExit('the code was run')")
    assert "own code" in refusal("--text", text, "--teacher", file("custom/config.json", json.dumps(config)).parent)
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert "[teachers]" in refusal("--text", text, "--teacher", teacher)


def test_shipping_keeps_a_backbones_states(pretrained, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import_module("ship_backbone").ship(ModelFolder(pretrained), tmp_path / "shipped")
    ours, original = (toolkit.Backbone.from_pretrained(name) for name in (tmp_path / "shipped", pretrained))
    states = [backbone(backbone.tokenize(TEXTS[:3])).states for backbone in (ours, original)]
    torch.testing.assert_close(*states, atol=0.02, rtol=0.02)
