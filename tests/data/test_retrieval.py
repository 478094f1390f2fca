from collections import Counter
from math import log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit import UserError
from toolkit.data.retrieval import Documents, read_documents

TEA = "Tea is grown in Assam, where the monsoon waters the hills for a third of every year."
RICE = "Rice is planted in flooded fields, and is harvested by hand once it has turned to gold."


def passages(text):
    return [excerpt.text for excerpt in Documents([("a", text)]).excerpts]


def test_scores_follow_the_equation():
    texts = ["a b b c", "b d", "e e e a a c"]

    def bm25(text, word):
        count = Counter(text.split())[word]
        holding = sum(word in other.split() for other in texts)
        weight = log(1 + (len(texts) - holding + 0.5) / (holding + 0.5))
        return weight * count / (count + 0.9 * (0.25 + 0.75 * len(text.split()) / 4))

    found = read_documents([{"text": text} for text in texts]).search("B, c?", 5)
    # Each word counts twice: as itself, and as its stem.
    expected = sorted(((2 * (bm25(text, "b") + bm25(text, "c")), text) for text in texts), reverse=True)
    assert [(score, excerpt.text) for excerpt, score in found] == [(pytest.approx(s), text) for s, text in expected]
    assert found[0][0].file == "1"


def test_stems_and_chinese_match():
    documents = read_documents({"tea": TEA, "rice": RICE, "city": "北京是中国的首都。", "other": "京都在日本的北方。"})
    assert [excerpt.file for excerpt, _ in documents.search("harvesting?", 3)] == ["rice"]
    assert documents.search("北京在哪里", 1)[0][0].file == "city"
    assert documents.search("?", 3) == documents.search("coffee", 3) == []


def test_a_passage_is_a_paragraph_with_its_heading():
    assert passages(f"Tea\r\n\r\n{TEA}\r\n \r\n{RICE}\n") == [f"Tea\r\n\r\n{TEA}", RICE]
    lines = [" ".join([sentence] * 7) for sentence in (TEA, RICE)]
    assert passages("\n".join(lines)) == lines
    for endless in (f"{TEA} " * 200, "word " * 4000, "字" * 9000):
        assert 500 < max(map(len, passages(endless))) < 2100


@given(st.text("ab .\n\r😀", max_size=30))
def test_no_word_is_lost(text):
    text = f"{TEA}{text}{RICE}{text}{TEA}"
    excerpts = Documents([("a", text)]).excerpts
    assert all(text[excerpt.offset :].startswith(excerpt.text) for excerpt in excerpts)
    assert [letter for excerpt in excerpts for letter in excerpt.text if letter.isalpha()] == [
        *filter(str.isalpha, text)
    ]


def test_one_index_serves_until_a_file_changes(file):
    path = file("docs/tea.txt", TEA)
    assert read_documents(path.parent) is read_documents([str(path.parent)])
    path.write_text(RICE)
    assert read_documents(path.parent).excerpts[0].text == RICE
    assert read_documents([{"file": str(path), "text": TEA}]).excerpts[0].text == TEA


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "no words"),
        ({"a": " - "}, "no words"),
        ([TEA * 9], "no file or folder"),
        (3, "a path"),
        ([{}], "text"),
        ({"a": "\ud800 a"}, "document 1"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UserError, match=message):
        read_documents(given)
