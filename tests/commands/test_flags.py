import json
import re
import shlex
import sys
from importlib import import_module

import pytest

import toolkit
from toolkit.commands import COMMANDS, fit, main
from toolkit.commands.flags import Parser
from toolkit.commands.options import add_prediction_settings


def listed_by(configure):
    parser = Parser("toolkit", "")
    configure(parser)
    return set(parser.format_help().split())


@pytest.mark.parametrize(("group", "name"), [("spans", "terms"), ("answers", "documents")])
def test_what_a_model_cant_store_is_listed_for_prediction_alone(group, name):
    assert f"--{group}.{name}" not in listed_by(fit.configure)
    assert f"--{name}" in listed_by(add_prediction_settings)


def test_fit_lists_the_rest_of_those_groups_and_what_one_task_adds_to_a_shared_one():
    assert {"--spans.document-memory", "--answers.passages", "--search.glossary"} <= listed_by(fit.configure)


def shown(capsys, *words):
    with pytest.raises(SystemExit):
        main(words)
    text = capsys.readouterr().out
    return text, set(re.findall(r"^  (--[\w.-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_parses_and_few_flags(command, capsys):
    text, usual = shown(capsys, command, "--help")
    assert len(usual) <= 27
    assert usual <= shown(capsys, command, "--help-all")[1]
    example = re.search(rf"example:\n  toolkit {command} (.*)", text)[1]
    import_module(f"toolkit.commands.{command}").configure(parser := Parser("toolkit", ""))
    assert parser.parse(shlex.split(example))


def test_help_with_a_task_has_only_that_tasks_flags(capsys):
    assert not [name for name in shown(capsys, "fit", "--help")[1] if "." in name]
    assert {"--tagger.recase", "--decoder.hidden"} <= shown(capsys, "fit", "--help-all")[1]
    of_ner = shown(capsys, "fit", "--task", "ner", "--help-all")[1]
    assert {"--terms", "--tagger.recase", "--backbone.cell"} <= of_ner
    assert not {"--images", "--cloze", "--decoder.hidden"} & of_ner
    of_qa = shown(capsys, "predict", "--task=qa", "--help")[1]
    assert {"--documents", "--context", "--n-best", "--min-score"} <= of_qa
    assert not {"--beam", "--terms", "--glossary"} & of_qa


def test_the_version_is_printed_and_stands_in_a_models_folder(capsys, tagger):
    assert shown(capsys, "--version")[0] == f"toolkit {toolkit.__version__}\n"
    assert json.loads((tagger / "config.json").read_text("utf-8"))["toolkit_version"] == toolkit.__version__
    assert f"gru-toolkit {toolkit.__version__}" in (tagger / "README.md").read_text("utf-8")


@pytest.mark.parametrize(("package", "extra"), [("onnx", "export"), ("onnxruntime", "export")])
def test_a_missing_extra_gets_one_line(cli, tagger, tmp_path, monkeypatch, package, extra):
    monkeypatch.setitem(sys.modules, package, None)
    result = cli("export", tagger, "--out", tmp_path / "e")
    assert (result.status, result.err.count("\n"), f'".[{extra}]"' in result.err) == (2, 1, True)
