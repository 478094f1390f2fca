"""Offsets are moved on evidence alone."""

import unicodedata

import pytest
from helpers import read, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from toolkit import UserError
from toolkit.text.offsets import COUNTINGS, UTF16, Counting

MIRA = [("Mira", "PER"), ("Oslo", "LOC")]
#: The ways to lay a span out without quoting it, each with the key of their list.
LAYOUTS = {
    "doccano": lambda spans: {"label": spans},
    "doccano's relations": lambda spans: {
        "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in spans]
    },
    "Label Studio": lambda spans: {"label": [{"start": a, "end": b, "labels": [c]} for a, b, c in spans]},
    "spaCy": lambda spans: {"entities": spans},
    "ours": lambda spans: {"spans": [{"start": a, "end": b, "label": c} for a, b, c in spans]},
}


@pytest.fixture
def found(tmp_path):
    def spans(*records):
        records = read("ner", write_jsonl(tmp_path / "a.jsonl", records))
        return [(span["text"], span["label"]) for record in records for span in record["spans"]]

    return spans


def counted(text, counting):
    """The length of a text, spelled out for each way to count."""
    text = unicodedata.normalize("NFC", text) if counting.composed else text
    if counting.breaks != "as they are":
        text = text.replace("\r\n", "\n").replace("\n", "\n" if counting.breaks == "CRLF as one" else "\r\n")
    return len(text.encode("utf-16-le")) // 2 if counting.utf16 else len(text)


def miscounted(counting, line_break):
    text = f"Cafe\u0301 😀{line_break}{line_break}Mira left{line_break}🎉 for Oslo today"
    starts = [counted(text[: text.index(name)], counting) for name, _ in MIRA]
    return text, [[start, start + 4, label] for start, (_, label) in zip(starts, MIRA, strict=True)]


@given(
    st.lists(st.sampled_from(["a", "字", "e\u0301", "\u1109\u1165", "😀", "\n", "\r\n"]), max_size=12),
    st.sampled_from(COUNTINGS),
)
def test_recounting_undoes_each_way_to_count(parts, counting):
    recount = counting.recounter("".join(parts))
    for stop in range(len(parts) + 1):
        before = "".join(parts[:stop])
        assert recount(counted(before, counting)) == len(before)


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
@pytest.mark.parametrize("counting", COUNTINGS, ids=str)
@pytest.mark.parametrize("quoted", [1, 2])
def test_a_quote_proves_any_way_to_count(found, counting, line_break, quoted):
    text, spans = miscounted(counting, line_break)
    record = LAYOUTS["ours"](spans)
    for span, (name, _) in zip(record["spans"][-quoted:], MIRA[-quoted:], strict=True):
        span["text"] = name
    assert found({"text": text} | record) == MIRA


@pytest.mark.parametrize("tool", ["doccano", "doccano's relations", "Label Studio"])
@pytest.mark.parametrize("counting", [Counting(), UTF16, Counting(True, "CRLF as one")], ids=str)
def test_a_tool_in_a_browser_needs_no_quote(found, tool, counting):
    text, spans = miscounted(counting, "\r\n")
    assert found({"text": text} | LAYOUTS[tool](spans)) == MIRA


@pytest.mark.parametrize("layout", ["spaCy", "ours"])
def test_other_offsets_stay_and_a_better_reading_is_told(found, layout, capsys):
    text, spans = miscounted(UTF16, "\n")
    assert found({"text": text} | LAYOUTS[layout](spans)) == [("ira", "PER"), ("lo t", "LOC")]
    assert "would cut fewer if they were counted in UTF-16" in capsys.readouterr().err


def test_doccanos_record_that_cuts_words_either_way_is_bad(found):
    with pytest.raises(UserError, match="its spans cut words"):
        found({"text": "😀 Miras trip to Oslo today", "label": [[3, 7, "PER"], [17, 21, "LOC"]]})


@pytest.mark.parametrize("layout", LAYOUTS)
@given(
    st.lists(
        st.tuples(st.sampled_from(["Mira", "Oslo", "by"]), st.sampled_from([" ", "\n", "\r\n", " 😀 "])), min_size=2
    ),
    st.booleans(),
)
def test_a_blank_span_or_one_past_the_end_moves_no_other(found, layout, parts, is_empty):
    text = "Note\n\n"
    spans = []
    for word, gap in parts:
        spans.append([len(text), len(text) + len(word), "X"])
        text += word + gap
    blank = [spans[0][1], spans[0][1] + (not is_empty), "X"]
    assert found({"text": text} | LAYOUTS[layout]([*spans, blank])) == [(word, "X") for word, _ in parts]
    with pytest.raises(UserError, match="ends past its text"):
        found({"text": text} | LAYOUTS[layout]([*spans, [spans[-1][0], counted(text, UTF16) + 1, "X"]]))


def test_blank_spans_are_counted(found, capsys):
    assert found(*[{"text": "Mira left", "label": [[0, 4, "PER"], [4, 5, "PER"]]}] * 2) == [("Mira", "PER")] * 2
    assert "2 records: a blank span was dropped" in capsys.readouterr().err


@pytest.mark.parametrize("units", [1, 2])
def test_the_rest_of_the_file_settles_what_one_record_cannot(found, units):
    records = [{"text": text, "label": [[2 + units, 4 + units, "LOC"]]} for text in ("😀我在北京上班", "😀在，上海。")]
    assert found(*records) == [("北京", "LOC"), ("上海", "LOC")]


def test_a_tie_is_reported_and_a_span_inside_a_word_is_left(found, capsys):
    assert found({"text": "😀我在北京上班", "label": [[4, 6, "LOC"]]}) == [("北京", "LOC")]
    assert "fit in two ways" in capsys.readouterr().err
    assert found({"text": "Dose 😀\ntake 20mg daily", "label": [[12, 14, "N"]]}) == [("20", "N")]
