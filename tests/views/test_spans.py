from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.tasks._tagging.view import TaggingView
from toolkit.views.spans import marked_text

TEXT = "a<b &c 😀d'e"


def span(start, end, label, **more):
    return {"start": start, "end": end, "label": label} | more


@pytest.mark.parametrize(
    ("spans", "written"),
    [
        ([span(0, 15, "ORG"), span(8, 15, "LOC")], "[Bank of [England](LOC)](ORG) notes"),
        ([span(8, 15, "LOC"), span(8, 15, "ORG")], "Bank of [[England](ORG)](LOC) notes"),
        ([span(0, 15, "ORG"), span(8, 21, "MISC")], "[Bank of [England](MISC…)](ORG)[ notes](MISC)"),
        ([span(0, 4, "ORG", source="terms")], "[Bank](ORG, term list) of England notes"),
        ([], "Bank of England notes"),
    ],
)
def test_plain_text_and_the_terminal_show_every_span(spans, written):
    view = TaggingView()
    record = {"text": "Bank of England notes", "spans": spans}
    assert view.plain_text(record) == written
    assert "".join(f"[{text}]({label})" if label else text for text, label in view.display(record)) == written


def labels_by_character(element, hues=()):
    """Each character of the drawing, with the colours of the marks around it."""
    found = [(character, set(hues)) for character in element.text or ""]
    for child in element:
        if child.tag == "mark":
            found += labels_by_character(child, (*hues, child.get("style").partition(";")[0]))
        found += [(character, set(hues)) for character in child.tail or ""]
    return found


@given(st.lists(st.sets(st.integers(0, len(TEXT)), min_size=2, max_size=2).map(sorted), max_size=4))
def test_each_character_stands_once_within_the_marks_of_just_its_spans(edges):
    hues = {"PER": "--hue:275", "LOC": "--hue:190", "ORG": "--hue:40", "MISC": "--hue:85"}
    spans = [span(start, end, label) for (start, end), label in zip(edges, hues, strict=False)]
    drawn = ElementTree.fromstring(marked_text(TEXT, spans))
    assert labels_by_character(drawn) == [
        (character, {hues[one["label"]] for one in spans if one["start"] <= place < one["end"]})
        for place, character in enumerate(TEXT)
    ]
    assert sorted(caption.text for caption in drawn.iter("small")) == sorted(one["label"] for one in spans)


def test_a_match_of_a_term_list_is_marked_as_such_and_shows_no_confidence():
    spans = [span(0, 3, "PER", score=0.9), span(9, 13, "LOC", score=1.0, source="terms")]
    found, listed = ElementTree.fromstring(marked_text("Ana left Oslo", spans))
    assert (found.get("class"), found.findtext("small")) == ("", "PER 90%")
    assert (listed.get("class"), listed.findtext("small")) == ("listed", "LOC · term list")
