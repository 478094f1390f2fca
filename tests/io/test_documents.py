import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.config import limits
from toolkit.errors import UserError
from toolkit.io.documents import UNITS, document_files, read_passages


def test_each_unit_of_a_windows_file(file):
    path = file("a.txt", "\ufeffOne\r\ntwo\r\n \r\n\r\n😀 three\r\n")
    assert list(read_passages(path, "document", "utf-8")) == [("One\r\ntwo\r\n \r\n\r\n😀 three\r\n", 0, 1)]
    assert list(read_passages(path, "paragraph", "utf-8")) == [("One\r\ntwo", 0, 1), ("😀 three", 15, 5)]
    assert [passage.text for passage in read_passages(path, "line", "utf-8")] == ["One", "two", " ", "", "😀 three"]


@given(text=st.text("ab \t\r\n\u2028😀"), unit=st.sampled_from(UNITS))
def test_passages_lie_at_their_offsets_and_lose_no_word(tmp_path, text, unit):
    (tmp_path / "a.txt").write_bytes(text.encode())
    passages = list(read_passages(tmp_path / "a.txt", unit, "utf-8"))
    assert all(text.startswith(passage.text, passage.offset) for passage in passages)
    assert [word for passage in passages for word in passage.text.split()] == text.split()


def test_a_folder_gives_its_documents_and_tells_of_the_rest(file, tmp_path, capsys):
    for name in ("b.TXT", "a/c.md", ".git/d.txt", "._b.txt", "e.pdf"):
        file(f"docs/{name}", "text")
    assert document_files([tmp_path / "docs"]) == [tmp_path / "docs/a/c.md", tmp_path / "docs/b.TXT"]
    assert "1 file of another kind" in capsys.readouterr().err
    with pytest.raises(UserError, match="holds no file"):
        document_files([file("scans/a.pdf", "").parent])


@pytest.mark.parametrize(("unit", "advice"), [("document", "paragraph"), ("paragraph", "line")])
def test_a_passage_past_the_limit_is_refused(file, monkeypatch, unit, advice):
    monkeypatch.setattr(limits, "RECORD_CHARACTERS", 10)
    with pytest.raises(UserError, match=f"--unit {advice}"):
        list(read_passages(file("a.txt", "word\n" * 3), unit, "utf-8"))


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_linked_folder_is_read_once_and_other_links_are_counted(file, tmp_path, capsys):
    docs = file("docs/z/a.txt", "text").parents[1]
    far = file("far/b.txt", "text").parent
    for name, target in {"far": far, "far2": far, "near": docs / "z", "up": tmp_path, "gone.txt": far / "no"}.items():
        (docs / name).symlink_to(target)
    assert document_files([docs]) == [docs / "far/b.txt", docs / "z/a.txt"]
    assert "Left out 4 paths" in capsys.readouterr().err
