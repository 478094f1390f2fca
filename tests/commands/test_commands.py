import csv
import io
import json
import os
import subprocess
import sys

import pytest
from helpers import command, environment, in_process, read_jsonl, sample, sample_file, write_jsonl

from toolkit.commands import COMMANDS


def test_predict_reads_arguments_files_and_standard_input(cli, tagger, file):
    texts = ["Ana left Oslo", "", "{not json} \u2028 here"]
    lines = "\r\n".join(texts) + "\r\n"
    runs = [
        cli("predict", tagger, *texts),
        cli("predict", tagger, stdin=lines),
        cli("predict", tagger, "--input", file("a.txt", lines)),
    ]
    assert runs[0].out == runs[1].out == runs[2].out
    assert [record["text"] for record in read_jsonl(runs[0].out)] == texts
    assert cli("predict", tagger).out == ""


def test_predict_takes_tables_and_columns(cli, tagger, file):
    table = cli("predict", tagger, "--input", file("a.csv", "id,Note\n007,in Oslo\n"), "--columns", "text=note")
    assert {"id": "007", "text": "in Oslo"}.items() <= read_jsonl(table.out)[0].items()
    (record,) = read_jsonl(cli("predict", tagger, "--input", file("a.conll", "in\nOslo\n")).out)
    assert (record["text"], record["words"]) == ("in Oslo", [[0, 2], [3, 7]])


def test_predict_puts_an_error_record_in_a_bad_ones_place(cli, tagger):
    lines = '{"text": "a"}\n{"text": \n{"text": "b"}\n'
    assert cli("predict", tagger, stdin=lines).status == 2
    assert ["error" in record for record in read_jsonl(cli("predict", tagger, "--skip-bad", stdin=lines).out)] == [
        False,
        True,
        False,
    ]


def test_questions_images_and_plain_text(cli, joint):
    (answered,) = read_jsonl(cli("predict", joint, "--task", "qa", "Who?", "--context", "Ana did.").out)
    assert answered["answers"][0]["text"] in "Ana did."
    image = sample("captioning")[0]["image"]
    assert read_jsonl(cli("predict", joint, "--task", "captioning", image).out)[0]["image"] == image
    lines = cli("predict", joint, "--task", "translation", "--format", "text", stdin="We eat.\n\nI sleep.\n").out.split(
        "\n"
    )
    assert [bool(line) for line in lines] == [True, False, True, False]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("fit --task nre", "ner"),
        ("fit", "--task"),
        ("fit --task ner --epochs many", "--epochs"),
        ("fit --task ner --backbone.cell transformer", "gru-bahdanau"),
        ("fit --task ner --backbone.hiden 3", "--backbone.hidden"),
        ("fit --task ner --decoder.kind bahdanau", "--decoder"),
        ("fit --task ner --train absent.conll", "absent.conll"),
        ("fit --task ner --config absent", "ner-conll2003"),
        ("fit --task ner --trainer.devics 1", "devices"),
        ("fit --task ner,qa --train a.conll", "tasks:"),
        ("fit --resume", "--out"),
        ("predict absent hello", "absent"),
        ("predict MODEL hello --beam 2", "--beam"),
        ("predict MODEL hello --task qa", "ner"),
        ("convert --task qa a.json --to conll", "csv"),
        ("train", "fit"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(cli, tagger, tmp_path, monkeypatch, words, named):
    monkeypatch.chdir(tmp_path)
    done = cli(*(tagger if word == "MODEL" else word for word in words.split()))
    assert (done.status, done.out, done.err.count("error: ")) == (2, "", 1)
    assert named in done.err.partition("error: ")[2]
    assert not list(tmp_path.glob("runs/*"))


def test_heavy_libraries_load_only_where_needed(tagger):
    script = f"""
import contextlib, sys
from toolkit.commands import main
for name in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
assert main(["convert", "--task", "ner", {str(sample_file("ner", "test"))!r}]) == main(["check", "--task", "ner"]) == 0
assert "torch" not in sys.modules
sys.modules["datasets"] = sys.modules["pytorch_lightning"] = None
assert main(["predict", {str(tagger)!r}, "Oslo"]) == 0
"""
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_terminal_gets_colour_and_no_control_codes_of_the_text(tagger):
    ours, theirs = pytest.importorskip("pty").openpty()
    env = {name: value for name, value in environment(PYTHONIOENCODING="cp1252").items() if name != "NO_COLOR"}
    subprocess.run(command("predict", tagger, "She flew to Oslo. \x1b[2J 北"), stdout=theirs, env=env, check=True)
    shown = os.read(ours, 10_000)
    assert b"mOslo\x1b[22m[LOC]" in shown
    assert b"\x1b[2J" not in shown


def test_a_pipe_gets_utf8_in_any_locale_and_may_close_early(tmp_path):
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": "北京", "spans": []}] * 20_000)
    assert "北京".encode() in in_process("convert", "--task", "ner", path, env={"PYTHONIOENCODING": "cp1252"}).stdout
    with subprocess.Popen(
        command("convert", "--task", "ner", path), stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()
    ) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_cell_never_becomes_a_formula(cli, file, tmp_path):
    records = [{"source": text, "target": "x"} for text in ("=1+1", "-2", "@a", "'=b", "'c")]
    written = cli("convert", "--task", "translation", write_jsonl(tmp_path / "a.jsonl", records), "--to", "csv").out
    assert all(row[0][0] == "'" for row in list(csv.reader(io.StringIO(written)))[1:])
    assert read_jsonl(cli("convert", "--task", "translation", file("a.csv", written)).out) == records


def test_check_finds_each_kind_of_fault_with_its_line(cli, file):
    train = file("train.conll", "Oslo B-LOC\n\nOslo B-LOC\n\nOslo B-ORG\n\nRome B-loc\n\nbroken\n")
    done = cli(
        "check", "--task", "ner", "--train", train, "--val", file("val.conll", "Rome B-LOC\n\nAna B-PER\n"), "--json"
    )
    report = json.loads(done.out)["ner"]
    places = {finding["kind"]: finding["place"].rpartition(os.sep)[2] for finding in report["findings"]}
    assert {
        "duplicates": "train.conll, line 3",
        "conflicts": "train.conll, line 5",
        "similar labels": "train.conll, line 7",
        "bad records": "train.conll, line 9",
        "leaks": "val.conll, line 1",
        "unseen labels": "val.conll, line 3",
    }.items() <= places.items()
    assert (done.status, report["splits"]["train"]["labels"]) == (2, {"LOC": 2, "ORG": 1, "loc": 1})


def test_check_tells_what_would_be_cut_or_is_lopsided(cli, tmp_path):
    train = write_jsonl(tmp_path / "a.jsonl", [*sample("translation"), {"source": "word " * 900, "target": "Wort"}])
    done = cli("check", "--task", "translation", "--train", train, "--val", sample_file("translation", "val"))
    assert done.status == 0
    assert "wildly unequal" in done.out
    assert "--decoder.max-source" in done.out


def test_errors_come_worst_first_with_a_confusion_table(cli, tagger, tmp_path):
    done = cli("test", tagger, "--errors", tmp_path / "errors.jsonl")
    ranks = [entry["wrongness"] for entry in read_jsonl((tmp_path / "errors.jsonl").read_text("utf-8"))]
    assert ranks == sorted(ranks, reverse=True) != []
    assert "gold \\ predicted" in done.out


def test_benchmark_compares_at_equal_steps_and_goes_on_where_it_was(cli, tmp_path, file):
    config = file(
        "a.yaml", "backbone: {hidden: 8, embedding: 8}\ntasks: {ner: {}, qa: {}, sentiment: {train: <absent>.txt}}"
    )
    words = ["benchmark", "--config", config, "--epochs", 1, "--out", tmp_path, "--vary", "tagger.miss_cost=0,2"]
    assert cli(*words).status == 2
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert [(run["task"], run.get("scored_on")) for run in runs] == [("ner", "validation")] * 2 + [
        ("sentiment", None)
    ] * 2
    assert runs[0]["steps"] == runs[1]["steps"]
    assert "&lt;absent&gt;" in (tmp_path / "report.html").read_text("utf-8")
    again = cli(*words, "--tasks", "ner")
    assert (again.status, "==" in again.err, again.out.startswith("A demonstration")) == (0, False, True)


def test_benchmark_takes_fits_options_and_leads_with_one_table(cli, tagger, tmp_path):
    words = ["benchmark", "--init", tagger, "--freeze", "--trainer.max_steps", 2, "--out", tmp_path]
    assert "is for one task" in cli(*words, "--train", "a.conll").err
    assert cli(*words, "--tasks", "sentiment").status == 0
    first_table = (tmp_path / "report.html").read_text("utf-8").partition("</table>")[0]
    assert "<td>sentiment</td><td>default</td><td>model</td>" in first_table
