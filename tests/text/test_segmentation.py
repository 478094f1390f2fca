import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.text.segmentation import segment_sentences, unwrapped_lines

PROSE = [
    "The expedition left Bergen in the first week of May, with Capt. Lund in command and forty dogs on deck.",
    "Nobody on board had been further north than Tromsø, and Dr. Berg had never seen the sea.",
    "They reached the ice in June.",
]


def sentences(text, language="en"):
    return [text[start:end] for start, end in segment_sentences(text, language)]


@pytest.mark.parametrize(
    "expected",
    [
        ["He was 12.", "Then he left."],
        ["it was late.", "she slept ."],
        ["ሰላም ነው።", "یہ ہے۔", "राम॥", "सीता।", "Hi"],
        ["Capt. Smith of Acme Inc. said so.", "J. K. Rowling paid 3.50 for it."],
        ['"Why?" she said.', '"Go home.', 'Sleep."', "(He did.)", "It's Ana's."],
        ["1. Boil the water.", "2. Add the tea."],
    ],
)
def test_sentences(expected):
    assert sentences(" " + " ".join(expected) + " ") == expected


def test_chinese_and_german():
    assert sentences("他说：“好。”我走了。“是吗？”") == ["他说：“好。”", "我走了。", "“是吗？”"]
    assert sentences("Am 3. Mai kam er bzw. sie. Gut.", "de") == ["Am 3. Mai kam er bzw. sie.", "Gut."]


@pytest.mark.parametrize("line_break", ["\n", "\r\n"])
def test_wrapped_lines_are_joined(line_break):
    for width in range(45, 101):
        wrapped = line_break.join(textwrap.wrap(" ".join(PROSE), width))
        assert [" ".join(sentence.split()) for sentence in sentences(wrapped)] == PROSE, width


@pytest.mark.parametrize(
    "lines",
    [
        ["The voyage", PROSE[0]],
        ["apples", "brown bread", "milk"],
        ["We need these things for the long voyage to the north", "- forty dogs", "- a ship."],
        ["Ana: are you coming to the party at my place tonight", "Bo: yes."],
        ["a dog runs", "", "a cat sleeps."],
    ],
)
def test_headings_lists_and_turns_stay_apart(lines):
    assert sentences("\n".join(lines)) == list(filter(None, lines))


@given(st.text(' .\n\r!。Aa1"」(\u2028\ud800😀'))
def test_nothing_is_lost(text):
    found = sentences(text)
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(sentence and sentence == sentence.strip() for sentence in found)


def test_a_long_paragraph_is_split_as_a_short_one_is():
    long = ["Endless" + " word" * 1000 + ".", *PROSE * 40]
    assert sentences(" ".join(long)) == long
    assert sentences("我走了。" * 2000) == ["我走了。"] * 2000


def test_a_filled_paragraph_is_one_line_whatever_its_punctuation():
    results = " ".join(f"Real Madrid {n} - Bayern Munich {n * 7}:" for n in range(15))
    wrapped = textwrap.fill(results, 64)
    assert list(unwrapped_lines(wrapped)) == [(0, len(wrapped))]
    for rows in ([f"Row {n} of the log was written by Ana Lund today" for n in range(6)], results.split(": ")):
        assert len(list(unwrapped_lines("\n".join(rows)))) == len(rows)
