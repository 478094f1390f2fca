import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.decoding.beam import Hypothesis
from toolkit.decoding.hypotheses import SearchSettings
from toolkit.decoding.repetition import Bounds, grown_echoes, loops


def spelled_out(text, in_a_row, phrase_times, word_times):
    """Whether the last letter begins one repeat too many."""
    before = text[:-1]
    runs = (before[-period:] for period in range(1, len(before) + 1))
    too_many = any(before.endswith(run * in_a_row) and run[0] == text[-1] for run in runs)
    phrases = sum(before[start : start + 4] == text[-4:] for start in range(len(before) - 3))
    return too_many or phrases >= phrase_times or before.count(text[-1]) >= word_times


@given(st.text("abc", max_size=14), st.integers(1, 3), st.integers(1, 2), st.integers(1, 9))
def test_the_rules_are_their_definitions(text, in_a_row, phrase_times, word_times):
    written = np.array(list(text.encode()), np.int64)[None, None]
    echoes = np.zeros((1, 1, 0), np.int64)
    for length in range(len(text)):
        echoes = grown_echoes(echoes, written[..., :length], written[..., length])
    bounds = Bounds(*np.array([[0], [in_a_row], [phrase_times], [word_times]]))
    barred = loops(written, echoes, np.array([[list(b"abc")]]), *np.ones((2, 1, 1, 3), bool), bounds)
    assert barred[0, 0].tolist() == [spelled_out(text + letter, in_a_row, phrase_times, word_times) for letter in "abc"]


def test_a_source_that_repeats_itself_may_be_followed():
    bounds = Bounds.of([list(b"abcd"), list(b"xababababy"), list(b"abcabd"), []])
    assert (bounds.in_a_row.tolist(), bounds.phrase_times.tolist()) == ([2, 5, 2, 2], [1, 4, 2, 2])


def test_coverage_costs_for_each_piece():
    hypothesis = Hypothesis([4, 5, 6], -2.0, 0.25, {})
    assert hypothesis.score(SearchSettings(coverage=2)) == pytest.approx(-2 / 4 - 2 * 0.25)
