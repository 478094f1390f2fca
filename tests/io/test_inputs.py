"""What a plain text file's inputs are."""

import textwrap

import pytest

from toolkit.config.groups import ReadOptions
from toolkit.io.inputs import read_inputs
from toolkit.registry import task_class

SENTENCES = [
    f"The council of {town} met on Monday and agreed to mend the old bridge before the winter."
    for town in ("Oslo", "Bergen", "Molde", "Kristiansand", "Bodø", "Alta")
]


def texts(*paths, unit=None):
    return [record["text"] for record in read_inputs(task_class("ner")(), paths, ReadOptions(), unit)]


@pytest.mark.parametrize(
    "lines",
    [
        ["Vitamin O", "Harry S-Truman", "Plan B-52"],
        ["Vitamin O", "Die U-Bahn", "Die S-Bahn", "Ein E-Auto"],
        ["Type O", "Type B-negative", "Type O"],
        ["Send an E-MAIL", "Group O", "They made a B-MOVIE"],
    ],
)
def test_lines_that_only_end_like_tags_are_inputs(file, lines):
    assert texts(file("a.txt", "\n".join(lines))) == lines


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Ana B-PER\nleft O\n", "Ana left"),
        ("Ana B-person\nLund I-person\n", "Ana Lund"),
        ("-DOCSTART- -X- O\n\nAna S-per\n. O\n", "Ana ."),
        ("New York\tB-city\nsleeps\tO\n", "New York sleeps"),
        ("Bo U-x\n" + "ho O\n" * 20, "Bo" + " ho" * 20),
    ],
)
def test_words_with_tags_are_read_by_sentence(file, content, expected):
    assert texts(file("a.txt", content)) == [expected]


@pytest.mark.parametrize("width", [50, 72, 100])
def test_a_hard_wrapped_file_gets_one_hint_unless_the_unit_was_chosen(file, capsys, width):
    paths = [file(name, "Minutes\n\n" + textwrap.fill(" ".join(SENTENCES), width)) for name in ("a.txt", "b.txt")]
    for given, unit, hints in ((paths[:1], None, 1), (paths, None, 1), (paths, "line", 0), (paths, "paragraph", 0)):
        texts(*given, unit=unit)
        assert capsys.readouterr().err.count("--unit paragraph") == hints


@pytest.mark.parametrize(
    "lines",
    [SENTENCES, [text[:-1] for text in SENTENCES], ["where is it", "my card", "is it lost?"], SENTENCES[0].split()],
)
def test_an_input_on_each_line_gets_no_hint(file, capsys, lines):
    assert texts(file("a.txt", "\n".join(lines))) == lines
    assert not capsys.readouterr().err
