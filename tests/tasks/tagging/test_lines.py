"""A line that its writer ended is a cut, and one that only wraps isn't."""

import textwrap

import pytest
from helpers import ROOT, sample

import toolkit

TEXTS = [record["text"] for record in sample("ner")]


def marked(record):
    return [(" ".join(span["text"].split()), span["label"]) for span in record["spans"]]


@pytest.fixture(params=["engine", "torch", "format 1"])
def model(request, tagger):
    if request.param == "format 1":
        return toolkit.load(ROOT / "tests/fixtures/format-1/ner")
    return toolkit.load(tagger, runtime="torch" if request.param == "torch" else None)


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
@pytest.mark.parametrize("lines", [["Maria", "Peter", "Anna"], [text for text in TEXTS if len(text) < 40][:4]])
def test_each_line_is_tagged_as_it_would_be_alone(model, lines, line_break):
    (together,) = model.predict([line_break.join(lines)], document_memory=0)
    assert marked(together) == [span for alone in model.predict(lines, document_memory=0) for span in marked(alone)]


def test_wrapped_text_is_tagged_as_flowing_text(model):
    flowing = " ".join(text for text in TEXTS[:6] if text[-1] == ".")
    wrapped = textwrap.fill(flowing, 60, break_on_hyphens=False)
    first, second = model.predict([flowing, wrapped])
    assert marked(first) == marked(second) != []
