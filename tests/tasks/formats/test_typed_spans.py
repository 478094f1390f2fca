import pytest
from helpers import read, sample
from hypothesis import given
from hypothesis import strategies as st

from toolkit import UserError
from toolkit.tasks._tagging.formats.records import span_record
from toolkit.tasks.ner import NerTask


def spans(path):
    return [
        (own["text"], [(span["start"], span["text"], span["label"]) for span in own["spans"]])
        for own in read("ner", path)
    ]


def test_brackets_nest_and_others_are_text(file):
    lines = "[Bank of [Oslo](LOC)](ORG) [sic] rose.\nSee [this](https://a.org/b) and [that](b.md).\n"
    assert spans(file("a.txt", lines)) == [
        ("Bank of Oslo [sic] rose.", [(0, "Bank of Oslo", "ORG"), (8, "Oslo", "LOC")]),
        ("See [this](https://a.org/b) and [that](b.md).", []),
    ]


def test_what_format_text_prints_reads_back(file):
    records = [{key: record[key] for key in ("text", "spans")} for record in sample("ner")]
    assert read("ner", file("a.txt", "\n".join(map(NerTask.view.plain_text, records)))) == records


@given(st.lists(st.tuples(st.sampled_from(["a", "é😀", "[b]", "(c)"]), st.booleans()), max_size=6))
def test_any_marked_words_read_back(tmp_path_factory, words):
    words = [("x", True), *words]
    text = " ".join(word for word, _ in words)
    starts = [len(" ".join(word for word, _ in words[:number])) + bool(number) for number in range(len(words))]
    marked = [
        span_record(text, at, at + len(word), "X") for at, (word, is_in) in zip(starts, words, strict=True) if is_in
    ]
    path = tmp_path_factory.getbasetemp() / "brackets.txt"
    path.write_text(NerTask.view.plain_text({"text": text, "spans": marked}), "utf-8")
    assert read("ner", path) == [{"text": text, "spans": marked}]


def test_a_table_without_offsets(file):
    text = "Paris Hilton left Paris for Parisville"
    rows = f"text,span,label\n{text},Paris,LOC\n{text},Paris Hilton,PER\nBo met Bo,Bo,PER\n,Bo,ORG\nIt rains,,\n"
    assert spans(file("a.csv", rows)) == [
        (text, [(0, "Paris Hilton", "PER"), (18, "Paris", "LOC")]),
        ("Bo met Bo", [(0, "Bo", "PER"), (7, "Bo", "ORG")]),
        ("It rains", []),
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "text,span,label\nBo met Bo,Bo,PER\n", "line 2: the span 'Bo' occurs twice"),
        ("a.csv", "text,span,label\nBo left,Al,PER\n", "isn't in its text"),
        ("a.csv", "text,span,label\nBo left,Bo,\n", "has no label"),
        ("a.csv", "text,span,label,start,end\nBo left,Bo,PER,3,7\n", "is 'left' in the text, but says 'Bo'"),
        ("a.txt", "[Bo](PER) left\nAl](PER) came\n", "line 2: has .* with no \\["),
        ("a.txt", "[a [b](X…)](Y)[ c](X)\n", "spans that cross"),
    ],
)
def test_what_is_unclear_is_said(name, content, cause, file):
    with pytest.raises(UserError, match=cause):
        read("ner", file(name, content))
