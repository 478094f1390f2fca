"""The engine's results against torch's, on random weights and shapes, and on a trained model."""

import json
import random
import shutil
import string
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
import torch
from helpers import environment, sample, untrained, without_scores
from tokenizers import normalizers, pre_tokenizers, trainers

import toolkit
from toolkit.backends.native_runner import native_backend_type, weights_of_head
from toolkit.backends.torch_runner import TorchRunner
from toolkit.decoding.viterbi import forward_backward, stretch_probabilities, viterbi
from toolkit.export.export import export
from toolkit.model import loading
from toolkit.model.engine import engine_weights
from toolkit.model.network import Network
from toolkit.native.weights import MOST_SUM, quantize_matrix, quantize_rows
from toolkit.tasks._tagging.schemes import of_level, spans_from_ids
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vectors import Vectors

pytestmark = pytest.mark.usefixtures("engine")

TEXT = "Ana Lund left OSLO on Monday, and the U.S. didn't pay $1,250.50 for McKay's e-mail of 1996 (really)!"
BACKBONES = [
    {"hidden": 5, "embedding": 7, "layers": 1, "word_features": False},
    {"hidden": 48, "embedding": 70, "layers": 3},
    {"hidden": 33, "embedding": 32, "layers": 2, "bidirectional": False, "attention": "none"},
]


def random_vectors(kind):
    # The library's WordPiece and Unigram trainers break ties anew in each process, so their pieces are listed here.
    pieces = [*dict.fromkeys(TEXT.replace(" ", "")), "Oslo", "oslo", "An", "an", "nd", "on", "the", "ay", "ll", "19"]
    if kind == "glove":
        words = {word: row for row, word in enumerate(dict.fromkeys(["", *TEXT.lower().split(), "Ana", "é"]))}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token=""))
    elif kind == "roberta":
        tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(vocab_size=310, initial_alphabet=alphabet, show_progress=False)
        tokenizer.train_from_iterator([TEXT, "Oslo Oslo"], trainer)
    elif kind == "unigram":
        tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(piece, -1.0) for piece in ["?", *pieces]], 0))
    else:
        listed = ["[UNK]", *pieces, *(f"##{piece}" for piece in pieces)]
        rows = {piece: row for row, piece in enumerate(listed)}
        tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(rows, unk_token="[UNK]"))
        tokenizer.add_special_tokens(["[UNK]"])
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=kind == "uncased")
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    table, scale = quantize_rows(np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 20)))
    return Vectors(tokenizer, table, kind == "glove", scale)


def random_network(name, backbone, vectors=(), state=None, **settings):
    """Its weights are larger than new ones, and none is zero, so that every part of the network counts."""
    network, _ = untrained(name, sample(name)[:20], backbone, **settings)
    vars(network.tasks[name].state).update(state or {})
    tokenizer = Tokenizer(
        network.backbone.tokenizer.bpe, [random_vectors(kind) for kind in vectors], network.backbone.settings
    )
    network = Network(toolkit.Backbone(tokenizer, network.backbone.settings), network.tasks).eval()
    with torch.no_grad():
        for weight in network.parameters():
            weight += torch.randn_like(weight) * (0.3 if weight.dim() == 1 else 0.6 * weight.size(1) ** -0.5)
    return network


def runners(network, name, without=()):
    task, backbone = network.tasks[name], network.backbone
    weights = weights_of_head(engine_weights(network.arrays(), network.tasks, backbone.tokenizer, [name]), 0)
    weights = {key: array for key, array in weights.items() if not key.startswith(without)}
    native = native_backend_type(task)(task, backbone.tokenizer, weights, None)
    return native, TorchRunner(backbone, network.head(name))


def assert_close(network, name, tolerance=0.05):
    native, reference = runners(network, name)
    comparisons = list(native.compare(reference, sample(name)[:20]))
    assert comparisons
    for result, ours, theirs in comparisons:
        assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs - theirs.mean()), result


@pytest.mark.parametrize("shape", [(3, 1), (5, 31), (40, 300)])
def test_quantized_rows_are_close_and_their_sums_fit_in_16_bits(shape):
    weights = np.random.default_rng(0).normal(size=shape)
    weights[0] = 1
    weights[1] = 0
    whole, scale = quantize_matrix(weights)
    assert (np.abs(whole * scale - weights) <= scale * 0.501).all()
    for start in range(0, shape[1], 32):
        for side in (0, 1):
            columns = [column for column in range(start, min(start + 32, shape[1])) if column // 2 % 2 == side]
            assert np.abs(whole[:, columns].astype(int)).sum(1).max() <= MOST_SUM


@pytest.mark.parametrize("backbone", BACKBONES)
def test_emissions(backbone):
    assert_close(random_network("ner", backbone, ("uncased", "roberta")), "ner")


@pytest.mark.parametrize("backbone", BACKBONES)
def test_emissions_of_a_head_with_its_own_layer(backbone):
    assert_close(random_network("ner", backbone, tagger={"own_layer": True}), "ner")


@pytest.mark.parametrize(
    ("backbone", "decoder", "vectors"),
    [
        (BACKBONES[0], {"hidden": 9, "heads": 1, "copy": False, "share_embeddings": False}, ()),
        (BACKBONES[1], {"hidden": 40}, ("cased",)),
        (BACKBONES[2], {"hidden": 33, "heads": 3}, ()),
        *[(backbone, {"hidden": 9, "heads": 1, "own_layer": True}, ()) for backbone in BACKBONES],
    ],
)
def test_the_decoders_steps(backbone, decoder, vectors):
    shortlist = np.packbits((np.arange(500) < 4) | (np.arange(500) % 3 == 0)).tobytes().hex()
    assert_close(
        random_network("translation", backbone, vectors, {"shortlist": shortlist}, decoder=decoder), "translation", 0.1
    )


@pytest.mark.parametrize(("backbone", "vectors"), [(BACKBONES[0], ()), (BACKBONES[1], ("uncased", "roberta"))])
def test_the_readers_scores(backbone, vectors):
    assert_close(random_network("qa", backbone, vectors, reader={"hidden": 21, "likeness": True}), "qa", 0.1)


def test_nested_levels_and_terms():
    network = random_network("ner", BACKBONES[1], state={"levels": 3, "term_labels": ["LOC", "PER"]})
    assert_close(network, "ner")
    native, _ = runners(network, "ner")
    rows = [native.tokenizer.split_words(record["text"]).words for record in sample("ner")[:10]]
    terms = [np.arange(len(row)) % 9 for row in rows]
    decoded = native.tag(rows, terms)
    outputs = native.encode_words(rows, terms)
    for level in range(3):
        scores = (outputs[of_level(name, level)] for name in ("emissions", "transitions"))
        expected = spans_from_ids(viterbi(*scores, np.array([len(row) for row in rows])))
        assert len(expected[0])
        assert np.array_equal([column[decoded.levels == level] for column in decoded[:4]], expected)


def test_spans_and_their_probabilities_are_those_of_the_emissions():
    network = random_network("ner", BACKBONES[1])
    native, _ = runners(network, "ner")
    transitions = network.heads[0].crf.transitions().detach().numpy()
    rows = [native.tokenizer.split_words(record["text"]).words for record in sample("ner")[:30]] + [["Ana"]]
    found = native.tag_words(rows)
    assert sum(first < last for spans in found for first, last, *_ in spans) > 2
    for row, spans in zip(rows, found, strict=True):
        lattice = (native.encode_words([row])["emissions"], transitions, np.array([len(row)]))
        tags = viterbi(*lattice)
        *places, labels = spans_from_ids(tags)
        probabilities = stretch_probabilities(forward_backward(*lattice), transitions, tags, *places)
        assert [span[:3] for span in spans] == list(zip(*places[1:], labels, strict=True))
        np.testing.assert_allclose([span[4] for span in spans], probabilities, atol=1e-4)


@pytest.mark.parametrize("kind", ["cased", "uncased", "roberta", "glove", "unigram"])
def test_words_are_looked_up_as_in_python(kind):
    network = random_network("ner", {"hidden": 16, "embedding": 64}, (kind, "glove"))
    own, _ = runners(network, "ner")
    asking, _ = runners(network, "ner", without="lexicon.")
    assert ("lexicon.pieces.scheme" in own.weights) == (kind != "unigram")
    draw = random.Random(0)
    parts = [*own.tokenizer.split_words(TEXT).words, *string.printable.strip(), "OSLO", "ANA", "aaa", "[UNK]", "##"]
    rows = [["".join(draw.choices(parts, k=draw.choice([1, 1, 2, 3, 12])))] for _ in range(600)]
    ours, theirs = (runner.encode_words(rows)["emissions"] for runner in (own, asking))
    # Python rounds a word's vector to 16 bits, which now and then tips an 8-bit input and moves a score by up to 0.1.
    # Two different words lie 0.6 apart or more.
    differences = np.abs(ours - theirs).max((1, 2)) / theirs.std()
    assert differences.max() < 0.2
    assert np.median(differences) < 0.001


@pytest.fixture(scope="module")
def exported(engine, tagger, tmp_path_factory):
    export(tagger, out := tmp_path_factory.mktemp("tagger") / "model", int8=True)
    return out


def test_a_trained_tagger_finds_torchs_spans(tagger, exported):
    records = sample("ner")
    records.append({"text": "\n\n".join(record["text"] for record in records)})
    ours, theirs = (toolkit.load(folder).predict(records) for folder in (exported, tagger))
    spans = [
        {(n, s["start"], s["end"], s["label"]) for n, r in enumerate(side) for s in r["spans"]}
        for side in (ours, theirs)
    ]
    assert len(spans[0] ^ spans[1]) <= 0.03 * len(spans[1])


def test_without_the_engine_the_folder_predicts_and_says_that_it_is_slower(exported, cli, monkeypatch):
    native = cli("predict", exported, "Ana Lund left Oslo on Monday.")
    monkeypatch.setattr(loading, "is_built", lambda: False)
    fallback = cli("predict", exported, "Ana Lund left Oslo on Monday.")
    assert without_scores(json.loads(fallback.out)) == without_scores(json.loads(native.out))
    assert (native.err, fallback.err.count("\n"), "slower" in fallback.err) == ("", 1, True)


def test_the_engine_needs_neither_torch_nor_onnx_runtime(exported):
    script = f"""
import sys, toolkit
assert toolkit.load({str(exported)!r}).predict("Ana Lund left Oslo on Monday.")[0]["spans"]
assert not sys.modules.keys() & {{"torch", "onnxruntime"}}
"""
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_export_says_what_runs_each_head(tmp_path, cli):
    for cell, runtime in (("gru", "the native engine."), ("lstm", "ONNX Runtime, since the native engine has no lstm")):
        untrained("ner", sample("ner"), {"cell": cell})[0].save(tmp_path / cell)
        assert f"ner runs on {runtime}" in cli("export", tmp_path / cell, "--out", tmp_path / f"{cell}-8", "--int8").err
        assert cli("predict", tmp_path / f"{cell}-8", "Ana").status == 0


def test_an_engine_that_disagrees_is_not_exported(tagger, tmp_path, monkeypatch, capsys):
    def turned_round(weights):
        whole, scale = quantize_matrix(weights)
        return -whole, scale

    monkeypatch.setattr("toolkit.native.weights.quantize_matrix", turned_round)
    with pytest.raises(toolkit.UserError, match="disagrees with torch"):
        export(tagger, tmp_path / "e", int8=True)
    assert "on the native engine, its emissions differ" in capsys.readouterr().err
    assert not (tmp_path / "e").exists()


@pytest.mark.parametrize("damage", ["cut short", "other labels"])
def test_a_damaged_folder_is_a_users_error(exported, tmp_path, cli, damage):
    folder = shutil.copytree(exported, tmp_path / "model")
    if damage == "cut short":
        (folder / "int8.safetensors").write_bytes((exported / "int8.safetensors").read_bytes()[:-9])
    else:
        config = json.loads((folder / "config.json").read_text("utf-8"))
        config["heads"]["ner"]["state"]["labels"].pop()
        (folder / "config.json").write_text(json.dumps(config), "utf-8")
    result = cli("predict", folder, "Ana")
    assert (result.status, "is damaged" in result.err) == (2, True)
