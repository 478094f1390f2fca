"""The docs' Python runs, their commands parse, and their links lead somewhere."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
import yaml
from helpers import ROOT, environment, sample
from pytorch_lightning import Trainer

from toolkit.commands.flags import Parser
from toolkit.registry import TASKS
from toolkit.tasks._tagging.formats.conll_writer import conll_lines
from toolkit.training.options import recipes, resolve, with_config

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture
def users_folder(tagger, tmp_path, monkeypatch, file):
    shutil.copytree(tagger, tmp_path / "runs/ner")
    file("train.conll", "\n".join(conll_lines(sample("ner"))))
    rows = (f"Cold soup on day {n},1\nLovely bread for {n} people,5\n" for n in range(40))
    file("reviews.csv", "Review,Stars\n" + "".join(rows))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for module in ("ratings", "rating_head"):
        sys.modules.pop(module, None)


@pages_with("python")
def test_every_snippet_runs(page, users_folder, file):
    names = {}
    for code in blocks(page, "python"):
        assert code.count("\n") < 60
        if named := re.match(r"# (\w+\.py)\n", code):
            file(named[1], code)
        else:
            exec(code, names)


def test_the_guides_task_learns_and_every_command_takes_it(users_folder, file, cli):
    for code in blocks(ROOT / "docs/python.md", "python"):
        if named := re.match(r"# (\w+\.py)\n", code):
            file(named[1], code)
    fitted = cli("fit", "--task", "ratings:Ratings", "--train", "reviews.csv", "--epochs", 20, "--out", "m")
    assert "Try it: python -m toolkit predict m --trust-code" in fitted.err
    refused = cli("predict", "m", "Rain")
    assert (refused.status, "--trust-code" in refused.err) == (2, True)
    assert "100.00" in cli("test", "m", "--test", "reviews.csv", "--trust-code").out
    assert cli("export", "m", "--out", "e", "--trust-code").status == 0
    without_torch = "import sys; sys.modules['torch'] = None; from toolkit.commands import main; sys.exit(main())"
    words = [sys.executable, "-c", without_torch, "predict", "e", "Lovely bread for 7 people", "--trust-code"]
    assert json.loads(subprocess.check_output(words, env=environment()))["rating"] == pytest.approx(5, abs=0.5)


@pages_with("sh")
def test_every_command_has_real_flags(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if found := re.search(r"-m toolkit (\w+)(.*)", line):
            import_module(f"toolkit.commands.{found[1]}").configure(parser := Parser("toolkit", ""))
            flags = parser.parse(shlex.split(found[2], comments=True))
            assert flags.get("config", "mine.yaml") in {*recipes(), "mine.yaml"}


def unknown_dotted_flags(text):
    known = {f"--trainer.{name.replace('_', '-')}" for name in inspect.signature(Trainer.__init__).parameters}
    for command in ("fit", "pretrain"):
        import_module(f"toolkit.commands.{command}").configure(parser := Parser("toolkit", ""))
        known |= parser.flags.keys()
    return {name.replace("_", "-") for name in re.findall(r"--[a-z]+\.[a-z][\w-]*", text)} - known


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_dotted_flag_exists(page):
    mistyped = " --tagger.recace --trainer.device"
    assert unknown_dotted_flags(page.read_text("utf-8") + mistyped) == set(mistyped.split())


@pages_with("yaml")
def test_every_config_is_valid(page):
    assert all(resolve(with_config(yaml.safe_load(config))).heads for config in blocks(page, "yaml"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_recipes_exist(page):
    text = page.read_text("utf-8")
    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.DOTALL)
    assert [link for link in re.findall(r"\]\(([^)#]+)", prose) if not (page.parent / link).exists()] == []
    assert set(re.findall(rf"`((?:{'|'.join(TASKS)})-[\w-]+)`", text)) <= {*recipes()}
