from itertools import product

import numpy as np
import pytest

from toolkit.config.groups import BackboneSettings
from toolkit.decoding.beam import beam_search
from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.phrases import Phrase, PhraseConstraint
from toolkit.decoding.utf8 import Utf8Constraint
from toolkit.tasks._generation.pairs import familiar_hashes, remaining_pieces
from toolkit.text.lexicon import END, JOIN, START
from toolkit.text.tokenizer import Tokenizer, units
from toolkit.text.vocabulary import count_words


class Bigrams:
    """A pointer-generator of the last piece. written: (S, V, V), and copied: (S, V, T), both probabilities."""

    def __init__(self, pieces, written, copied=None, source=None):
        self.utf8 = Utf8Constraint([b""] * 4 + [piece.encode() for piece in pieces])
        self.copied = np.zeros((*written.shape[:2], 1)) if copied is None else copied
        self.mixture = written if copied is None else written + copied @ np.eye(written.shape[2])[source]
        self.encoded = {"input": np.arange(len(written)), "state": np.zeros((len(written), 1))}

    def run(self, method, inputs):
        at = (inputs["input"][:, None], inputs["previous"])
        scores = np.log(self.mixture[at] + 1e-37)
        pieces = np.argsort(-scores, -1, kind="stable")[..., : inputs["count"]]
        chosen = np.concatenate([np.take_along_axis(scores, pieces, -1), scores[..., END, None]], -1)
        return {"pieces": pieces, "scores": chosen, "next_state": inputs["previous"], "copying": self.copied[at]}

    def array(self, value):
        return value

    def search(self, limit, settings, **constraints):
        limits = np.full(len(self.mixture), limit)
        return beam_search(self, self.encoded, limits, self.utf8, SearchSettings(**settings), **constraints)


PIECES = [
    " Tim",
    "bu",
    "ktu",
    "ktien",
    "othy",
    ".",
    " 12",
    "500",
    " 500",
    ",",
    *(f" w{number}" for number in range(10)),
]


def written_by(moves, source=(" Tim", "bu", "ktu"), remaining=(3, 2, 1), beam=1):
    """`moves` gives the probabilities after a piece. A number copies that place of the source."""
    ids = {piece: 4 + index for index, piece in enumerate(PIECES)} | {"start": START, "end": END}
    written = np.zeros((1, len(ids) + 2, len(ids) + 2))
    written[..., -10:] = 1e-5
    copied = np.zeros((1, len(ids) + 2, len(source)))
    for previous, following in ({piece: {"end": 1} for piece in PIECES} | moves).items():
        for move, probability in following.items():
            table, column = (copied, move) if isinstance(move, int) else (written, ids[move])
            table[0, ids[previous], column] = probability
    source = np.array([[ids[piece] for piece in source]])
    model = Bigrams(PIECES, written, copied, source)
    copies = CopyConstraint(source, np.array([remaining]), model.utf8)
    best = model.search(8, {"beam": beam}, copies=copies)[0][0]
    return "".join(PIECES[piece - 4] for piece in best.pieces).strip()


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ({"bu": {".": 0.6, "end": 0.3, 2: 0.1}}, "Timbuktu"),  # stops short
        ({"bu": {".": 1, 2: 1e-9}}, "Timbuktu"),  # the rest isn't even a candidate
        ({" Tim": {2: 0.9, 1: 0.1}}, "Timbuktu"),  # skips a piece
        ({"ktu": {1: 0.8, ".": 0.2}}, "Timbuktu."),  # goes round again
        ({"bu": {"ktien": 0.8, 2: 0.2}}, "Timbuktien"),  # is sure of another ending
        ({"bu": {"ktien": 0.2, ".": 0.7, 2: 0.1}}, "Timbuktu"),  # is not
        ({"start": {" Tim": 0.9, 0: 0.1}, " Tim": {".": 1}}, "Tim."),  # never copied
        ({"start": {" Tim": 1}, "bu": {".": 0.9, 2: 0.1}}, "Timbuktu"),  # began to copy later
    ],
)
def test_a_copy_is_finished(moves, expected, beam):
    faithful = {"start": {0: 1}, " Tim": {1: 1}, "bu": {2: 1}}
    assert written_by(faithful | moves, beam=beam) == expected


def test_names_that_begin_alike_are_both_open_and_other_words_are_free():
    moves = {"start": {0: 1}, " Tim": {4: 0.5, ".": 0.4, 1: 0.1}}
    assert written_by(moves, (" Tim", "bu", "ktu", " Tim", "othy"), (3, 2, 1, 2, 1)) == "Timothy"
    assert written_by({"start": {0: 1}, " Tim": {".": 1}}, remaining=(0, 0, 0)) == "Tim."


@pytest.mark.parametrize("beam", [1, 3])
@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ({" 12": {" w0": 0.7, "end": 0.2, 1: 0.1}}, "12.500"),  # stops before the separator
        ({".": {"end": 0.9, 2: 0.1}}, "12.500"),  # takes it for a full stop
        ({" 12": {",": 0.8, 1: 0.2}, ",": {2: 1}}, "12,500"),
        ({" 12": {" 500": 0.8, 1: 0.2}}, "12 500"),
        ({" 12": {2: 0.8, 1: 0.2}}, "12500"),
        ({" 12": {" w0": 0.7, ",": 0.2, 1: 0.1}}, "12.500"),  # isn't sure of the comma
        ({".": {",": 0.9, 2: 0.1}}, "12.500"),  # no separator comes next
        ({".": {"othy": 0.9, 2: 0.1}}, "12.500"),  # is sure of letters
    ],
)
def test_a_number_is_finished_with_any_separator(moves, expected, beam):
    faithful = {"start": {0: 1}, " 12": {1: 1}, ".": {2: 1}}
    assert written_by(faithful | moves, (" 12", ".", "500"), beam=beam) == expected


def test_new_names_and_numbers_are_kept_whole():
    tokenizer = Tokenizer.train(
        count_words([]), BackboneSettings(vocabulary=260)
    )  # a piece for each byte, and one for a word's space
    familiar = familiar_hashes(["Oslo", "in oslo", "Bo"], "")
    remaining = remaining_pieces(units("Oslo Bo ab 12.5 90s"), tokenizer, familiar)
    assert remaining == [0] * 5 + [3, 2, 1] + [0] * 3 + [0, 4, 3, 2, 1] + [0, 2, 1, 0]


def required_in(model, phrases, source=(0,)):
    return PhraseConstraint(phrases, model.utf8.continues, np.tile(source, (len(phrases), 1)))


def test_a_phrase_in_the_source_is_copied_only_once():
    written = np.zeros((1, 6, 6))
    written[..., END] = 0.1
    model = Bigrams([" a", " b"], written, np.full((1, 6, 1), 0.9), np.array([[4]]))
    assert model.search(4, {"beam": 1}, phrases=required_in(model, [[Phrase([4])]], [4]))[0][0].pieces == [4]
    assert model.search(4, {"beam": 1}, phrases=required_in(model, [[Phrase([4])]], [5]))[0][0].pieces == [4] * 4


def random_words(seed, inputs):
    written = np.random.default_rng(seed).dirichlet(np.ones(8), (inputs, 8))
    written[..., JOIN] = 0
    return Bigrams([" a", " b", " c", "d"], written)


@pytest.mark.parametrize(("seed", "ordered"), list(product(range(4), [False, True])))
def test_a_wide_beam_with_phrases_equals_brute_force(seed, ordered):
    model = random_words(seed, 2)
    required = [[[4, 5], [6]], [[5], [4, 7]]]

    def score(index, items):
        """An item is a piece or a phrase, which costs its first piece alone and ends its word."""
        total = 0.0
        previous = START
        for before, item in zip([None, *items], [*items, END], strict=True):
            if isinstance(before, list) and item == 7:
                return -np.inf
            total += np.log(model.mixture[index, previous, np.ravel(item)[0]])
            previous = np.ravel(item)[-1]
        return total

    phrases = [[Phrase(pieces, ordered) for pieces in own] for own in required]
    found = model.search(5, {"beam": 1000, "length_penalty": 0}, phrases=required_in(model, phrases))
    for index, own in enumerate(required):
        outputs = [items for size in (2, 3, 4) for items in product([4, 5, 6, 7, *own], repeat=size)]
        orders = [own] if ordered else [own, own[::-1]]
        valid = [items for items in outputs if [item for item in items if isinstance(item, list)] in orders]
        best = max(valid, key=lambda items: score(index, items))
        assert found[index][0].pieces == np.hstack(best).tolist()
        assert found[index][0].score(SearchSettings(length_penalty=0)) == pytest.approx(score(index, best))


@pytest.mark.parametrize("beam", [1, 2, 6])
def test_any_beam_holds_every_phrase(beam):
    model = random_words(0, 30)
    phrases = [[Phrase([4, 7, 7]), Phrase([6, 6]), Phrase([5, 7])]] * 30
    for found in model.search(20, {"beam": beam}, phrases=required_in(model, phrases)):
        text = "".join(map(str, found[0].pieces))
        assert all(phrase in text for phrase in ("477", "66", "57"))
