import unicodedata
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit
from toolkit.data.term_tables import read_term_table
from toolkit.registry import task_class
from toolkit.tasks._tagging.matcher import Matcher
from toolkit.tasks._tagging.terms import term_tags, with_labels
from toolkit.text.words import FINE

WORDS = st.lists(st.sampled_from(["a", "ab", "Ab", "b", "-", "é"]), max_size=8)


def marked(record):
    return [(span["text"], span["label"]) for span in record["spans"]]


def listed(terms, text):
    """What the list marks in the text. The second input keeps a list that marks nothing from being refused."""
    inputs = [{"text": text}, {"text": next(iter(terms))}]
    return marked(next(task_class("ner")().label_with_terms(inputs, terms, "utf-8")))


@given(st.lists(WORDS.filter(bool).map(lambda words: words[:3]), min_size=1, max_size=6), st.lists(WORDS, max_size=3))
def test_matches_equal_brute_force(terms, rows):
    keys = {" ".join(term).lower() for term in terms}
    expected = []
    for row in rows:
        taken = set()
        own = []
        for size, first in product((3, 2, 1), range(len(row))):
            places = range(first, first + size)
            if places.stop <= len(row) and " ".join(row[first : places.stop]).lower() in keys and not taken & {*places}:
                taken.update(places)
                own.append((first, places.stop, 0))
        expected.append(sorted(own))
    assert Matcher(read_term_table([(" ".join(term), "X") for term in terms]), FINE).find(rows) == expected


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["cancer", "breast cancer"], "BREAST  Cancer, cancers, cancer.", ["BREAST  Cancer", "cancer"]),
        (["AS", "AIDS", "CADASIL"], "As AS aids AIDS as cadasil", ["AS", "AIDS", "cadasil"]),
        (["as", "AS such"], "AS such, or AS", ["AS such", "AS"]),
        (["BRCA", "B12", "Don"], "BRCA1, B123 and B12 don't, Don's", ["B12", "Don"]),
        (["non-Hodgkin", "Crohn's"], "non - Hodgkin, Crohn’s", ["non - Hodgkin", "Crohn’s"]),
        (["New York"], "New\r\nYork is New\n\nYork", ["New\r\nYork"]),
        (["Straße", "İzmir"], "🙂 STRASSE izmir", ["STRASSE", "izmir"]),
        (["Zürich"], unicodedata.normalize("NFD", "in Zürich"), ["Zu\u0308rich"]),
        (["北京", "서울"], "我在北京2天 서울에서", ["北京", "서울"]),
    ],
)
def test_matching(terms, text, expected):
    assert [found for found, _ in listed(terms, text)] == expected


def test_case_decides_between_two_labels():
    terms = {"apple": "FOOD", "Apple": "ORG"}
    assert listed(terms, "Apple, apple") == [("Apple", "ORG"), ("apple", "FOOD")]


def test_a_term_with_two_labels_keeps_the_first_and_says_so(capsys):
    matcher = Matcher(read_term_table([("Jordan", "LOC"), ("Jordan", "PER")]), FINE)
    assert matcher.find([["Jordan"]]) == [[(0, 1, 0)]]
    assert "'Jordan'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "terms",
    [
        ["a", "b", "c"],
        [(term, "disease") for term in "abc"],
        [("Disease", term) for term in "abc"],
        [("Krankheit", "Typ"), *[(term, "Disease") for term in "abc"]],
    ],
)
def test_labels_are_the_models(terms):
    table = with_labels(read_term_table(terms), ["Disease"])
    assert (table.terms, table.values) == (["a", "b", "c"], ["Disease"] * 3)


def test_dropout_hides_whole_matches():
    matcher = Matcher(read_term_table({"a b": "X"}), FINE)
    rows = [tuple(tags) for tags in term_tags([["a", "b"]] * 1000, matcher, ["X"], 0.3, np.random.default_rng(0))]
    assert set(rows) == {(0, 0), (1, 3)}
    assert rows.count((0, 0)) == pytest.approx(300, abs=50)


def test_a_list_that_marks_nothing_is_refused():
    with pytest.raises(toolkit.UserError, match="No term"):
        list(task_class("ner")().label_with_terms([{"text": "It rained"}], ["flu"], "utf-8"))


def test_a_model_without_a_list_gets_matches_where_it_found_nothing(tagger, file):
    model = toolkit.load(tagger)
    text = "She took aspirin and flew to Oslo on Monday."
    (before,) = model.predict([text])
    (after,) = model.predict([text], terms=file("a.csv", "aspirin,DRUG\nto Oslo,DRUG\n"))
    added = {"start": 9, "end": 16, "label": "DRUG", "text": "aspirin", "score": 1.0, "source": "terms"}
    assert ("Oslo", "LOC") in marked(before)
    assert after["spans"] == [added, *before["spans"]]
    assert marked(model.predict([text], terms=file("a.csv", "took,VERB\n"))[0])[0] == ("took", "VERB")
    assert model.predict([text]) == [before]
    with pytest.raises(toolkit.UserError, match="without labels"):
        model.predict([text], terms=["aspirin"])
