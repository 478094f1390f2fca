from itertools import product

import numpy as np
import pytest
import torch

from toolkit.decoding.viterbi import forward_backward, stretch_probabilities, viterbi
from toolkit.nn import CRF
from toolkit.tasks._tagging.schemes import allowed_transitions, spans_from_ids, tag_ids

LENGTHS = np.array([3, 1, 2])
MASK = torch.arange(3) < torch.from_numpy(LENGTHS)[:, None]


@pytest.fixture(params=range(3))
def lattice(request):
    torch.manual_seed(request.param)
    crf = CRF(torch.from_numpy(allowed_transitions(2)))
    crf.scores.data.normal_()
    return crf, (2 * torch.randn(3, 3, 9)).requires_grad_()


def every_path(emissions, transitions):
    paths = torch.tensor(list(product(range(9), repeat=len(emissions))))
    edged = torch.nn.functional.pad(paths, (1, 1), value=9)
    return paths, emissions[torch.arange(len(emissions)), paths].sum(1) + transitions[edged[:, :-1], edged[:, 1:]].sum(
        1
    )


def test_loss_and_gradients_equal_brute_force(lattice):
    crf, emissions = lattice
    tags = torch.tensor([[1, 3, 8], [4, 0, 0], [0, 4, 0]])
    expected = []
    for row, length in enumerate(LENGTHS):
        paths, scores = every_path(emissions[row, :length], crf.transitions())
        expected.append(-scores.log_softmax(0)[(paths == tags[row, :length]).all(1)][0])
    found, expected, slope = crf(emissions, tags, MASK), torch.stack(expected), torch.tensor([1.0, 2.0, 3.0])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, [emissions, crf.scores], slope) for loss in (found, expected))
    )


def test_best_path_and_confidence_equal_brute_force(lattice):
    crf, emissions = lattice
    arrays = (emissions.detach().numpy(), crf.transitions().detach().numpy(), LENGTHS)
    tags = viterbi(*arrays)
    rows, firsts, lasts, _ = spans_from_ids(tags)
    confidences = stretch_probabilities(forward_backward(*arrays), arrays[1], tags, rows, firsts, lasts)
    assert len(rows)
    for row, first, last, confidence in zip(rows, firsts, lasts, confidences, strict=True):
        paths, scores = every_path(emissions[row, : LENGTHS[row]].detach(), crf.transitions().detach())
        assert tags[row, : LENGTHS[row]].tolist() == paths[scores.argmax()].tolist()
        agreeing = (paths[:, first : last + 1] == torch.from_numpy(tags[row, first : last + 1])).all(1)
        assert confidence == pytest.approx(float(scores.softmax(0)[agreeing].sum()), abs=1e-5)


def test_a_text_has_the_same_path_alone_as_in_a_batch():
    random = np.random.default_rng(0)
    lengths, emissions = random.integers(1, 30, 200), random.normal(size=(200, 30, 13)).astype(np.float32)
    transitions = np.where(allowed_transitions(3), random.normal(size=(14, 14)), -np.inf).astype(np.float32)
    for tags, own, length in zip(viterbi(emissions, transitions, lengths), emissions, lengths, strict=True):
        assert viterbi(own[None, :length], transitions, length[None]).tolist() == [tags[:length].tolist()]


@pytest.mark.parametrize("scale", [1, 1000])
def test_no_emissions_can_force_an_illegal_sequence(scale):
    random = np.random.default_rng(0)
    lengths, emissions = random.integers(1, 30, 200), scale * random.normal(size=(200, 30, 13)).astype(np.float32)
    transitions = np.where(allowed_transitions(3), 0, -np.inf).astype(np.float32)
    tags = viterbi(emissions, transitions, lengths)
    for row, length in zip(tags, lengths, strict=True):
        _, firsts, lasts, labels = spans_from_ids(row[None])
        assert tag_ids(list(zip(firsts, lasts + 1, labels, strict=True)), length) == row[:length].tolist()
    assert np.isfinite(forward_backward(emissions, transitions, lengths).log_partition).all()
