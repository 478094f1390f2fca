import sys
import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from toolkit.text.words import COARSE, FINE, Splitter, gaps_and_words, nfc, split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("20mg of B12, 1.5km", "20 mg of B 12 , 1.5 km"),
        ("20mg für Zoë's B12", "20 mg für Zoë 's B 12"),
        ("삼성은 Seoul에", "삼 성 은 Seoul 에"),
        ("ومصر بالقاهرة لبنان", "و مصر ب القاهرة لبنان"),
        ("וישראל", "ו ישראל"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_the_fine_splitter_cuts_at_digits_and_particles(text, words, form):
    assert split_words(unicodedata.normalize(form, text), Splitter()).words == words.split()


def test_the_coarse_splitter_is_as_it_was_released():
    assert split_words("20mg 삼성은 ومصر", Splitter(COARSE)).words == ["20mg", "삼성은", "ومصر"]


@given(st.text(), st.sampled_from([COARSE, FINE]))
def test_splitting_loses_nothing(text, splitter):
    parts = gaps_and_words(text, splitter)
    assert "".join(parts) == text
    assert not "".join(parts[::2]).strip()


@given(st.text("ab1209.,:' stRE"))
def test_the_quick_path_for_ascii_gives_the_same_words(text):
    assert split_words(text, Splitter()).words == split_words(text + " é", Splitter()).words[:-1]


@given(st.text("🇳🇴\u0301\u200d\ufe0f!"))
def test_flags_are_cut_as_graphemes(text):
    assert gaps_and_words(text)[1::2] == regex.findall(r"\X", text)


def test_no_long_run_of_marks_is_sorted_at_once(monkeypatch):
    lengths = []
    normalize = unicodedata.normalize

    def noting(form, text):
        lengths.append(len(text))
        return normalize(form, text)

    monkeypatch.setattr(sys.modules["unicodedata"], "normalize", noting)
    assert len(nfc("a" + "\u0301\u0323" * 50_000)) == 100_000
    assert max(lengths) == 31
