import json
import re

import numpy as np
import pytest
from helpers import fit_tiny, untrained
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit
from toolkit.io.term_tables import GLOSSARY, read_term_table
from toolkit.tasks._generation.task import plain_units
from toolkit.tasks.translation.glossary import Glossary, glossary_of
from toolkit.tasks.translation.passages import plain_passage
from toolkit.tasks.translation.segments import Segment, Tag, insert_tags
from toolkit.text.words import gaps_and_words


@pytest.fixture(scope="module")
def model(joint):
    return toolkit.load(joint)


def translated(model, text, **settings):
    return model.predict([text], "translation", **settings)[0]["target"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("hot dogs and a DOG, a hot  dog", [["Köter", "Töle"], ["Hotdog"]]),
        ("Red cars, red apple", [["Rot"], ["rot"]]),
        ("Apple tells us of the US", [["Apple"], ["USA"]]),
        ("Ana’s T-Shirt", [["von Ana"], ["T-Shirt"]]),
        ("我爱北京。", [["Peking"]]),
    ],
)
def test_terms_are_found_as_whole_words(text, expected):
    pairs = "dog=Köter,dog=Töle,hot dog=Hotdog,red=rot,Apple=,US=USA,Ana's=von Ana,t-shirt=,北京=Peking"
    glossary = Glossary(pair.split("=") for pair in pairs.split(","))
    assert [term.targets for term in glossary.find(plain_units(text))] == expected


@pytest.mark.parametrize("text", ["English,German\ndog,Hund", "de-DE\ten\nHund\tdog", "dog\u200b;Hund\ncat;Katze"])
def test_a_header_of_languages_is_no_term_and_gives_the_direction(file, text):
    glossary = glossary_of(read_term_table(file("terms.csv", text), GLOSSARY), ("en", "de"))
    assert [term.targets for term in glossary.find(plain_units("an English dog en route"))] == [["Hund"]]


def test_a_mapping_has_no_header():
    glossary = glossary_of(read_term_table({"it": "es", "dog": "Hund"}, GLOSSARY), ("en", "de"))
    assert [term.targets for term in glossary.find(plain_units("it is a dog"))] == [["es"], ["Hund"]]


def test_the_search_waits_for_a_repeated_term_only_a_few_times(model):
    source = plain_units("dog " * 600)
    segment = Segment(source)
    segment.terms = list(Glossary([("dog", "Hund")]).find(source))
    assert (len(segment.terms), len(segment.phrases(model.tokenizer))) == (600, 3)


@pytest.mark.parametrize("search", [{"beam": 1}, {"n_best": 3, "prune": 2}])
def test_every_term_is_in_every_output(model, search):
    glossary = {"dog": "Vierbeiner", "cat": "kleine Mieze", "book": "", "house": "Haus №5"}
    sources = ["The dog sees the cat.", "We read the book. The house is old.", "We eat."]
    required = [["Vierbeiner", "kleine Mieze"], ["book", "Haus №5"], []]
    found = model.predict(sources, "translation", glossary=glossary, **search)
    for record, terms in zip(found, required, strict=True):
        for output in [record, *record.get("alternatives", [])]:
            assert all(re.search(rf"\b{term}\b", output["target"]) for term in terms)
    assert found[2]["target"] == translated(model, sources[2], **search)
    assert found[0]["target"] == translated(model, sources[0], glossary=glossary, **search)


def test_a_term_that_the_model_writes_anyway_changes_nothing(model):
    plain = model.predict(["The dog sleeps."], "translation")
    word = gaps_and_words(plain[0]["target"])[1]
    assert model.predict(["The dog sleeps."], "translation", glossary={"dog": word}) == plain


def test_a_glossary_file_in_predict_test_and_fit(cli, joint, file, tmp_path):
    path = file("terms.csv", "\ufeffEnglish;German\r\ndog;Vierbeiner\r\nAcme;\r\n")
    target = json.loads(cli("predict", joint, "--task", "translation", "Acme has a dog.", "--glossary", path).out)
    assert {"Acme", "Vierbeiner"} <= set(gaps_and_words(target["target"]))
    gold = file("gold.jsonl", json.dumps({"source": "Acme has a dog.", "target": target["target"]}))
    scored = cli("test", joint, "--task", "translation", "--test", gold, "--glossary", path, "--json")
    assert json.loads(scored.out)["translation"]["chrf"] == pytest.approx(100)
    assert cli("predict", joint, "--task", "summarization", "Hi", "--glossary", path).status == 2

    fit_tiny("translation", tmp_path / "m", train=gold, val=gold, search={"glossary": str(path)})
    path.unlink()
    assert "Vierbeiner" in translated(toolkit.load(tmp_path / "m"), "a dog")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://a.org/x_(y)?q=1&r=%20. Or (www.b.de/c), example.com!", "https://a.org/x_(y)?q=1&r=%20|www.b.de/c|example.com"),
        ("Write to ana.ø+x@mail.example.co.uk.", "ana.ø+x@mail.example.co.uk"),
        ("{name}, {{ user.id }}, ${sum}, {0:>5}, user_{id}s", "{name}|{{ user.id }}|${sum}|{0:>5}|user_{id}s"),
        ("%s, %(n)d, %1$s, %.2f%%, %dx%d, %1, $HOME", "%s|%(n)d|%1$s|%.2f%%|%dx%d|%1|$HOME"),
        ('<a href="http://x.org/">Go</a> <name><br/>', '<a href="http://x.org/">|</a>|<name>|<br/>'),
        ("请看https://a.cn/b。你好{name}先生", "https://a.cn/b|{name}"),
        ("50% of $5 is < 3 & > 2, 100%ig, e.g. at 3.50 @ home", ""),
    ],
)  # fmt: skip
def test_what_must_come_through_is_found(text, expected):
    assert "|".join(text[start:end] for start, end, *_ in plain_passage(text).marks) == expected


MARKS = ["{name}", "%s", "%d", "{}", "<b>", "</b>", "<br>", "<i x='a. B'>", "https://a.org/?b", "ana@mail.org", "<who>"]


@settings(max_examples=25)
@given(st.lists(st.sampled_from([*MARKS, "The dog", "sees", "us.", ",", "\n"]), max_size=8))
def test_placeholders_and_tags_always_come_through(model, words):
    target = translated(model, " ".join(words), beam=2)
    assert {mark: target.count(mark) for mark in MARKS} == {mark: words.count(mark) for mark in MARKS}
    for in_order in (r"%s|%d|\{\}", "</?b>|<br>"):
        assert re.findall(in_order, target) == re.findall(in_order, " ".join(words))


@pytest.mark.parametrize("decoder", [{"attention": "none"}, {"max_source": 14}])
def test_even_from_a_model_that_knows_nothing(decoder):
    model = untrained("translation", [{"source": "The dog", "target": "Der Hund"}], decoder=decoder)[0].model()
    source = "The old <b>dog</b> of {name} and the young dog of %s walk to the <i>sea</i>."
    for limit in ({}, {"max_length": 1}):
        target = translated(model, source, glossary={"sea": "Meer"}, beam=1, **limit)
        assert sorted(re.findall(r"</?[bi]>|\{name\}|%s", target)) == ["%s", "</b>", "</i>", "<b>", "<i>", "{name}"]
        assert "Meer" in target


def test_markup_around_sentences_is_left_as_it_is(model):
    first, second = (translated(model, text) for text in ("The dog sleeps", "We eat."))
    page = "<h1>{}</h1><p> <b>{}</b> https://a.org/b</p>"
    assert translated(model, page.format("The dog sleeps", "We eat.")) == page.format(first, second)
    assert translated(model, "The dog\nsleeps. We eat.") == translated(model, "The dog sleeps. We eat.")
    assert "{name}" in model.explain("We see {name}.", "translation").html


def test_tags_follow_the_attention():
    # "a <b>black</b> dog ." becomes four words, two of them for the adjective.
    alignment = np.eye(4)[[0, 1, 1, 2, 3]]
    tags = [Tag(1, "<b>", "next"), Tag(2, "</b>", "previous"), Tag(3, "<img/>", "previous")]
    assert insert_tags(gaps_and_words("ein ganz schwarzer Hund."), tags, alignment) == (
        "ein <b>ganz schwarzer</b> Hund<img/>."
    )


def test_a_link_keeps_a_text_wherever_the_attention_is():
    tags = [Tag(1, "[", "next"), Tag(2, "](url)", "previous")]
    for unit in range(4):
        assert re.search(
            r"\[\w+[ \w]*\]", insert_tags(gaps_and_words("ein sehr alter Hund"), tags, np.eye(4)[[unit] * 4])
        )


@pytest.mark.parametrize("placeholder", ["%d.5", "%d,%d", "1.%d", "{n}:{count}"])
def test_a_placeholder_inside_a_number_comes_through_a_sentence_in_parts(placeholder):
    model = untrained("translation", [{"source": "The dog", "target": "Der Hund"}], decoder={"max_source": 14})[
        0
    ].model()
    target = translated(model, f"The dog and the dog eat {placeholder} dogs and the dog", beam=1)
    assert re.findall(r"%d|\{\w+\}", target) == re.findall(r"%d|\{\w+\}", placeholder)


def test_a_number_in_a_glossary_target_is_no_stand_in(model):
    target = translated(model, "The dog sees %d cats.", glossary={"dog": "Hund 23"})
    assert "Hund 23" in target
    assert target.count("%d") == 1
