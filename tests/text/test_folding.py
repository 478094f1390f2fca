"""Text as PDFs, phones and web pages write it is read as the plain text, with offsets into what was written."""

import pytest
from helpers import fit_tiny
from hypothesis import given
from hypothesis import strategies as st

import toolkit
from toolkit.text.folding import fold
from toolkit.text.words import Splitter, split_words


def full_width(text):
    return "".join(chr(ord(own) + 0xFEE0) if "!" <= own <= "~" else own for own in text)


WRITINGS = {
    "zero-width space": lambda word: f"{word[:2]}\u200b{word[2:]}",
    "soft hyphen": lambda word: f"{word[:2]}\u00ad{word[2:]}",
    "marks of direction": lambda word: f"\u202a\u200f{word}\u202c",
    "full width": full_width,
    "broken line": lambda word: f"{word[:2]}-\n{word[2:]}",
}
every_writing = pytest.mark.parametrize("written", WRITINGS.values(), ids=WRITINGS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Jean\u2011Luc’s oﬃce", "Jean-Luc's office"),
        ("Ｏｓｌｏ１２ 𝐁𝐨", "Oslo12 Bo"),
        ("\ufeffOs\u200dlo\u2060 \u2066Bo\u2069", "Oslo Bo"),
        ("Black-\r\n  burn, Jean-\nPierre and NA-\nTO", "Blackburn, Jean-Pierre and NATO"),
        ("Os\u00ad\nlo", "Oslo"),
    ],
)
def test_typesetting_is_undone(text, expected):
    assert fold(text).text == expected


@pytest.mark.parametrize(
    "text", ["می\u200cخواهم", "क्\u200dष", "👩\u200d💻 ❤\ufe0f 1\ufe0f\u20e3", "m² ½ ™", "1990-\n95", "a -\nb"]
)
def test_spelling_and_meaning_stay(text):
    assert fold(text).text == text


def test_a_compound_of_known_words_keeps_its_hyphen():
    assert fold("London-\nbased news-\npaper", {"London", "based", "news", "paper", "newspaper"}.__contains__).text == (
        "London-based newspaper"
    )


@given(st.text() | st.text("aB -\n\u00ad\u200b\u200dﬁＯ’\u0301ی"))
def test_offsets_are_in_order_and_lose_no_visible_word(text):
    found = split_words(text, Splitter())
    assert all(0 <= start < end <= len(text) for start, end in zip(found.starts, found.ends, strict=True))
    assert found.starts == sorted(found.starts)
    covered = {place for start, end in zip(found.starts, found.ends, strict=True) for place in range(start, end)}
    assert all(place in covered for place, own in enumerate(text) if own.isascii() and own.isalnum())


@every_writing
@pytest.mark.parametrize("runtime", ["torch", None])
def test_a_tagger_finds_the_same_names(tagger, written, runtime):
    model = toolkit.load(tagger, runtime=runtime)
    plain, other = model.predict([f"She flew to {name} on Monday." for name in ("Oslo", written("Oslo"))])
    assert [(span["label"], span["score"]) for span in other["spans"]] == [
        (span["label"], pytest.approx(span["score"], abs=1e-3)) for span in plain["spans"]
    ]
    span = other["spans"][0]
    assert other["text"][span["start"] : span["end"]] == span["text"] == written("Oslo").strip("\u202a\u200f\u202c")


@every_writing
def test_a_term_is_found(tagger, written):
    (found,) = toolkit.load(tagger).predict([f"She took {written('aspirin')} today."], terms={"aspirin": "DRUG"})
    assert [fold(span["text"]).text for span in found["spans"] if span["label"] == "DRUG"] == ["aspirin"]


@every_writing
def test_a_glossary_and_a_translator_read_the_plain_word(joint, written):
    sources = [f"The {word} sleeps." for word in ("dog", written("dog"))]
    plain, other = toolkit.load(joint).predict(sources, "translation", glossary={"dog": "Vierbeiner"})
    assert "Vierbeiner" in other["target"]
    assert (other["source"], other["target"]) == (sources[1], plain["target"])


@every_writing
def test_documents_are_searched_by_the_plain_word(joint, written, file):
    files = [file("a.txt", "The kettle is red."), file("b.txt", f"The {written('zeppelin')} is blue.")]
    (found,) = toolkit.load(joint).predict(["What zeppelin?"], "qa", documents=files, passages=1)
    assert found["answers"][0]["file"].endswith("b.txt")


def test_a_target_is_never_folded(tmp_path):
    pairs = [{"source": "it’s ﬁne", "target": "„ﬁ’n“"}] * 200
    options = {"epochs": 12, "training": {"learning_rate": 0.03}, "names": {"share": 0, "code_switch": 0}}
    model = fit_tiny("translation", tmp_path, train=pairs, val=pairs[:1], **options)
    assert model.predict(["it's fine"])[0]["target"] == "„ﬁ’n“"
