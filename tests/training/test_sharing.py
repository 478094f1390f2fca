"""People zip, commit and upload a model folder, so by default it gives away nothing of their data."""

import subprocess
from collections import Counter

import pytest
from helpers import fit_tiny, sample, shared_bytes, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from toolkit.config.groups import BackboneSettings
from toolkit.text.tokenizer import Tokenizer
from toolkit.text.vocabulary import count_words

SECRET = "Qwyzzlethorp"


@given(st.lists(st.lists(st.text("abc", min_size=1, max_size=5), max_size=8).map(" ".join), max_size=25))
def test_every_piece_occurs_in_five_different_records(texts):
    tokenizer = Tokenizer.train(count_words(texts), BackboneSettings(vocabulary=400))
    records = Counter(
        piece for text in set(texts) for piece in set(tokenizer.piece_bytes) if piece in f" {text}".encode()
    )
    assert all(records[piece] >= 5 for piece in tokenizer.piece_bytes if len(piece) > 1)
    assert all(tokenizer.decode(tokenizer.encode(text)) == text for text in texts)


@pytest.mark.parametrize("task", ["ner", "translation"])
def test_a_folder_and_its_export_hold_no_record_path_or_rare_word(task, tmp_path, cli):
    said = [f"{SECRET} paid {n}: " + f"{SECRET}, " * 40 for n in range(4)]
    own = [{"text": text, "spans": [], "source": text, "target": text} for text in said]
    (tmp_path / "data").mkdir()
    write_jsonl(tmp_path / "data/train.jsonl", sample(task) + own)
    fit_tiny(task, tmp_path / "m", data=tmp_path / "data", epochs=None, trainer={"max_steps": 1})
    assert cli("export", tmp_path / "m", "--out", tmp_path / "e", "--int8").status == 0
    for folder in ("m", "e"):
        shared = shared_bytes(tmp_path / folder).lower()
        assert b"qwyz" not in shared
        assert str(tmp_path.parent).lower().encode() not in shared
        assert not [one for one in sample(task) if (one.get("text") or one["source"]).lower().encode() in shared]

    subprocess.run(["git", "init", "-q"], cwd=tmp_path / "m", check=True)
    listed = subprocess.run(["git", "status", "--short"], cwd=tmp_path / "m", capture_output=True, text=True).stdout
    assert "config.json" in listed
    assert "checkpoints" not in listed
    assert "logs" not in listed


def test_what_was_asked_for_is_stored_and_named(tmp_path, cli):
    asked = {"terms": {SECRET: "ORG"}, "test_fraction": 0.2, "backbone": {"piece_count": 1}}
    fit_tiny("ner", tmp_path / "m", train=sample("ner"), **asked)
    card = (tmp_path / "m/README.md").read_text("utf-8")
    assert all(what in card for what in ("a term list", "held-out/", "rare words"))
    assert [file.name for file in (tmp_path / "m/held-out").iterdir()] == ["ner.test.jsonl"]
    told = cli("export", tmp_path / "m", "--out", tmp_path / "e").err
    assert "a term list" in told
    assert "held-out" not in told

    fit_tiny("ner", tmp_path / "m", train=sample("ner"), overwrite=True)
    assert not list(tmp_path.glob("m/held-out/*"))
    assert "Before you share" not in (tmp_path / "m/README.md").read_text("utf-8")
