import json
import unicodedata
from itertools import pairwise

import numpy as np
import pytest
from helpers import read, sample, write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score
from seqeval.scheme import IOB2
from sklearn.metrics import accuracy_score
from sklearn.metrics import f1_score as class_f1

import toolkit
from toolkit.registry import task_class
from toolkit.tasks._tagging.examples import blend_names, recase, swap_spans
from toolkit.tasks._tagging.metric import span_scores
from toolkit.tasks._tagging.schemes import iob2, spans_from_tags
from toolkit.tasks._tagging.windows import WHOLE, windows
from toolkit.text.words import join_words, split_words

RUNS = st.lists(st.tuples(st.integers(1, 3), st.sampled_from([None, "PER", "creative-work"])), min_size=1, max_size=8)


def laid_out(runs):
    spans, position = [], 0
    for size, label in runs:
        spans += [(position, position + size, label)] if label else []
        position += size
    return spans, position


def found(records):
    return [[(span["text"], span["label"]) for span in record["spans"]] for record in records]


@given(RUNS, st.sampled_from(["IOB1", "BIIB", "BIES", "BILU", "BMES"]))
def test_every_scheme_round_trips(runs, scheme):
    spans, length = laid_out(runs)
    tags = ["O"] * length
    for first, stop, label in spans:
        roles = scheme
        if scheme == "IOB1":
            roles = "BIIB" if first and tags[first - 1][2:] == label else "IIII"
        own = roles[3] if stop - first == 1 else roles[0] + roles[1] * (stop - first - 2) + roles[2]
        tags[first:stop] = [f"{role}-{label}" for role in own]
    assert spans_from_tags(tags, join_bare=True) == spans


@given(RUNS, RUNS)
def test_span_scores_equal_strict_seqeval_on_tags(ours, theirs):
    sides = [laid_out(runs)[0] for runs in (ours, [*theirs, (1, "PER")])]
    records = [[{"spans": [{"start": a, "end": b, "label": label} for a, b, label in spans]}] for spans in sides]
    expected = f1_score([iob2(sides[1], 30)], [iob2(sides[0], 30)], mode="strict", scheme=IOB2, zero_division=0)
    assert span_scores(*records)["f1"] == pytest.approx(100 * expected)


def test_gold_that_tags_cannot_express_counts_as_missed():
    gold = [{"start": 0, "end": 12, "label": "ORG"}, {"start": 8, "end": 10, "label": "LOC"}]
    scores = span_scores([{"spans": gold[:1]}], [{"spans": gold}])
    assert (scores["precision"], scores["recall"], scores["f1/ORG"], scores["f1/LOC"]) == (100, 50, 100, 0)


def test_word_scores_equal_scikit_learn():
    ours, theirs = ["POS", "", "NEG", "POS", ""], ["POS", "NEG", "NEG", "", ""]
    text, words = join_words(["well-made", "but", "slow", "fun", "."])
    records = [
        [
            {
                "text": text,
                "words": words,
                "spans": [{"start": a, "end": b, "label": t} for (a, b), t in zip(words, tags, strict=True) if t],
            }
        ]
        for tags in (ours, theirs)
    ]
    scores = task_class("sentiment")().score(*records)
    assert scores["accuracy"] == pytest.approx(100 * accuracy_score(theirs, ours))
    assert scores["macro_f1"] == pytest.approx(100 * class_f1(theirs, ours, average="macro"))


def region(start, end, label, text):
    return {"start": start, "end": end, "labels": [label], "text": text}


def annotation(label, **facts):
    return {"result": [{"type": "labels", "value": region(0, 4, label, "Oslo")}], **facts}


OSLO = [[("Oslo", "LOC")]]
FLAT = '"[{""start"":0,""end"":4,""text"":""Oslo"",""labels"":[""%s""]}]"'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.train", "-DOCSTART- -X- O O\n\nOslo NNP I-NP I-LOC\n# SYM O O\nwon VBD I-VP O\n", OSLO),
        ("a.conll", "Text\tO\n#Oslo\tB-LOC\n\t\nLabel\tO\n", [[("#Oslo", "LOC")], []]),
        ("a.iob2", "# id = 1\n# text = In Oslo's\n1\tIn\tO\t-\n2\tOslo\tB-LOC\tx\n3\t's\tO\t-\n", OSLO),
        ("a.bmes", "北 B-LOC\n京 E-LOC\n沪 S-LOC\n", [[("北京", "LOC"), ("沪", "LOC")]]),
        ("a.txt", "Ana PER\nLund PER\nleft O\n", [[("Ana Lund", "PER")]]),
        ("a.tsv", "Word\tTag\nOslo\tB-LOC\n\nRain\tO\n", [*OSLO, []]),
        ("a.csv", "Oslo,B-LOC\n,\nRain,O\n", [*OSLO, []]),
        ("a.csv", "sentence_id;word;tag\n1;in;O\n;;\n1;Oslo;U-LOC\n2;NA;O\n", [*OSLO, []]),
        ("a.csv", "tokens,ner_tags\n\"['in', 'Oslo']\",\"['O', 'B-LOC']\"\n", OSLO),
        ("a.jsonl", '{"text": "Oslo ", "entities": [{"start_offset": 0, "end_offset": 5, "label": "LOC"}]}', OSLO),
        ("a.jsonl", '{"text": "Rain", "answer": "accept", "tokens": [{"text": "Rain"}]}', [[]]),
        (
            "a.json",
            json.dumps(
                [
                    {
                        "data": {"body": "Oslo", "id": "ticket-12345"},
                        "annotations": annotations,
                        "predictions": [annotation("X")],
                    }
                    for annotations in (
                        [annotation("LOC", ground_truth=True, updated_at="2020"), annotation("X", updated_at="2021")],
                        [annotation("LOC", updated_at="2021"), annotation("X", updated_at="2020")],
                        [],
                    )
                ]
            ),
            OSLO * 2,
        ),
        (
            "a.json",
            json.dumps(
                [{"body": "Oslo", "id": 1, "ner": [region(0, 4, "LOC", "Oslo")], "annotator": 1, "annotation_id": 1}]
            ),
            OSLO,
        ),
        (
            "a.csv",
            f"annotation_id,annotator,id,label,ticket,updated_at\n1,1,1,{FLAT % 'X'},Oslo,2020\n"
            f"2,2,1,{FLAT % 'LOC'},Oslo,2021\n3,1,2,,Rain,2020\n,,3,,Later,\n",
            [*OSLO, []],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_ner_formats(file, name, content, expected):
    assert found(read("ner", file(name, content))) == expected


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.txt",
            "(3 (2 -LRB-) (4 (4 8\u00a01\\/2) (1 dull)))\n",
            [("(", "NEU"), ("8\u00a01/2", "VERY_POS"), ("dull", "NEG")],
        ),
        ("a.txt", "Bad fish soup.####Bad=O fish=T-NEG soup=T-NEG .=O\n", [("fish soup", "NEG")]),
        ("a.txt", "so 2\nso 2\n", [("so", "2"), ("so", "2")]),
        (
            "a.xml",
            '<sentences><sentence><text>M&amp;Ms ok</text><aspectTerms><aspectTerm term="M&amp;Ms" polarity="conflict" '
            'from="0" to="4"/></aspectTerms></sentence></sentences>',
            [("M&Ms", "CONFLICT")],
        ),
    ],
)
def test_sentiment_formats(file, name, content, expected):
    assert found(read("sentiment", file(name, content))) == [expected]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.conll", "Oslo B-LOC\nBergen B-LOC\nis 0\n", "line 3.*'0'"),
        ("a.jsonl", '{"tokens": ["a"], "ner_tags": [3]}', "numbers"),
        ("a.jsonl", '{"tokens": ["a", "b"], "ner_tags": ["O"]}', "2 words and 1 tags"),
        (
            "a.jsonl",
            '{"text": "in Oslo", "spans": [{"start": 0, "end": 4, "label": "X", "text": "Oslo"}]}',
            "says 'Oslo'",
        ),
    ],
)
def test_faults(file, name, content, message):
    with pytest.raises(toolkit.UserError, match=message):
        read("ner", file(name, content))


def test_conll_reads_back_as_the_same_records(cli, tmp_path):
    odd = {
        "id": 3,
        "text": " # a\r\nOslofjord =1",
        "spans": [{"start": 6, "end": 10, "label": "MY LABEL", "text": "Oslo"}],
    }
    records = [odd, *sample("ner")]
    cli(
        "convert",
        "--task",
        "ner",
        write_jsonl(tmp_path / "a.jsonl", records),
        "--to",
        "conll",
        "--output",
        tmp_path / "a.conll",
    )
    assert [{k: v for k, v in r.items() if k != "words"} for r in read("ner", tmp_path / "a.conll")] == records


@given(st.lists(st.sampled_from(["a " * 100, "Ok. ", "\n\n", "\n", "字" * 70, "B c d. " * 9]), max_size=8).map("".join))
def test_windows_own_each_word_once(text):
    words = split_words(text)
    cut = list(windows(text, words))
    assert [index for window in cut for index in range(window.own_start, window.own_stop)] == list(
        range(len(words.words))
    )
    assert all(w.start <= w.own_start < w.own_stop <= w.stop <= w.start + WHOLE for w in cut)


@given(st.text() | st.text("Ana Oslo.\n🙂\u0301"))
def test_every_spans_offsets_cut_out_its_text(loaded, text):
    spans = loaded.predict([text])[0]["spans"]
    assert all(text[span["start"] : span["end"]] == span["text"] and 0 <= span["score"] <= 1 for span in spans)
    assert all(earlier["end"] <= later["start"] for earlier, later in pairwise(spans))


@pytest.fixture(scope="module")
def loaded(tagger):
    return toolkit.load(tagger)


def test_learns_its_sample(loaded):
    assert loaded.test(sample("ner"))["f1"] > 75


@pytest.mark.parametrize("filler", ["It rained all day. ", "and then it rained "])
def test_long_text_is_read_to_its_end(loaded, filler):
    text = filler * 3000 + "and she flew to Oslo on Monday."
    assert {"start": text.index("Oslo"), "label": "LOC"}.items() <= loaded.predict([text])[0]["spans"][-1].items()


def test_nfc_and_nfd_get_the_same_prediction(loaded):
    ours, theirs = loaded.predict(
        [unicodedata.normalize(form, "José Núñez flew to Zürich.") for form in ("NFC", "NFD")]
    )
    assert (
        [(s["label"], s["score"]) for s in ours["spans"]] == [(s["label"], s["score"]) for s in theirs["spans"]] != []
    )


@pytest.mark.parametrize("change", [swap_spans, blend_names, recase])
def test_augmenting_keeps_the_labels_on_their_spans_and_the_other_words(change):
    examples = [
        {"words": ["Marlowe", "left", "Upper", "Thames", "today"], "spans": [[0, 1, 0], [2, 4, 1]]},
        {"words": ["in", "Bergen", "with", "Katarina", "Lindqvist"], "spans": [[1, 2, 1], [3, 5, 0]]},
    ] * 10

    def outline(example):
        words = [word.lower() for word in example["words"]]
        for first, stop, label in reversed(example["spans"]):
            words[first:stop] = [label]
        return words

    changed = change(examples, 0.9, np.random.default_rng(0))
    assert changed != examples
    assert list(map(outline, changed)) == list(map(outline, examples))
