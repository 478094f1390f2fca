from itertools import combinations, pairwise, product

import numpy as np
import pytest
import torch
from helpers import fit_tiny, untrained, without_scores, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

import toolkit
from toolkit.data.scoring import span_set
from toolkit.io.rows import Report
from toolkit.registry import task_class
from toolkit.tasks._tagging.examples import swap_spans, tagged_examples
from toolkit.tasks._tagging.metric import confusion_table, inner_spans, span_scores
from toolkit.tasks._tagging.nesting import Found, by_depth, by_level, in_order, merge_levels
from toolkit.text.words import split_words

SPAN = st.tuples(st.integers(0, 8), st.integers(1, 4), st.integers(0, 1)).map(lambda s: (s[0], s[0] + s[1], s[2]))
SPANS = st.sets(SPAN, max_size=8)
CITIES = ["Oslo", "Lima", "Cairo", "Perth", "Delhi", "Turin", "Quito", "Minsk", "Lagos", "Osaka"]


def record(text, *marked):
    spans = [(text.index(part), text.index(part) + len(part), label) for part, label in marked]
    return {"text": text, "spans": [{"start": a, "end": b, "label": c, "text": text[a:b]} for a, b, c in spans]}


def nested(cities):
    for city, verb in product(cities, ["saw", "left", "likes", "called"]):
        bank = f"Bank of {city}"
        yield record(f"She {verb} {city} today.", (city, "LOC"))
        yield record(f"He {verb} the {bank} today.", (bank, "ORG"), (city, "LOC"))
        yield record(f"The head of the {bank} {verb} us.", (f"head of the {bank}", "PER"), (bank, "ORG"), (city, "LOC"))


def is_flat(spans):
    return all(earlier[1] <= later[0] for earlier, later in pairwise(sorted(spans)))


def is_tangled(a, b):
    return a[:2] == b[:2] or a[0] < b[0] < a[1] < b[1] or b[0] < a[0] < b[1] < a[1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("nested")
    data = write_jsonl(out / "a.jsonl", nested(CITIES))
    training = {"learning_rate": 0.03, "batch_tokens": 250}
    fit_tiny("ner", out / "model", train=data, epochs=15, training=training, tagger={"adversarial": 0})
    return out / "model"


@given(SPANS)
def test_levels_are_flat_and_hold_every_span(spans):
    layers = by_depth(spans)
    levels = by_level(spans, len(layers), 12)
    assert sorted(span for layer in layers for span in layer) == sorted(spans)
    assert {span for level in levels for span in level} == spans
    assert all(map(is_flat, layers + levels))


def test_a_span_with_nothing_inside_is_on_every_level():
    bank, england, oslo = (0, 3, "ORG"), (2, 3, "LOC"), (4, 5, "LOC")
    assert list(map(sorted, by_level([england, oslo, bank], 2, 5))) == [[bank, oslo], [england, oslo]]


@given(SPANS, st.randoms())
def test_merging_drops_only_what_is_tangled(spans, random):
    found = [Found(*span, 0, random.random()) for span in spans]
    merged = merge_levels(found * 2, tangled=False)
    assert merged == in_order(merged)
    assert not any(is_tangled(a, b) for a, b in combinations(merged, 2))
    assert all(any(is_tangled(lost, other) for other in found if other != lost) for lost in set(found) - set(merged))
    assert merge_levels(found * 2, tangled=True) == in_order(found)


@given(SPANS)
def test_inner_spans_are_those_inside_a_longer_one(spans):
    inside = {a for a in spans for b in spans if b[0] <= a[0] and a[1] <= b[1] and a[:2] != b[:2]}
    assert set(inner_spans(spans)) == inside


def test_scores_count_all_levels():
    marked = [("Bank of Oslo", "ORG"), ("Oslo", "LOC"), ("Lima Zoo", "ORG"), ("Lima", "LOC")]
    gold = record("Bank of Oslo, Lima Zoo", *marked)
    scores = span_scores([record(gold["text"], *marked[:3])], [gold])
    assert (scores["precision"], scores["recall"], scores["inner_recall"]) == (100, 75, 50)
    assert "inner_recall" not in span_scores([gold], [record(gold["text"], marked[0])])


def test_confusions_of_two_labels_on_one_place():
    table = confusion_table([record("Oslo", ("Oslo", "A"))], [record("Oslo", ("Oslo", "A"), ("Oslo", "B"))])
    assert table[1:3] == [["A", 1, 0, 0], ["B", 0, 0, 1]]


@pytest.mark.parametrize(
    ("marked", "flat", "levels", "tangled"),
    [
        ([("a b", "X"), ("c", "X")], 0, 1, False),
        ([("a b c", "X"), ("b c", "X"), ("c", "X")], 0, 3, False),
        ([("a b", "X"), ("b c", "X")], 0, 2, True),
        ([("a", "X"), ("a", "Y")], 0, 2, True),
        ([("a b", "X"), ("b c", "X")], 1000, 1, False),
    ],
)
def test_the_data_decides_the_levels(marked, flat, levels, tangled):
    task = task_class("ner")()
    task.prepare([record("a b c", *marked), *[record("a", ("a", "X"))] * flat])
    assert (task.levels, task.state.tangled) == (levels, tangled)


def test_examples_of_a_long_text_keep_every_level_and_say_what_they_drop():
    parts = [(f"Bank of {city}", city) for city in CITIES]
    text = " ".join(f"It rained all day at the {bank} , as it had done for a week." for bank, _ in parts)
    long = record(text, *[(bank, "ORG") for bank, _ in parts], *[(city, "LOC") for _, city in parts])
    for levels, expected in ((2, {name for part in parts for name in part}), (1, {bank for bank, _ in parts})):
        report = Report()
        examples = [own for own, _ in tagged_examples(long, split_words(text), {"ORG": 0, "LOC": 1}, levels, report)]
        assert len(examples) > 1
        assert {" ".join(own["words"][first:stop]) for own in examples for first, stop, _ in own["spans"]} == expected
        assert bool(report.notes) == (levels == 1)


def test_a_swapped_span_takes_its_inner_ones_along():
    examples = [
        {"words": ["at", "Bank", "of", "Oslo", "."], "spans": [[1, 4, 0], [3, 4, 1]]},
        {"words": ["Lima", "Zoo", "is", "open", "."], "spans": [[0, 2, 0], [0, 1, 1]]},
    ] * 10
    swapped = swap_spans(examples, 0.9, np.random.default_rng(0))
    assert swapped != examples
    names = {tuple(" ".join(own["words"][first:stop]) for first, stop, _ in own["spans"]) for own in swapped}
    assert names == {("Bank of Oslo", "Oslo"), ("Lima Zoo", "Lima")}


def test_flat_data_keeps_the_flat_heads_weights():
    network, _ = untrained("ner", [record("in Oslo", ("Oslo", "LOC"))])
    assert set(network.heads[0].state_dict()) == {
        "from_word.weight",
        "from_word.bias",
        "from_sentence.weight",
        "crf.scores",
    }


def test_a_nested_head_starts_from_a_flat_one():
    flat = untrained("ner", [record("in Oslo", ("Oslo", "LOC"))])[0].heads[0]
    head = untrained("ner", list(nested(CITIES[:1])))[0].heads[0]
    head.inherit(flat)
    assert all(torch.equal(level.from_word.weight[:5], flat.from_word.weight) for level in head.levels)


def test_learns_three_levels_with_no_flag(folder):
    gold = list(nested(["Bergen"]))
    predicted = toolkit.load(folder).predict(gold)
    assert without_scores(predicted) == gold


def test_learns_spans_that_cross(tmp_path):
    gold = [record(f"the {city} Town Hall", (f"{city} Town", "LOC"), ("Town Hall", "FAC")) for city in CITIES]
    data = write_jsonl(tmp_path / "a.jsonl", gold * 20)
    training = {"learning_rate": 0.03, "batch_tokens": 250}
    model = fit_tiny("ner", tmp_path / "model", train=data, epochs=8, training=training, tagger={"adversarial": 0})
    assert list(map(span_set, model.predict(gold))) == list(map(span_set, gold))


def test_a_long_text_has_every_level(folder):
    text = "He saw the Bank of Lima today.\n\n" * 40
    spans = toolkit.load(folder).predict([text])[0]["spans"]
    assert [span["text"] for span in spans] == ["Bank of Lima", "Lima"] * 40


def test_an_export_predicts_alike(folder, cli, tmp_path):
    assert cli("export", folder, "--out", tmp_path / "onnx").status == 0
    gold = list(nested(["Bergen"]))
    assert without_scores(toolkit.load(tmp_path / "onnx").predict(gold)) == gold
