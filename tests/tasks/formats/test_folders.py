"""Pairs whose sides lie in folders of their own."""

import re

import pytest
from helpers import read, read_jsonl

from toolkit import UserError

PAIRS = [("one", "eins"), ("two", "zwei"), ("three", "drei")]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs(records):
    return [(record["source"], record["target"]) for record in records]


def write_sides(file, source, target):
    """`{}` stands for the part of a name that the two sides share."""
    for pattern, side in ((source, 0), (target, 1)):
        file(pattern.format("a"), f"{PAIRS[0][side]}\n{PAIRS[1][side]}\n")
        file(pattern.format("b"), PAIRS[2][side])


@pytest.mark.parametrize("task", ["translation", "summarization"])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("en/{}.txt", "de/{}.txt"),
        ("en/{}.en", "de/{}.de"),
        ("en/{}_en.txt", "de/{}_de.txt"),
        ("en/{}/1.md", "de/{}/1.md"),
    ],
)
def test_like_named_files_are_pairs(file, task, source, target):
    write_sides(file, source, target)
    assert pairs(read(task, "en", "de")) == PAIRS
    assert pairs(read(task, "de", "en", columns={"source": "en", "target": "de"})) == PAIRS


def test_so_are_the_files_that_a_shell_lists(file):
    write_sides(file, "x/{}.txt", "y/{}.txt")
    assert pairs(read("translation", "x/a.txt", "x/b.txt", "y/a.txt", "y/b.txt")) == PAIRS


def test_a_file_without_its_counterpart_is_counted_and_moves_no_other(file, cli):
    write_sides(file, "source/{}.txt", "target/{}.txt")
    file("source/aa.txt", "alone")
    done = cli("convert", "--task", "translation", "target", "source")
    assert pairs(read_jsonl(done.out)) == PAIRS
    assert done.err.count("Left out 1 file") == 1
    assert "overwritten" in cli("convert", "--task", "translation", "source", "target", "--output", "target/b.txt").err


def test_documents_and_their_summaries_are_read_whole_but_translations_must_align(file):
    file("texts/a.txt", "Bees dance.\n\nThey hum.\n")
    file("short/a.txt", "On bees.\n")
    assert pairs(read("summarization", "texts", "short")) == [("Bees dance.\n\nThey hum.", "On bees.")]
    with pytest.raises(UserError, match="equally long"):
        read("translation", "texts", "short")


def test_folders_that_hold_both_sides_are_just_more_data(file):
    for folder in "xy":
        file(f"{folder}/a.en", "one")
        file(f"{folder}/a.de", "eins")
        file(f"tables/{folder}/a.csv", "source,target\none,eins\n")
    assert pairs(read("translation", "x", "y", columns={"source": "en", "target": "de"})) == PAIRS[:1] * 2
    assert pairs(read("translation", "tables/x", "tables/y")) == PAIRS[:1] * 2


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["x/a.txt", "x/b.txt"], ["x"]),
        (["x/a.de.txt", "x/a.en.txt", "x/b.de.txt", "x/b.en.txt"], ["x"]),
        (["x/a.de", "x/a.en"], ["x"]),
        (["x/a.txt", "y/a.txt"], ["x", "y", "--columns", "source=txt,target=txt"]),
        (["x/t/a.txt", "y/t/a.txt"], ["x/t", "y/t", "--columns", "source=t,target=t"]),
    ],
)
def test_the_advice_of_a_refusal_works(file, cli, names, words):
    for name in names:
        file(name, name)
    refused = cli("convert", "--task", "translation", *words)
    advice = re.search(r"as in --columns (\S+)\.$", refused.err)
    done = cli("convert", "--task", "translation", *words, "--columns", advice[1])
    assert pairs(read_jsonl(done.out)) == list(zip(names[::2], names[1::2], strict=True))
