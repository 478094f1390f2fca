import copy
import pickle
import unicodedata

import pytest
import torch

import toolkit
from toolkit.nn import Pooling, SelfAttention

TEXTS = ["Ana left Oslo, and Zoë stayed.", "Hi", "住在哈尔滨", ""]


def backbone(**settings):
    return toolkit.Backbone.from_texts(TEXTS, hidden=8, embedding=12, **settings).eval()


@pytest.mark.parametrize(
    "settings",
    [{"cell": c} for c in ("gru", "gru-bahdanau", "lstm", "rnn")] + [{"bidirectional": False, "attention": "none"}],
)
def test_same_output_alone_and_in_a_padded_batch(settings):
    model = backbone(**settings)
    together = model(model.tokenize(TEXTS))
    assert together.states.shape == (4, 8, model.width)
    assert together.word_mask.sum(1).tolist() == [8, 1, 5, 0]
    for row, text in enumerate(TEXTS):
        alone = model(model.tokenize([text]))
        torch.testing.assert_close(alone.words[0], together.words[row, : alone.mask.size(1)])
        torch.testing.assert_close(alone.pooled[0], together.pooled[row])


def test_spacing_and_normal_form_change_nothing():
    model = backbone()
    texts = ["Zoë's (Oslo),", "Zoë 's ( Oslo ) ,", unicodedata.normalize("NFD", "Zoë's (Oslo),")]
    states = model(model.tokenize(texts)).states
    torch.testing.assert_close(states[1:], states[:1].expand(2, -1, -1))


def test_lists_of_words_keep_one_state_each():
    batch = backbone().tokenize([["New York", "isn't", "big"]])
    assert batch.offsets == [[(0, 8), (9, 14), (15, 18)]]
    assert batch.to("cpu").mask.tolist() == [[True] * 3]


def test_attention_and_pooling_follow_their_equations():
    states, mask = torch.randn(1, 5, 6), torch.tensor([[True] * 3 + [False] * 2])
    real, layer, pooling = states[0, :3], SelfAttention(6), Pooling(6)
    q, k, v = (part.chunk(2, 1) for part in layer.project(real).chunk(3, 1))
    mixed = torch.cat([(q[h] @ k[h].T / 32**0.5).softmax(1) @ v[h] for h in range(2)], 1)
    for layer.FUSED_LENGTH in (0, 100):
        torch.testing.assert_close(layer(states, mask)[0, :3], real + layer.output(mixed))
    torch.testing.assert_close(pooling(states, mask)[0], (real @ pooling.score.weight[0]).softmax(0) @ real)


def test_survives_saving_copying_and_pickling(tmp_path, file):
    model = backbone(embeddings=file("glove.txt", "ana 1 2 3\noslo 3 1 0\n"))
    model.save_pretrained(tmp_path / "saved")
    expected = model(model.tokenize(TEXTS)).states
    for other in (
        toolkit.Backbone.from_pretrained(tmp_path / "saved"),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
    ):
        assert torch.equal(other(other.tokenize(TEXTS)).states, expected)
