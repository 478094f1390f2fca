import csv
import os
import shutil
import subprocess
import sys

import openpyxl
import pandas
import pytest
from helpers import command, environment, read_jsonl, sample, sample_file, write_jsonl

import toolkit

OSLO = "She flew to Oslo."


@pytest.mark.parametrize(
    "words",
    [
        "predict m --input a.jsonl --output ./a.jsonl",
        "predict m --input docs --output docs/a.txt",
        "predict m docs/a.txt --output docs/a.txt",
        "predict m Oslo --output m/config.json",
        "predict m Oslo --output m/model.safetensors",
        "explain m --input a.jsonl --out docs/../a.jsonl",
        "test m --test a.jsonl --errors a.jsonl",
        "test m --test a.jsonl --out m/tokenizer.json",
        "test m --data set --errors set/train.jsonl",
    ],
)
def test_no_command_writes_over_what_it_reads(cli, tagger, file, tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tagger, "m")
    for name in ("a.jsonl", "docs/a.txt", "set/train.jsonl", "set/test.jsonl"):
        file(name, sample_file("ner", "test").read_bytes())
    before = (tmp_path / words.split()[-1]).read_bytes()
    done = cli(*words.split())
    assert (done.status, "would be overwritten" in done.err) == (2, True)
    assert (tmp_path / words.split()[-1]).read_bytes() == before


def test_an_earlier_output_beside_the_inputs_or_the_model_is_replaced(cli, tagger, file, tmp_path):
    model = shutil.copytree(tagger, tmp_path / "m")
    folder = file("docs/a.txt", OSLO).parent
    for output in (folder / "out.csv", model / "out.jsonl") * 2:
        assert cli("predict", model, "--input", folder, "--output", output).status == 0


def test_an_image_is_not_written_over(cli, joint, file, tmp_path):
    image = shutil.copy(sample("captioning")[0]["image"], tmp_path / "a.png")
    for given in ([tmp_path], ["--input", tmp_path], ["--input", file("list.txt", "a.png")]):
        assert "overwritten" in cli("predict", joint, "--task", "captioning", *given, "--output", image).err
    (record,) = read_jsonl(cli("predict", joint, "--task", "captioning", "--input", tmp_path).out)
    assert record["image"] == str(image)


def test_redirected_streams_count_as_files(cli, tagger, file, monkeypatch):
    from toolkit.commands import main

    path = file("a.txt", OSLO)
    with path.open() as read, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", read)
        assert main(["predict", str(tagger), "--output", str(path)]) == 2
    with path.open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", appended)
        assert main(["predict", str(tagger), "--input", str(path)]) == 2
    assert path.read_text() == OSLO


def test_an_inputs_own_keys_survive_and_are_renamed_only_where_they_collide(cli, joint, tmp_path):
    own = {"score": 5, "error": "none", "truncated": True, "alternatives": "x", "attention": 1, "input_score": 6}
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": OSLO} | own])
    tagged = cli("predict", joint, "--task", "ner", "--input", path)
    assert own.items() <= read_jsonl(tagged.out)[0].items()
    assert ("spans" in tagged.out, tagged.err) == (True, "")
    translated = cli("predict", joint, "--task", "translation", "--input", path, "--n-best", 2)
    (record,) = read_jsonl(translated.out)
    assert 0 <= record["score"] <= 1
    assert [record[key] for key in ("input_score", "input_input_score", "input_alternatives")] == [6, 5, "x"]
    assert '"input_input_score"' in translated.err
    assert cli("explain", joint, "--task", "summarization", "--input", path, "--out", tmp_path / "a.html").status == 0


def test_several_files_are_all_read_and_named(cli, tagger, file):
    first = file("a.txt", "one\ntwo\n")
    second = file("b.csv", "file,text\nmine,three\n")
    done = cli("predict", tagger, "--input", first, "--input", second)
    assert done.out == cli("predict", "--input", first, second, tagger).out
    records = read_jsonl(done.out)
    assert [(one["file"], one["text"]) for one in records] == [
        (str(first), "one"),
        (str(first), "two"),
        (str(second), "three"),
    ]
    assert (records[1]["line"], records[1]["offset"], records[2]["input_file"]) == (2, 4, "mine")


@pytest.mark.parametrize(("unit", "number"), [([], 1), (["--unit", "paragraph"], 2), (["--unit", "line"], 4)])
def test_spans_in_a_folder_have_offsets_into_their_file(cli, tagger, file, unit, number):
    text = f"😀 We met.\r\n{OSLO}\r\n\r\n{OSLO}\r\n"
    path = file("docs/deep/a.md", "\ufeff" + text)
    records = read_jsonl(cli("predict", tagger, "--input", path.parents[1], *unit).out)
    assert [record["file"] for record in records] == [str(path)] * number
    found = [(record, span) for record in records for span in record["spans"]]
    assert "Oslo" in [span["text"] for _, span in found]
    for record, span in found:
        assert record["text"][span["start"] : span["end"]] == span["text"]
        start, end = (span[f"file_{edge}" if unit else edge] for edge in ("start", "end"))
        assert text[start:end] == span["text"]


def test_a_document_in_another_encoding_stops_or_is_skipped(cli, tagger, file):
    file("docs/a.txt", "café".encode("cp1252"))
    folder = file("docs/b.txt", OSLO).parent
    assert "a.txt is not utf-8" in cli("predict", tagger, "--input", folder).err
    skipped = read_jsonl(cli("predict", tagger, "--input", folder, "--skip-bad").out)
    assert ["error" in record for record in skipped] == [True, False]


def test_conll_data_under_any_name_is_read_by_sentence(cli, tagger, file):
    def texts(content, *flags):
        done = cli("predict", tagger, "--input", file("test.txt", content), *flags)
        return [record["text"] for record in read_jsonl(done.out)]

    assert texts("Ana NNP B-PER\nleft VBD O\n\nHi UH O\n") == ["Ana left", "Hi"]
    assert texts("Ana B-PER\nleft O\n", "--unit", "line") == ["Ana B-PER", "left O"]
    assert texts("Her blood type is O\nThey flew a B-52\nIt rained\n")[0] == "Her blood type is O"


def test_a_path_among_the_texts_gets_a_hint(cli, tagger, file):
    path = file("notes/b.txt", OSLO)
    assert f"--input {path}" in cli("predict", tagger, path).err


def read_table(path):
    if path.suffix == ".parquet":
        return pandas.read_parquet(path)
    return pandas.read_excel(path) if path.suffix == ".xlsx" else pandas.read_csv(path, sep=None, engine="python")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_a_table_has_a_row_for_each_span_and_the_inputs_columns(cli, tagger, file, tmp_path, suffix):
    given = file("in.csv", f"id,Text,score,label\n1,{OSLO} {OSLO},-4,trip\n2,,5,blank\n3,=1+1,6,sum\n")
    spans = toolkit.load(tagger).predict(f"{OSLO} {OSLO}")[0]["spans"]
    assert '"input_score"' in cli("predict", tagger, "--input", given, "--output", tmp_path / f"out{suffix}").err
    frame = read_table(tmp_path / f"out{suffix}")
    assert {*frame} == {"id", "text", "input_score", "input_label", "start", "end", "label", "span", "score"}
    first = frame[frame["id"].astype(int) == 1]
    assert len(spans) > 1
    assert first[["start", "end", "label", "span", "score"]].values.tolist() == [[*span.values()] for span in spans]
    assert set(zip(first["input_score"].astype(int), first["input_label"], strict=True)) == {(-4, "trip")}
    assert frame[frame["id"].astype(int) == 2]["span"].isna().tolist() == [True]
    assert frame["text"].iloc[-1] == ("'=1+1" if suffix in (".csv", ".tsv") else "=1+1")


def test_each_task_has_its_table(cli, joint, tmp_path):
    out = tmp_path / "out.csv"
    for task, columns in {
        "qa": "answer start end score",
        "translation": "target score",
        "captioning": "caption",
    }.items():
        assert cli("predict", joint, "--task", task, "--input", sample_file(task, "test"), "--output", out).status == 0
        rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines(keepends=True)))
        assert (len(rows), {*columns.split()} <= rows[0].keys()) == (len(sample(task)), True)


def test_a_workbook_holds_any_text_as_text(tmp_path, monkeypatch, capsys):
    from openpyxl.utils.escape import unescape

    from toolkit.io import table_writer

    monkeypatch.setattr(table_writer, "SHEET_ROWS", 4)
    texts = ["=1+1", "#N/A", "a\x1b\x00b", "_x0041_", "x" * 40_000]
    table_writer.write_table([{"=a": text, "id": 2**60} for text in texts], str(tmp_path / "a.xlsx"))
    sheets = openpyxl.load_workbook(tmp_path / "a.xlsx").worksheets
    assert {cell.data_type for sheet in sheets for row in sheet.rows for cell in row} == {"s"}
    rows = [row for sheet in sheets for row in list(sheet.values)[1:]]
    assert [(unescape(text), number) for text, number in rows] == [(text[:32_767], str(2**60)) for text in texts]
    assert "Cut 1 cell" in capsys.readouterr().err


def test_parquet_takes_columns_of_mixed_types(tmp_path):
    from pyarrow import parquet

    from toolkit.io.table_writer import write_table

    write_table([{"a": 1, "b": 1, "c": [1]}, {"a": "x", "b": 0.5, "d": "\ud800"}], str(tmp_path / "a.parquet"))
    expected = {"a": ["1", "x"], "b": [1.0, 0.5], "c": ["[1]", None], "d": [None, "\\ud800"]}
    assert parquet.read_table(tmp_path / "a.parquet").to_pydict() == expected


def test_threads_are_limited_before_numpy_loads(tagger):
    script = (
        "import sys, threadpoolctl; from toolkit.commands import main; main(sys.argv[1:]);"
        "assert {pool['num_threads'] for pool in threadpoolctl.threadpool_info()} == {1}"
    )
    words = command("check", "--task", "ner", "--threads", 1)[3:]
    env = environment(OMP_NUM_THREADS=str(os.cpu_count()))
    assert subprocess.run([sys.executable, "-c", script, *words], env=env, capture_output=True).returncode == 0


def test_a_tasks_own_options_are_flags_and_their_files_are_spared(cli, joint, file):
    terms = file("terms.csv", "term,label\nzörg,ORG\n".encode("cp1252"))
    done = cli("predict", joint, "--task", "ner", "and zörg", "--terms", terms, "--encoding", "cp1252")
    assert "zörg" in [span["text"] for span in read_jsonl(done.out)[0]["spans"]]
    document = file("docs/a.txt", sample("qa")[0]["context"])
    words = ["predict", joint, "--task", "qa", sample("qa")[0]["question"], "--documents", document.parent]
    assert read_jsonl(cli(*words).out)[0]["answers"][0]["file"] == str(document)
    assert "overwritten" in cli(*words, "--output", document).err
    assert cli("test", joint, "--task", "qa", "--documents", document).status == 0
    assert (
        "overwritten"
        in cli(
            "test", joint, "--task", "ner", "--terms", file("t.csv", "a,ORG"), "--errors", terms.with_name("t.csv")
        ).err
    )
