"""The engine's windows, scores and term matching give what the Python ones do."""

from copy import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit
from toolkit.io.term_tables import TermTable
from toolkit.tasks._tagging import native, windows
from toolkit.tasks._tagging.decoding import TaggerBackend
from toolkit.tasks._tagging.matcher import Matcher
from toolkit.tasks._tagging.terms import Listing


@pytest.fixture(scope="module")
def backend(engine, folder):
    return toolkit.load(folder).predictor("ner").backend


PROSE = [
    "Ana Lund ",
    "left ",
    "Oslo. ",
    "Peter Brown of Acme, ",
    "\n",
    "\n\n",
    "\r\n",
    "Black-\nburn ",
    "ﬁ\u200b ",
    "- ",
    "? ",
]


@given(st.lists(st.lists(st.sampled_from(PROSE), max_size=40).map("".join), max_size=3), st.integers(5, 20))
def test_windows(backend, texts, whole):
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {"WHOLE": whole, "TARGET": whole // 2, "MARGIN": 2}.items():
            patch.setattr(windows, name, size)
        patch.setattr(native, "WHOLE", whole)
        patch.setattr(native, "_WINDOW_SIZES", np.array([whole, whole // 2, 2], np.int32))
        assert backend.tag_texts(texts) == TaggerBackend.tag_texts(backend, texts)


WORDS = [
    "new",
    "New",
    "NEW",
    "york",
    "York",
    "times",
    "a",
    "A",
    "1",
    "don",
    "'t",
    "’t",
    "–",
    "-",
    "é",
    "É",
    "ß",
    "İ",
    "東",
    "_",
]
PHRASES = st.lists(
    st.tuples(st.sampled_from(WORDS), st.sampled_from([" ", " ", " ", "", "\n"])).map("".join), min_size=1, max_size=9
)


@settings(max_examples=4 * settings.default.max_examples)
@given(PHRASES.map("".join), st.data(), st.booleans(), st.sampled_from([[], [0.5, -0.2]]))
def test_scores_and_terms(backend, text, data, nests, calibration):
    stretches = st.lists(st.integers(0, len(text)), min_size=2, max_size=2, unique=True).map(sorted)
    terms = [text[start:end].strip() for start, end in data.draw(st.lists(stretches, max_size=6))]
    terms = [own for term in terms if term for own in (term, term.swapcase())] or ["york"]
    labels = data.draw(st.lists(st.sampled_from("XYZ"), min_size=len(terms), max_size=len(terms)))
    listing = Listing(Matcher(TermTable(terms, labels, ""), backend.tokenizer.splitter.cuts), {"X", "Y"}, nests)
    found = [
        [
            (*edges, 0, 0, data.draw(st.sampled_from([0.0, 0.31415926, 0.9, 1.0])))
            for edges in data.draw(st.lists(stretches, max_size=2))
        ]
    ]
    for own in (None, listing):
        arguments = ([text], found, ["PER"], calibration, own)
        assert backend.predictions(*arguments) == TaggerBackend.predictions(backend, *arguments)


def test_a_very_long_term_sends_only_the_texts_that_may_hold_it_to_python(backend, monkeypatch):
    terms = [" ".join(letter * length) for letter, length in (("a", 32), ("b", 33), ("c", 40), ("c", 2))]
    listing = Listing(Matcher(TermTable(terms, ["X"] * 4, ""), 2), {"X"}, False)
    texts = [*(f"so {term} it is" for term in terms), terms[1][2:], terms[2][2:]]
    arguments = (texts, [[]] * len(texts), [], [], listing)
    expected = TaggerBackend.predictions(backend, *arguments)
    assert [own["spans"][0]["text"] for own in expected[:4]] == terms

    left = []
    add_listed = native.add_listed
    monkeypatch.setattr(native, "add_listed", lambda *given: left.extend(given[1]) or add_listed(*given))
    assert backend.predictions(*arguments) == expected
    assert left == [texts[1], texts[2], texts[5]]


@pytest.mark.parametrize("span", [(0, 9, 0, 0, 0.5), (-1, 1, 0, 0, 0.5), (0, 1, 7, 0, 0.5), (0, 1), None])
def test_a_wrong_span_is_refused(backend, span):
    with pytest.raises((ValueError, IndexError, TypeError, SystemError)):
        backend.predictions(["Ana"], [[span]], ["PER"], [], None)


def test_a_damaged_table_of_terms_is_refused_or_harmless(backend, monkeypatch):
    listing = Listing(Matcher(TermTable(["Ana"], ["X"], ""), 2), {"X"}, False)
    table = copy(native._term_table(listing.matcher))
    monkeypatch.setattr(native, "_term_table", lambda _: table)
    table["slots"] = np.full((5, 3), 2**31 - 1, np.int32)
    assert backend.predictions(["Ana"], [[]], [], [], listing) == [{"spans": []}]
    table["slots"] = np.zeros((0, 3), np.int32)
    with pytest.raises(ValueError, match="no slots"):
        backend.predictions(["Ana"], [[]], [], [], listing)
