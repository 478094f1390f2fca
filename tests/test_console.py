import shlex
import sys
from pathlib import PureWindowsPath

import pytest

from toolkit.console import shell_word, table


def test_columns_line_up_in_a_terminals_cells():
    rows = [["label", "f1"], ["人名", 1.0], ["組織機構", "無"], ["cafe\u0301", 10.0]]
    assert table(rows).split("\n") == [
        "label        f1",
        "人名       1.00",
        "組織機構     無",
        "cafe\u0301      10.00",
    ]


@pytest.mark.parametrize("word", ["runs/ner", "my runs/it's $HOME", ""])
def test_a_posix_shell_reads_a_word_back(monkeypatch, word):
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(shell_word(word)) == [word]


@pytest.mark.parametrize(
    ("word", "written"),
    [
        (PureWindowsPath("C:/runs/größe-1"), r"C:\runs\größe-1"),
        (r"C:\my runs\it's", '"C:\\my runs\\it\'s"'),
        ("R&D", '"R&D"'),
        ("PER=a,LOC=b", '"PER=a,LOC=b"'),
        ("C:\\my runs\\", r'"C:\my runs\\"'),
        ('a "&" b', '"a ""&"" b"'),
        ("", '""'),
    ],
)
def test_windows_gets_double_quotes_and_only_where_they_are_needed(monkeypatch, word, written):
    monkeypatch.setattr(sys, "platform", "win32")
    assert shell_word(word) == written
