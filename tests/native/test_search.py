"""The engine's beam search gives what the NumPy one does on the same steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit
from toolkit.decoding.beam import beam_search
from toolkit.decoding.copying import CopyConstraint
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.repetition import Bounds
from toolkit.tasks._generation.task import plain_units, utf8_constraint

SOURCES = ["Siddhartha left Timbuktu on 12.05.1996.", "a", "Zoë 東京 Zoë Zoë", "The dog runs. The dog runs.\nThe dog"]
SETTINGS = st.builds(
    SearchSettings,
    beam=st.sampled_from([1, 2, 5, 70]),
    n_best=st.sampled_from([1, 1, 3]),
    min_length=st.integers(0, 3),
    max_length=st.sampled_from([None, 3, 6]),
    length_penalty=st.sampled_from([0.0, 1.3]),
    no_repeat_ngram=st.integers(0, 3),
    coverage=st.sampled_from([0.0, 1.0]),
    prune=st.sampled_from([0.0, 2.5]),
)


@pytest.fixture(scope="module")
def model(engine, folder):
    return toolkit.load(folder)


def random_names(mask, random):
    """`remaining`, for runs of up to four pieces anywhere."""
    remaining = np.zeros(mask.shape, np.int64)
    for row, length in enumerate(mask.sum(1)):
        place = 0
        while place < length:
            run = min(random.integers(1, 5), length - place)
            remaining[row, place : place + run] = np.arange(run, 0, -1) * (row > 0 and random.random() < 0.7)
            place += run
    return remaining


@settings(max_examples=40, deadline=None)
@given(name=st.sampled_from(["translation", "summarization"]), search=SETTINGS, seed=st.integers(0, 999))
def test_the_same_hypotheses_in_the_same_order(model, name, search, seed):
    random = np.random.default_rng(seed)
    runner = model.predictor(name).backend
    utf8 = utf8_constraint(model.tokenizer)
    inputs = model.tokenizer.by_piece([plain_units(source) for source in SOURCES])
    limits = random.integers(0, 14, len(SOURCES))
    remaining = random_names(inputs["mask"], random)

    bounds = Bounds(inputs["mask"].sum(1), *random.integers(1, 4, (3, len(SOURCES))))

    def copies():
        return CopyConstraint(inputs["ids"][..., 0], remaining, utf8) if seed % 3 else None

    expected = beam_search(runner, runner.run("encode", inputs), limits, utf8, search, (), copies(), None, bounds)
    for ours, theirs in zip(runner.search(inputs, limits, utf8, search, copies(), bounds), expected, strict=True):
        assert [one.pieces for one in ours] == [one.pieces for one in theirs]
        assert [one.score(search) for one in ours] == pytest.approx([one.score(search) for one in theirs], abs=1e-4)
        assert [one.uncovered for one in ours] == pytest.approx([one.uncovered for one in theirs], abs=1e-4)


def test_the_candidates_are_the_head_of_the_whole_distribution(model):
    runner = model.predictor("translation").backend
    inputs = model.tokenizer.by_piece([plain_units(source) for source in SOURCES])
    arrays = runner.run("encode", inputs) | {"previous": np.ones((len(SOURCES), 1), np.int64)}
    few, every = (runner.run("step", arrays | {"count": count}) for count in (7, 10**6))
    assert np.array_equal(few["pieces"], every["pieces"][..., :7])
    assert (np.diff(every["scores"][..., :-1]) <= 0).all()
    assert np.exp(every["scores"][..., :-1]).sum(2) == pytest.approx(1, abs=0.02)
    assert all(len(set(row)) == len(row) for row in every["pieces"][:, 0].tolist())
