import json
import random
import re
import unicodedata

import pandas
import pytest
from fastapi.testclient import TestClient
from helpers import fit_tiny, read_jsonl, shared_bytes
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn

import toolkit
from toolkit.io.pattern_tables import finder, read_patterns
from toolkit.serving.app import create_app
from toolkit.tasks._tagging.formats.records import span_record
from toolkit.tasks._tagging.patterns import Patterns
from toolkit.tasks._tagging.redaction import redacted
from toolkit.text.identifiers import BUILT_IN

ALL = ",".join(BUILT_IN)


def found(text, patterns=ALL):
    return [(span["text"], span["label"]) for span in Patterns(read_patterns(patterns)).added_to([], text)]


EXAMPLES = {
    "EMAIL": ["mira.holm+shop@mail.example.co.uk", "o'neil@example.org", "søren@blåbær.no", "ｍｉｒａ＠example.com"],
    "PHONE": ["+47 22 12 34 56", "(415) 555-2671", "415.555.2671 ext. 12", "020 7946 0958", "+49 (0)30 901820"],
    "IBAN": ["DE89 3704 0044 0532 0130 00", "gb82west12345698765432", "NO93\u00a08601\u00a01117\u00a0947"],
    "CARD": ["4111 1111 1111 1111", "3782-822463-10005", "5555555555554444", "4111\u20111111\u20111111\u20111111"],
    "URL": ["https://example.org/a_(b)?c=1#d", "www.example.museum", "example.com", "shop.example.fi/cart"],
    "IP": ["192.168.0.1", "2001:db8::8a2e:370:7334", "::ffff:10.0.0.1"],
}


@pytest.mark.parametrize(
    "frame", ["{}", "Use {}.", "It ({}) is mine", "Hei, {}, takk", "请用{}。", '"{}"', "is: {} or so"]
)
def test_each_kind_is_found_with_its_exact_edges(frame):
    for label, examples in EXAMPLES.items():
        assert [found(frame.format(own)) for own in examples] == [[(own, label)] for own in examples]


@pytest.mark.parametrize(
    "text",
    [
        "on 2024-03-15 at 12:30:45, or 15.03.2024 10:15",
        "4111 1111 1111 1112 fails its check digit",
        "version 1.2.3.4.5 of setup.py and notes.txt",
        "999.1.1.1 and std::vector and a@b",
        "it cost 12 500 000 kroner, or 3.14159265",
        "the seasons 1996-1997, order #4152552671 and ISBN 978-3-16-148410-0",
    ],
)
def test_other_numbers_and_names_are_left(text):
    assert found(text) == []


def test_neighbours_are_told_apart():
    text = "4111 1111 1111 1111 12/28, BE68 5390 0754 7034 from 415-555-2671 415-555-2672"
    assert [own for own, _ in found(text)] == [
        "4111 1111 1111 1111",
        "BE68 5390 0754 7034",
        "415-555-2671",
        "415-555-2672",
    ]


def test_any_valid_card_or_iban_is_found():
    draw = random.Random(0)
    for _ in range(100):
        digits = "".join(draw.choices("0123456789", k=18))
        card = f"4{digits[:14]}" + luhn.calc_check_digit(f"4{digits[:14]}")
        account = iban.format(f"DE{iban.calc_check_digits(f'DE00{digits}')}{digits}")
        assert found(f"pay {card} into {account} today") == [(card, "CARD"), (account, "IBAN")]


@pytest.mark.parametrize("unit", ["a", "a.", "1", "1 ", "a@", "a-", ":", "AB12 ", "(", "http://)"])
def test_hostile_text_ends(unit):
    """With a time that grew as the square of the length, this would take many minutes."""
    assert len(found(unit * 20_000 + "!", [ALL, ["(a+)+$", "X"]])) <= 20_000


@given(
    st.text("ab é1٣_-", max_size=12), st.sampled_from([r"\w+", r"\d+", r"[\w-]+", r"\S+", r"\W", r"[^\d]b", r"a|é\s?"])
)
def test_an_expression_matches_as_in_python(text, expression):
    assert list(finder(expression)(text)) == [match.span() for match in re.finditer(expression, text)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'pattern,label\n"(?:INV|ORD)-\\d{2,6}",ORDER\n'),
        ("a.tsv", "(?:INV|ORD)-\\d{2,6}\tORDER\n"),
        ("a.csv", "Label;Regex\nORDER;(?:INV|ORD)-\\d{2,6}\n"),
        ("a.json", '{"(?:INV|ORD)-\\\\d{2,6}": "ORDER"}'),
    ],
)
def test_a_table_of_expressions(name, content, file):
    assert found("😀 See INV\u20111234.", file(name, content)) == [("INV\u20111234", "ORDER")]


@pytest.mark.parametrize(
    ("patterns", "cause"), [("emial", "Did you mean"), ({"(?<=a)b": "X"}, "lookbehind"), ({"a": ""}, "has no label")]
)
def test_bad_patterns_are_refused(patterns, cause):
    with pytest.raises(toolkit.UserError, match=cause):
        read_patterns(patterns)


def test_a_match_wins_over_the_model_and_any_threshold(tagger):
    model = toolkit.load(tagger)
    text = "Ana Lund left Oslo on Monday."
    assert "Oslo" in [span["text"] for span in model.predict([text])[0]["spans"]]
    (output,) = model.predict([text], patterns={"lo on": "X"})
    assert [span["text"] for span in output["spans"] if span["start"] > 9] == ["lo on"]
    assert model.predict([text], patterns={"lo on": "X"}, min_score=1.0)[0]["spans"][-1]["source"] == "patterns"


def test_a_model_stores_its_patterns_and_a_call_adds_to_them(tmp_path, file, cli):
    table = file("own.csv", "pattern,label\nINV-\\d+,ORDER\n")
    fit_tiny("ner", tmp_path / "m", patterns=["email", table], trainer={"max_steps": 1})
    table.unlink()
    (output,) = read_jsonl(cli("predict", tmp_path / "m", "a@b.org INV-7 10.0.0.1", "--patterns", "ip").out)
    assert [span["label"] for span in output["spans"]] == ["EMAIL", "ORDER", "IP"]
    assert str(tmp_path).encode() not in shared_bytes(tmp_path / "m")
    assert "regular expressions" in (tmp_path / "m/README.md").read_text("utf-8")


def test_a_match_counts_as_wrong_only_where_its_label_was_marked(tagger):
    model = toolkit.load(tagger)
    gold = model.predict(["Ana Lund left Oslo, says a@b.org", "so does c@d.org"], patterns=["email"])
    for record in gold:
        record["spans"] = [span for span in record["spans"] if span["label"] != "EMAIL"]
    assert model.test(gold, patterns=["email"])["f1"] == 100

    gold[1]["spans"] = [{"start": 8, "end": 15, "label": "EMAIL", "text": "c@d.org"}]
    assert model.test(gold, patterns=["email"])["precision/EMAIL"] == 50


def test_a_term_that_looks_like_an_expression_gets_a_hint(tagger, cli, file):
    assert "use --patterns" in cli("predict", tagger, "a", "--terms", file("a.csv", "INV-\\d+,ORG\n")).err
    assert "--patterns" not in cli("predict", tagger, "a", "--terms", file("b.csv", "C++ (language),ORG\n")).err


# Redaction.


@given(st.lists(st.tuples(st.integers(0, 7), st.integers(1, 4)), max_size=5))
def test_no_character_of_any_span_is_left(places):
    text = "一二三四五六七八九十百"
    spans = [span_record(text, start, start + length, "X") for start, length in places]
    output = redacted({"text": text, "spans": spans})
    hidden = {character for span in spans for character in span["text"]}
    assert output["text"].replace("[X]", "") == "".join(own for own in text if own not in hidden)
    assert hidden.isdisjoint(json.dumps(output, ensure_ascii=False))
    assert all(output["text"][span["start"] : span["end"]] == "[X]" for span in output["spans"])


def test_the_same_words_are_hidden_wherever_else_they_stand():
    text = "Ana wrote. Ask Ana, not Anatol."
    record = {"id": 7, "file": "Ana.txt", "meta": {"to": ["Ana"]}, "text": text, "words": [[0, 3]]}
    output = redacted(record | {"spans": [span_record(text, 0, 3, "PER")]})
    assert output["text"] == "[PER] wrote. Ask [PER], not Anatol."
    assert (output["id"], output["file"], output["meta"], "words" in output) == (
        7,
        "[PER].txt",
        {"to": ["[PER]"]},
        False,
    )


def test_a_span_that_a_match_only_touches_is_still_hidden():
    text = "Mira mira@example.org"
    spans = Patterns(["email"]).added_to([span_record(text, 0, 9, "PER")], text, covers_all=True)
    assert redacted({"text": text, "spans": spans})["text"] == "[PER][EMAIL]"


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xlsx", "a.parquet", "text", "page"])
def test_no_output_holds_the_original(name, tagger, cli, file, tmp_path):
    rows = ['{"subject": "From mira@example.org", "text": "Mail mira@example.org in Oslo", "score": "Oslo"}']
    source = file("in.jsonl", "\n".join([*rows, '{"text": ["mira@example.org in Oslo"]}']))
    out = tmp_path / name
    words = {"text": ["predict", "--format", "text", "--output"], "page": ["explain", "--out"]}
    verb, *flags = words.get(name, ["predict", "--output"])
    asked = ["--input", source, "--patterns", "email", "--terms", file("t.csv", "Oslo,LOC\n"), "--redact", "--skip-bad"]
    assert cli(verb, tagger, *asked, *flags, out).status == 0
    read = {"a.xlsx": pandas.read_excel, "a.parquet": pandas.read_parquet}.get(name)
    written = unicodedata.normalize("NFC", read(out).to_csv() if read else out.read_text("utf-8"))
    assert ("[EMAIL]" in written, "mira" in written, "Oslo" in written) == (True, False, False)


def test_the_server_redacts_and_opens_no_file(tagger, file):
    client = TestClient(create_app(toolkit.load(tagger)), base_url="http://localhost")
    asked = {"inputs": ["mail a@b.org"], "patterns": ["email"], "redact": True}
    assert client.post("/predict", json=asked).json()["outputs"][0]["text"].endswith(" [EMAIL]")
    named = asked | {"patterns": [str(file("a.csv", "a,X\n"))]}
    assert client.post("/predict", json=named).status_code == 422


def test_redacted_text_is_not_scored(tagger, cli):
    assert "--redact" in cli("test", tagger, "--redact").err


@pytest.mark.parametrize("row", ["6-4 4-6 7-6 6-2", "71 64 .526 10", "639.55 639.38", "4 3 1 0 10 6 10"])
def test_a_row_of_scores_is_no_phone_number(row):
    assert Patterns(["phone"]).added_to([], f"Oslo {row}") == []
