import gzip

import numpy as np
import pytest
import tokenizers
from safetensors.numpy import save_file

from toolkit import UserError
from toolkit.data.embeddings import load_vectors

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
