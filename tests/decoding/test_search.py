from itertools import product

import numpy as np
import pytest
from helpers import sample, untrained
from hypothesis import given
from hypothesis import strategies as st

from toolkit.decoding.beam import beam_search
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.utf8 import BROKEN, Utf8Constraint
from toolkit.tasks.qa.reading import best_spans
from toolkit.text.lexicon import END, START

PIECES = [b"", b"", b"", b"", b" a", b" b", b" c"]


class Chain:
    """A language model of the last two pieces, with a table for each input."""

    def __init__(self, seed, inputs=3):
        scores = 2 * np.random.default_rng(seed).normal(size=(inputs, 7, 7, 7))
        scores[..., [0, 1, 3]] = -np.inf
        self.table = scores - np.logaddexp.reduce(scores, -1, keepdims=True)
        self.encoded = {"input": np.arange(inputs), "state": np.full((inputs, 1), START)}
        self.rows = []

    def run(self, method, inputs):
        self.rows.append(len(inputs["input"]))
        scores = self.table[inputs["input"][:, None], inputs["state"], inputs["previous"]]
        pieces = np.argsort(-scores, -1)[..., : inputs["count"]]
        chosen = np.concatenate([np.take_along_axis(scores, pieces, -1), scores[..., END, None]], -1)
        return {"pieces": pieces, "scores": chosen, "next_state": inputs["previous"]}

    def array(self, value):
        return value

    def score(self, index, pieces):
        path = [START, START, *pieces, END]
        return sum(self.table[index, *path[step : step + 3]] for step in range(len(path) - 2))

    def search(self, limit, **settings):
        return beam_search(
            self, self.encoded, np.full(len(self.table), limit), Utf8Constraint(PIECES), SearchSettings(**settings)
        )


@pytest.mark.parametrize("seed", range(5))
def test_beam_1_is_greedy_and_finished_rows_leave(seed):
    chain = Chain(seed, 20)
    for index, (best,) in enumerate(chain.search(8, beam=1, min_length=0)):
        path = [START, START]
        while len(path) < 10 and (piece := chain.table[index, *path[-2:]].argmax()) != END:
            path.append(piece)
        assert best.pieces == path[2:]
    assert chain.rows[-1] < chain.rows[0]


@pytest.mark.parametrize(("seed", "penalty", "ngram"), list(product(range(3), [0, 1], [0, 1, 2])))
def test_a_wide_beam_equals_brute_force(seed, penalty, ngram):
    def allowed(pieces):
        grams = [pieces[i : i + ngram] for i in range(len(pieces) - ngram + 1)]
        return not ngram or len(set(grams)) == len(grams)

    chain = Chain(seed)
    outputs = [pieces for size in range(1, 5) for pieces in product([4, 5, 6], repeat=size) if allowed(pieces)]
    for index, found in enumerate(chain.search(4, beam=200, length_penalty=penalty, no_repeat_ngram=ngram)):
        ranked = sorted(((chain.score(index, p) / (len(p) + 1) ** penalty, list(p)) for p in outputs), reverse=True)
        assert [one.score(SearchSettings(length_penalty=penalty)) for one in found[:10]] == pytest.approx(
            [score for score, _ in ranked[:10]]
        )
        assert found[0].pieces == ranked[0][1]


def pruned_by_hand(chain, index, beam, margin, limit):
    live, finished = [(0.0, [START, START])], []
    while live and len(finished) < beam:
        pieces = [END] if len(live[0][1]) - 2 == limit else [END, 4, 5, 6]
        moves = sorted(
            (
                (total + chain.table[index, *path[-2:], piece], [*path, piece])
                for total, path in live
                for piece in pieces
            ),
            reverse=True,
        )
        moves = [move for move in moves if move[0] >= max([moves[0], *finished])[0] - margin]
        finished += [move for move in moves[:beam] if move[1][-1] == END]
        live = [move for move in moves if move[1][-1] != END][:beam]
    return [path[2:-1] for _, path in sorted(finished, key=lambda move: -move[0] / (len(move[1]) - 2))]


@pytest.mark.parametrize(("seed", "margin"), list(product(range(4), [0.5, 2, 100])))
def test_pruning_equals_the_rule_spelled_out(seed, margin):
    chain = Chain(seed, 12)
    for index, found in enumerate(chain.search(7, beam=4, min_length=0, prune=margin)):
        assert [one.pieces for one in found] == pruned_by_hand(chain, index, 4, margin, 7)


def test_pruning_leaves_alternatives_alone():
    assert Chain(0).search(6, n_best=3, prune=0.01) == Chain(0).search(6, n_best=3)


def test_lengths_are_in_words_and_text_is_never_broken():
    records = [{"source": "Öl für Käse, 日本語", "target": "Öl für Käse"}, *sample("translation")[:5]]
    model = untrained("translation", records)[0].model()
    for found in model.predict(
        [r["source"] for r in records[1:]], min_length=3, max_length=4, no_repeat_ngram=1, n_best=3
    ):
        texts = [found["target"], *(other["target"] for other in found["alternatives"])]
        assert len(set(texts)) == len(texts) > 1
        for text in texts:
            assert len(text.split()) <= 4
            assert "\ufffd" not in text


@given(
    st.binary(max_size=5).filter(lambda data: all(byte >= 0x20 and byte != 0x7F for byte in data))
    | st.text(st.characters(min_codepoint=128, codec="utf-8"), max_size=3).map(str.encode)
)
def test_the_utf8_automaton_agrees_with_python(data):
    spelling, state = Utf8Constraint([b""] * 4 + [bytes([byte]) for byte in range(256)]), 0
    for byte in data:
        state = spelling.after[state, 4 + byte]
    assert (state == 0) == (data.decode("utf-8", "ignore").encode() == data)
    assert spelling.after[0, END] == BROKEN


def test_best_spans_equal_brute_force():
    starts, ends = np.random.default_rng(0).normal(size=(2, 4, 9))
    firsts, lasts, _ = best_spans(starts, ends, 3, 5)
    for row in range(4):
        spans = [(a, b) for a in range(9) for b in range(a, min(a + 3, 9))]
        expected = sorted(spans, key=lambda span: -starts[row, span[0]] - ends[row, span[1]])[:5]
        assert list(zip(firsts[row], lasts[row], strict=True)) == expected
