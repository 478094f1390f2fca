import gzip

import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file

from toolkit import UserError
from toolkit.io.vector_files import load_vectors

GLOVE = "the 1 0\noslo 0 2\n. . . 3 3\nrare -1 1\nlast 5 -2\n"


@pytest.mark.parametrize("content", [GLOVE, "5 2\n" + GLOVE.replace("\n", " \r\n"), gzip.compress(GLOVE.encode())])
def test_text_formats(file, content):
    vectors = load_vectors(str(file("v.txt.gz" if isinstance(content, bytes) else "v.vec", content)), 10, set())
    table = np.array([[1, 0], [0, 2], [3, 3], [-1, 1], [5, -2]]) - np.array([1.6, 0.8])
    found, counts = vectors.lookup(["Oslo", "unknown", "the"])
    np.testing.assert_allclose(found, [table[1] / table.std(), [0, 0], table[0] / table.std()], atol=2e-3)
    assert counts == [1, 0, 1]


def test_the_limit_keeps_the_training_datas_words(file):
    vectors = load_vectors(str(file("v.txt", GLOVE)), 2, {"last"})
    assert vectors.lookup(["oslo", "rare", "last"])[1] == [1, 0, 1]


def test_a_broken_line_is_named(file):
    with pytest.raises(UserError, match=r"v\.txt, line 2"):
        load_vectors(str(file("v.txt", "a 1 2\nb 1 x\n")), 10, set())


def test_a_model_gives_the_mean_of_a_words_pieces(tmp_path):
    pieces = {"[UNK]": 0, "os": 1, "##lo": 2} | {f"w{n}": n for n in range(3, 400)}
    tokenizers.Tokenizer(tokenizers.models.WordPiece(pieces, unk_token="[UNK]")).save(str(tmp_path / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(400, 300)).astype(np.float32)
    save_file({"bert.embeddings.word_embeddings.weight": table}, tmp_path / "model.safetensors")
    vectors = load_vectors(str(tmp_path), 1, set())
    assert (vectors.table.shape, vectors.table.dtype) == ((400, 256), np.float16)
    np.testing.assert_allclose(vectors.lookup(["oslo"])[0][0], vectors.table[1:3].mean(0), atol=2e-3)
    words = ["OSLO", "oslo", "", *pieces]  # enough for several threads
    together, counts = vectors.lookup(words)
    for word, vector, count in zip(words, together, counts, strict=True):
        alone = vectors.lookup([word])
        assert (alone[0].tolist(), alone[1]) == ([vector.tolist()], [count])


def hub_folder(folder, tokenizer, tensors):
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file(tensors, folder / "model.safetensors")
    return str(folder)


def word_level(*words):
    return tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, words[0]))


TABLE = np.array([[0, 0], [3, 1], [-3, -1], [0, 0]], np.float32)


@pytest.mark.parametrize("name", ["gpt_neox.embed_in.weight", "embeddings", "embedding.weight"])
def test_the_table_is_found_under_its_other_names(tmp_path, name):
    tensors = {name: TABLE, "a.position_embedding.weight": np.ones((9, 2), np.float32)}
    vectors = load_vectors(hub_folder(tmp_path, word_level("?", "a", "b", "c"), tensors), 1, set())
    np.testing.assert_allclose(vectors.table, TABLE / TABLE.std(), atol=2e-3)


def test_an_added_token_past_the_table_is_unknown(tmp_path):
    tokenizer = word_level("?", "a", "b", "c")
    tokenizer.add_tokens(["new"])
    vectors = load_vectors(hub_folder(tmp_path, tokenizer, {"wte.weight": TABLE}), 1, set())
    assert vectors.lookup(["new"])[0].tolist() == [[0, 0]]


def test_a_byte_level_step_in_a_sequence_sees_one_space_before_a_word(tmp_path):
    tokenizer = word_level("?", "Ġmg", "2", "mg")
    steps = tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = steps.Sequence([steps.Digits(), steps.ByteLevel(add_prefix_space=False, use_regex=False)])
    vectors = load_vectors(hub_folder(tmp_path, tokenizer, {"wte.weight": TABLE}), 1, set())
    for word in ("mg", "mg2"):
        assert vectors.tokenizer.encode([word], is_pretokenized=True).ids == tokenizer.encode(f" {word}").ids
    assert vectors.lookup(["mg"])[0].tolist() == [vectors.table[1].tolist()]


def test_a_damaged_tokenizer_is_named(tmp_path, file):
    folder = hub_folder(tmp_path, word_level("?"), {"wte.weight": TABLE})
    file("tokenizer.json", '{"model": ')
    with pytest.raises(UserError, match=r"tokenizer\.json is damaged"):
        load_vectors(folder, 1, set())
