import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.native.characters import classify
from toolkit.text.words import COARSE, FINE, Splitter, split_words

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.parametrize("splitter", [COARSE, FINE])]

# Something of every class and rule that the splitters know.
PARTS = [
    *"aZs0179.,:'’-_ \t\n\r\x00\x1c\x7f\x85\xa0\xad\u2028\ufeff",
    *("'ll", "'RE", "’ve", "'ſ", "'t", "12.5", "1,000", "9" * 19, "x" * 63, "1.2.3.4"),
    *"éßİ²½Ⅷ٣\u0301\u0308\u200c\u200d\ufe0f\u20e3",
    *"وבוبفكالم\u0600\u064e",
    *("بال", "كتاب", "שלום"),
    *"कष्ि\u093cཀ\u0f71กำ\u0e31ក\u17d2ကျ中ーあカ々〇",
    *"한가\u1100\u1161\u11a8ㄱ",
    *"👩💻🏽©🇩🇪🇫\U000e0067",
]


def check(text, splitter):
    from toolkit.native._engine import word_offsets

    expected = split_words(text, Splitter(splitter, folds=False))
    assert word_offsets(text, splitter, classify) == list(zip(expected.starts, expected.ends, strict=True)), ascii(text)


@given(text=st.text())
def test_any_unicode_is_split_as_in_python(splitter, text):
    check(text, splitter)


def test_mixtures_of_every_rule_are_split_as_in_python(splitter):
    draw = random.Random(0)
    for _ in range(4000):
        few = draw.sample(PARTS, draw.randint(2, 8))
        check("".join(draw.choices(few, k=draw.randint(1, 14))), splitter)
