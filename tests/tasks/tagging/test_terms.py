import pickle
import unicodedata
from itertools import product

import numpy as np
import pytest
from helpers import fit_tiny, without_scores, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

import toolkit
from toolkit.config.groups import DataOptions
from toolkit.io.term_tables import read_term_table
from toolkit.registry import task_class
from toolkit.tasks._tagging.distillation import TaggerDistillation
from toolkit.tasks._tagging.matcher import Matcher
from toolkit.tasks._tagging.terms import listed_spans, term_tags, with_labels
from toolkit.text.words import FINE, Splitter, split_words, words_without_offsets

WORDS = st.lists(st.sampled_from(["a", "ab", "Ab", "b", "-", "é"]), max_size=8)


def marked(record):
    return [(span["text"], span["label"]) for span in record["spans"]]


def listed(terms, text):
    labeller = TaggerDistillation(task_class("ner")()).term_labeller(DataOptions(terms=terms))
    return marked(labeller.label([{"text": text}])[0])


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
        (["New York"], "After a long winter they all moved to New\r\nYork.\n\nNew\nYork", ["New\r\nYork"]),
        (["Straße", "İzmir"], "🙂 STRASSE izmir", ["STRASSE", "izmir"]),
        (["Zürich"], unicodedata.normalize("NFD", "in Zürich"), ["Zu\u0308rich"]),
        (["北京", "서울"], "我在北京2天 서울에서", ["北京", "서울"]),
    ],
)
def test_matching(terms, text, expected):
    assert [found for found, _ in listed(terms, text)] == expected


@pytest.mark.parametrize(
    ("text", "taken", "expected"),
    [
        ("New York Times", [(0, 8)], ["New York Times"]),
        ("New York Times", [(4, 14)], ["New York Times"]),
        ("The New York Times Co", [(0, 21)], []),
        ("New old York", [(4, 7)], []),
        ("BRCA1 in New York", [(4, 5)], ["New York"]),
        ("New York Times Times", [(0, 14), (4, 8)], ["New York Times", "Times"]),
        ("New York, Zu\u0308rich Times", [(10, 17)], ["New York", "Times"]),
    ],
)
def test_no_term_begins_or_ends_inside_a_firm_span(text, taken, expected):
    terms = read_term_table([(term, "X") for term in ("New York", "New York Times", "Times", "BRCA")])
    spans = [{"start": start, "end": end} for start, end in taken]
    (found,) = listed_spans([text], Matcher(terms, FINE), Splitter(), [spans])
    assert [span["text"] for span in found] == expected


@given(st.text() | st.text("ae1.,'t \u0301\0"))
def test_words_are_the_same_without_their_offsets(text):
    assert words_without_offsets(text, Splitter()) == split_words(text, Splitter()).words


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
    ],
)
def test_labels_are_the_models(terms):
    table = with_labels(read_term_table(terms), ["Disease"])
    assert (table.terms, table.values) == (["a", "b", "c"], ["Disease"] * 3)


def test_a_mapping_has_no_header():
    terms = {"asthma": "Disease", "Kvanto": "ORG", "Zorb": "ORG", "Blix": "PER"}
    assert with_labels(read_term_table(terms), ["ORG", "PER"]).terms == list(terms)


def test_terms_that_begin_one_another_are_compared_once_a_match(monkeypatch):
    matcher = Matcher(read_term_table([" ".join("a" * length) for length in range(1, 401)]), FINE)
    compared = []
    label = matcher._label
    monkeypatch.setattr(
        matcher, "_label", lambda folded, written: compared.append(len(folded)) or label(folded, written)
    )
    assert matcher.find([["a"] * 2010]) == [[(first, min(first + 400, 2010), 0) for first in range(0, 2010, 400)]]
    assert sum(compared) == 2010


@pytest.mark.parametrize("least", [None, 0.5, 0.99])
@pytest.mark.parametrize(("text", "term"), [("Ask Kvanto", "Kvanto"), ("She has Crohn's disease.", "Crohn's disease")])
def test_a_listed_term_wins_and_no_least_score_removes_it(tagger, text, term, least):
    (found,) = toolkit.load(tagger).predict([text], terms={term: "THING"}, min_score=least)
    assert (term, "THING") in marked(found)


def test_dropout_hides_whole_matches():
    matcher = Matcher(read_term_table({"a b": "X"}), FINE)
    rows = [tuple(tags) for tags in term_tags([["a", "b"]] * 1000, matcher, ["X"], 0.3, np.random.default_rng(0))]
    assert set(rows) == {(0, 0), (1, 3)}
    assert rows.count((0, 0)) == pytest.approx(300, abs=50)


def test_a_list_that_marks_nothing_is_refused(file, tmp_path):
    with pytest.raises(toolkit.UserError, match="a term list found nothing"):
        toolkit.fit("ner", text=file("a.txt", "It rained\nIt snowed"), terms={"flu": "ILL"}, out=tmp_path / "m")


def test_a_model_without_a_list_gets_matches_beside_its_own_spans(tagger, file):
    model = toolkit.load(tagger)
    text = "She took aspirin and flew to Oslo on Monday."
    (before,) = model.predict([text])
    (after,) = model.predict([text], terms=file("a.csv", "aspirin,DRUG\n"))
    added = {"start": 9, "end": 16, "label": "DRUG", "text": "aspirin", "score": 1.0, "source": "terms"}
    assert ("Oslo", "LOC") in marked(before)
    assert after["spans"] == [added, *before["spans"]]
    assert marked(model.predict([text], terms=file("a.csv", "took,VERB\n"))[0])[0] == ("took", "VERB")
    assert model.predict([text], terms={"aspirin": "DRUG"}) == [after]
    assert marked(model.predict([text], terms={"to Oslo": "WAY"})[0]) == [("to Oslo", "WAY")]
    assert model.predict([text]) == [before]
    with pytest.raises(toolkit.UserError, match="without labels"):
        model.predict([text], terms=["aspirin"])


# Made-up words, of which only the list tells the drugs. After "10 mg of", though, any word is one.
COINED = ["".join(parts) for parts in product("bdfklmnprst", "aeiou", "lmnrx", "aeiou")]
np.random.default_rng(0).shuffle(COINED)
DRUGS = COINED[:300]


def sentence(opening, word, is_drug):
    span = {"start": len(opening), "end": len(opening) + len(word), "label": "DRUG", "text": word}
    return {"text": f"{opening}{word} today", "spans": [span] * is_drug}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("terms")
    records = [sentence("we saw ", word, word in DRUGS) for word in DRUGS[:100] + COINED[300:700]]
    records += [sentence("10 mg of ", word, True) for word in DRUGS[:260]]
    terms = out / "drugs.txt"
    terms.write_text("\n".join(DRUGS), "utf-8")
    tagger = {"adversarial": 0, "miss_cost": 0, "hide_spelling": 1}  # so that no word can be learned by heart
    options = {"training": {"learning_rate": 0.02, "batch_tokens": 250}, "tagger": tagger}
    fit_tiny("ner", out / "model", train=write_jsonl(out / "a.jsonl", records), terms=terms, epochs=10, **options)
    terms.unlink()
    return out / "model"


def found(model, opening, words, **options):
    """The share of the words that are marked."""
    predicted = model.predict([f"{opening}{word} today" for word in words], **options)
    return np.mean([bool(record["spans"]) for record in predicted])


def test_the_stored_list_is_weighed_and_the_context_still_counts(folder):
    model = pickle.loads(pickle.dumps(toolkit.load(folder)))
    assert found(model, "we saw ", DRUGS[260:]) > 0.9
    assert found(model, "we saw ", COINED[900:940]) < 0.2
    assert found(model, "10 mg of ", COINED[900:940]) > 0.9


def test_a_newer_list_takes_the_stored_ones_place(folder, cli, file):
    newer = file("newer.txt", "\n".join(COINED[900:940]))
    model = toolkit.load(folder)
    assert found(model, "we saw ", COINED[900:940], terms=newer) > 0.9
    assert found(model, "we saw ", DRUGS[260:], terms=newer) < 0.2
    printed = cli("predict", folder, f"we saw {COINED[900]} today", "--terms", newer).out
    assert "DRUG" in printed
    assert "source" not in printed


def test_an_export_keeps_the_list(folder, cli, tmp_path):
    assert cli("export", folder, "--out", tmp_path / "onnx").status == 0
    texts = [f"we saw {word} today" for word in COINED[280:320]]
    exported, original = (toolkit.load(path).predict(texts) for path in (tmp_path / "onnx", folder))
    assert without_scores(exported) == without_scores(original)
