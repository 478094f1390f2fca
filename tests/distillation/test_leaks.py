from hypothesis import given
from hypothesis import strategies as st

from toolkit.distillation.raw_inputs import HeldTexts

TEXTS = st.lists(st.sampled_from("ab"), min_size=1, max_size=9).map(" ".join)


@given(st.lists(TEXTS, max_size=4), TEXTS)
def test_a_text_leaks_if_it_is_a_held_one_or_either_is_five_words_of_the_other(held, text):
    def leaks(other):
        shorter, longer = sorted((text, other), key=len)
        return shorter == longer or (len(shorter.split()) >= 5 and shorter in longer)

    assert (text in HeldTexts(held)) == any(map(leaks, held))


def test_case_spacing_and_punctuation_hide_no_leak():
    held = HeldTexts(["I do n't know Oslo , he said .", "我们今天在北京见面", "?!"])
    assert all(text in held for text in ("i don't know Oslo, he said.", "他说：我们今天在北京见面。", "?!"))
    assert not any(text in held for text in ("I know Oslo, he said.", "北京", "!"))
