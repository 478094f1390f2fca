import unicodedata
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.config.groups import BackboneSettings
from toolkit.data.batching import BatchPlan
from toolkit.text import lexicon, words
from toolkit.text.features import shape
from toolkit.text.padding import rounded_up
from toolkit.text.sentences import split_sentences
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words
from toolkit.text.words import join_words, split_words

TOKENIZER = Tokenizer.train(
    count_words(["Ana left Oslo, and Ana's T-shirt stayed in 哈尔滨."] * 3),
    BackboneSettings(vocabulary=400, piece_count=2),
)
TEXTS = st.text() | st.text(" \n\t'’.,:-s1aé\u0301哈ก\u200d\x1c🙂<>")


@given(TEXTS)
def test_any_text_survives_the_tokenizer(text):
    assert TOKENIZER.decode(TOKENIZER.encode(text)) == text


def test_special_pieces_stay_text():
    assert min(TOKENIZER.encode("<pad><end> <start>")) >= lexicon.JOIN
    assert TOKENIZER.pieces_of(["<end>"]) != [[lexicon.END]]


@given(TEXTS)
def test_offsets_cut_out_the_words_and_miss_only_whitespace(text):
    found = split_words(text)
    assert found.words == [words.nfc(text[a:b]) for a, b in zip(found.starts, found.ends, strict=True)]
    assert not "".join(words.gaps_and_words(text)[::2]).strip()


@given(st.text(st.characters(max_codepoint=127)) | st.text("1.,:'stdA "))
def test_the_ascii_splitter_agrees_with_the_general_one(text):
    for splitter in (words.COARSE, words.FINE):
        assert words._ASCII_WORD[splitter].split(text) == words._WORD[splitter].split(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ana's dog, 3.5kg!", ["Ana", "'s", "dog", ",", "3.5", "kg", "!"]),
        ("住在Oslo市", ["住", "在", "Oslo", "市"]),
        ("ที่นี่", ["ที่", "นี่"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("Ọ̀yọ́ 한국어", ["Ọ̀yọ́", "한국어"]),
        ("👩‍👩‍👧🇳🇴", ["👩‍👩‍👧", "🇳🇴"]),
    ],
)
def test_words_in_either_normal_form(text, expected):
    for form in ("NFC", "NFD"):
        assert split_words(unicodedata.normalize(form, text)).words == [words.nfc(word) for word in expected]


@given(st.text("Xx-", max_size=20))
def test_a_shape_keeps_two_of_each_run(word):
    assert shape(word) == "".join(letter * min(len(list(run)), 2) for letter, run in groupby(word))


def test_chinese_is_joined_without_spaces():
    assert join_words(list("1963年"))[0] == "1963年"
    assert join_words(["我们", "在", "New", "York"])[0] == "我们在 New York"


def test_sentences():
    text = ' Dr. Lund left. "Why?" she said.\r\nIt was 3. May. 好。走吧！'
    expected = ["Dr. Lund left.", '"Why?" she said.', "It was 3. May.", "好。", "走吧！"]
    assert [text[a:b] for a, b in split_sentences(text)] == expected


@given(st.text(' .\n!。Aa"」'))
def test_sentences_lose_nothing(text):
    assert "".join("".join(text[a:b] for a, b in split_sentences(text)).split()) == "".join(text.split())


def test_the_word_cache_is_bounded_and_changes_no_result(monkeypatch):
    texts = [[f"w{n}", "Ana", f"x{n}"] for n in range(40)]
    expected = [TOKENIZER.by_word([text])["ids"] for text in texts]
    monkeypatch.setattr(lexicon, "CAPACITY", 8)
    small = Tokenizer(TOKENIZER.bpe, [], TOKENIZER.settings)
    assert all(np.array_equal(small.by_word([text])["ids"], ids) for text, ids in zip(texts, expected, strict=True))
    assert len(small._lexicon._rows) <= 8


def test_an_epoch_holds_each_row_once_within_the_token_budget():
    lengths = np.random.default_rng(0).integers(1, 90, 500)
    plan = BatchPlan(lengths, 300, seed=1)
    epochs = [[plan.batch(epoch * len(plan) + n) for n in range(len(plan))] for epoch in (0, 1)]
    for batches in epochs:
        assert sorted(np.concatenate(batches)) == list(range(500))
        assert all(len(batch) * rounded_up(lengths[batch].max()) <= 300 for batch in batches)
    assert not np.array_equal(*map(np.concatenate, epochs))
    assert np.array_equal(BatchPlan(lengths, 300, seed=1).batch(len(plan) + 3), epochs[1][3])
