from itertools import product

import pytest
import torch
from helpers import sample, untrained

from toolkit.nn.alignment import AdditiveAlignment, DotAlignment, HardAlignment, LocalAlignment, NoAlignment
from toolkit.nn.decoder import BahdanauDecoder, Maxout
from toolkit.nn.output import Shortlist, log_likelihoods
from toolkit.text.lexicon import PAD, START

ATTENTIONS = ["dot", "additive", "local", "hard", "none"]
MASK = torch.tensor([[True] * 7 + [False] * 2])


def attend(alignment, query, states):
    context, weights = alignment(query[None, None], alignment.remember(states[None], MASK))
    assert not weights[0, 0, 7:].any()
    return context[0, 0], weights[0, 0, :7]


@pytest.mark.parametrize("kind", ["dot", "additive", "local", "hard"])
def test_attention_follows_its_equation(kind):
    torch.manual_seed(0)
    s, states = torch.randn(5), torch.randn(9, 6)
    kinds = {"dot": DotAlignment, "additive": AdditiveAlignment, "hard": HardAlignment}
    a = (LocalAlignment(5, 6, 4, window=2) if kind == "local" else kinds[kind](5, 6, 4)).eval()
    h, wa, ua = states[:7], a.query.weight, a.key.weight
    if kind == "additive":
        alpha = torch.stack([a.v.weight[0] @ torch.tanh(wa @ s + ua @ hj) for hj in h]).softmax(0)
    else:
        e = torch.stack([(wa @ s) @ (ua @ hj) / 2 for hj in h])
        alpha = torch.eye(7)[e.argmax()] if kind == "hard" else e.softmax(0)
    if kind == "local":
        distance = torch.arange(7) - 6 * a.position(s).sigmoid()
        alpha = e.masked_fill(distance.abs() > 2, -torch.inf).softmax(0) * torch.exp(-(distance**2) / (2 * 1.0**2))
    torch.testing.assert_close(attend(a, s, states), (alpha @ h, alpha))


def test_hard_attention_samples_from_the_soft_weights_and_passes_gradients():
    torch.manual_seed(0)
    hard, queries = HardAlignment(5, 6, 4), 3 * torch.randn(1, 1, 5).expand(1, 5000, 5)
    memory = hard.remember(torch.randn(1, 9, 6), MASK)
    context, weights = hard(queries, memory)
    assert ((weights != 0).sum(2) == 1).all()
    soft = hard.scores(queries, memory)[0, 0].masked_fill(~MASK[0], -torch.inf).softmax(0)
    torch.testing.assert_close(weights[0].mean(0), soft, atol=0.03, rtol=0)
    assert torch.autograd.grad(context.sum(), hard.query.weight)[0].any()


def test_bahdanau_step_has_the_context_in_both_gates_and_the_candidate():
    decoder = BahdanauDecoder("gru-bahdanau", 3, 6, 5, AdditiveAlignment(5, 6, 4))
    y, s, states = torch.randn(3), torch.randn(5), torch.randn(9, 6)
    c, _ = attend(decoder.alignment, s, states)
    w, u, b, d = (weight.chunk(3) for weight in decoder.cell.weights)
    r, z = (torch.sigmoid(w[g][:, :3] @ y + u[g] @ s + w[g][:, 3:] @ c + b[g] + d[g]) for g in (0, 1))
    candidate = torch.tanh(w[2][:, :3] @ y + u[2] @ (r * s) + w[2][:, 3:] @ c + b[2] + d[2])
    _, state = decoder.step(y[None, None], s[None, None], decoder.alignment.remember(states[None], MASK))
    torch.testing.assert_close(state[0, 0], (1 - z) * s + z * candidate)


def test_no_attention_gives_every_step_the_same_vector():
    c, alignment = torch.randn(2, 1, 6), NoAlignment()
    assert torch.equal(alignment(torch.randn(2, 4, 5), alignment.remember(c, MASK))[0], c.expand(2, 4, 6))


def test_maxout_is_the_larger_of_two_maps():
    maxout, x = Maxout(5, 3), torch.randn(4, 5)
    torch.testing.assert_close(maxout(x), torch.maximum(*maxout.linear(x).chunk(2, 1)))


def test_fused_likelihoods_equal_log_softmax():
    parts = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((4, 3), (7, 3), (7,))]
    targets, slopes = torch.tensor([0, 6, 2, 2]), [torch.randn(4).double() for _ in range(2)]
    full = (parts[0] @ parts[1].T + parts[2]).log_softmax(1)
    found, expected = log_likelihoods(*parts, targets), (full[range(4), targets], full.mean(1))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(side, parts, slopes) for side in (found, expected)))


def test_a_short_list_is_trained_as_it_is_searched():
    parts = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((4, 3), (12, 3), (12,))]
    shortlist, targets = torch.isin(torch.arange(12), torch.tensor([0, 1, 5, 9, 11])), torch.tensor([9, 1, 11, 7])
    full = (parts[0] @ parts[1].T + parts[2]).masked_fill(~shortlist, -torch.inf).log_softmax(1)
    chosen, spread = Shortlist(shortlist).log_likelihoods(*parts, targets)
    found, expected = (chosen.exp(), spread), (full[range(4), targets].exp(), full[:, shortlist].mean(1))
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(sum(side).sum(), parts) for side in (found, expected)))


@pytest.mark.parametrize("seed", range(20))
def test_shortlist_gives_the_best_of_the_whole_mixture(seed):
    torch.manual_seed(seed)
    size = 30 + 20 * seed  # from fewer blocks than are asked for to many more
    shortlist = (torch.rand(size) < 0.5) | (torch.arange(size) < 4)
    hidden, table, bias = torch.randn(2, 3, 5), torch.randn(size, 5), torch.randn(size)
    source, copied = torch.randint(4, 30, (2, 12)), torch.rand(2, 3, 12) / 4
    written = (hidden @ table.T + bias).masked_fill(~shortlist, -torch.inf).softmax(2)
    mixture = written + copied @ torch.eye(size)[source]

    shortlist, count = Shortlist(shortlist), torch.tensor(6)
    probabilities = shortlist.probabilities(hidden, table, bias)
    torch.testing.assert_close(shortlist.best(probabilities, count), tuple(written.topk(6)))
    found = shortlist.best_with_copies(probabilities, count, copied, source, shortlist.twins(source))
    torch.testing.assert_close(found, tuple(mixture.topk(6)))


@pytest.mark.parametrize(
    ("kind", "attention", "cell"),
    [
        *product(["parallel", "bahdanau"], ATTENTIONS, ["gru"]),
        *product(["parallel", "bahdanau"], ["dot"], ["gru-bahdanau", "lstm", "rnn"]),
    ],
)
def test_step_by_step_equals_teacher_forcing(kind, attention, cell):
    decoder = {"kind": kind, "attention": attention, "cell": cell}
    network, batch = untrained("translation", sample("translation")[:3], decoder=decoder)
    head, backbone, targets = network.heads[0], network.backbone, batch["targets"]
    known, previous, stepped = head.encode(backbone, batch), torch.full((3, 1), START), []
    for pieces in targets.unbind(2):
        result = head.step(backbone, known | {"previous": previous, "count": torch.tensor(backbone.tokenizer.size)})
        torch.testing.assert_close(result["scores"][..., :-1].exp().sum(2), torch.ones(3, 1))
        stepped.append(result["scores"][..., :-1][result["pieces"] == pieces[..., None]])
        known["state"], previous = result["next_state"], pieces
    torch.testing.assert_close(torch.stack(stepped, 1)[targets[:, 0] != PAD], head.likelihoods(backbone, batch)[0])


@pytest.mark.parametrize(("kind", "attention"), [*product(["parallel"], ATTENTIONS), ("bahdanau", "additive")])
def test_learns_to_reverse(kind, attention):
    sources = [" ".join(letters) for size in (2, 3) for letters in product("abcde", repeat=size)]
    records = [{"source": text, "target": text[::-1]} for text in sources]
    decoder = {"kind": kind, "attention": attention, "copy": False, "hidden": 32, "dropout": 0, "heads": 1}
    trained = [record for index, record in enumerate(records) if index % 7]
    network, batch = untrained("translation", trained, {"dropout": 0, "word_features": False}, decoder=decoder)
    optimizer = torch.optim.Adam(network.train().parameters(), 0.02)
    for _ in range(100):
        optimizer.zero_grad()
        network.heads[0].loss(network.backbone, batch).backward()
        optimizer.step()
    unseen = records[::7]
    found = network.model().predict(unseen, beam=1)
    assert sum(ours["target"] == gold["target"] for ours, gold in zip(found, unseen, strict=True)) >= 0.8 * len(unseen)
