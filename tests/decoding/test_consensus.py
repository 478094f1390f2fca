import pytest

from toolkit.decoding.beam import agreements


def test_agreement_is_the_share_of_words_in_common():
    texts = ["A dog runs.", "a dog", "a a cat", ""]
    assert agreements(texts) == pytest.approx([1 + 2 / 3 + 1 / 5, 2 / 3 + 1 + 1 / 4, 1 / 5 + 1 / 4 + 1, 0])


def test_chinese_agrees_by_character():
    assert agreements(["我很高兴", "我很难过"]) == pytest.approx([1 + 2 / 6] * 2)
