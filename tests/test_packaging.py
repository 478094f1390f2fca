import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.requirements import Requirement

import toolkit
from toolkit.export.export import export
from toolkit.model.folder import BACKBONES
from toolkit.native.runner import is_built


def built_wheel(tmp_path, first="", folder=".", **environment):
    source = tmp_path / "source"
    for name in ("toolkit", "tasks", "configs", "slim"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.so", "*.pyd"))
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-c",
        first + f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})",
    ]
    subprocess.run(build, cwd=source / folder, env=os.environ | environment, check=True, capture_output=True)
    return zipfile.ZipFile(next(tmp_path.glob("*.whl")))


def test_free_threaded_python_gets_a_wheel_without_the_engine(tmp_path):
    pretend = "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1; "
    with built_wheel(tmp_path, pretend) as wheel:
        assert wheel.filename.endswith("py3-none-any.whl")
        assert "toolkit/native/runner.py" in wheel.namelist()


@pytest.mark.parametrize(("name", "last_for_numpy_1"), [("pandas", "2.2.1"), ("pyarrow", "15.0.2"), ("scipy", "1.12")])
def test_no_release_is_admitted_that_numpy_2_breaks(name, last_for_numpy_1):
    declared = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"])
    assert last_for_numpy_1 not in next(one for one in declared if one.name == name).specifier


def test_the_wheel_needs_no_compiler_and_runs_beside_a_users_own_tasks_and_configs(tmp_path, file):
    with built_wheel(tmp_path, CC="no-such-compiler") as wheel:
        assert not [name for name in wheel.namelist() if name.endswith(".so")]
        assert {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name} == {"toolkit"}
        assert {
            "toolkit/configs/ner-conll2003.yaml",
            "toolkit/serving/form.js",
            "toolkit/views/templates/style.css",
        } <= {*wheel.namelist()}
        assert {f"toolkit/model/backbones/{name}/vectors/table-0.safetensors" for name in BACKBONES} <= {
            *wheel.namelist()
        }
        assert Path(wheel.filename).stat().st_size < 60e6
        wheel.extractall(tmp_path / "site")
    file("work/tasks.py", "raise SystemExit('the user\\'s own tasks.py was imported')")
    file("work/configs/__init__.py", "raise SystemExit('the user\\'s own configs was imported')")
    script = (
        "import sys, toolkit.commands as c, toolkit.tasks.ner as n; assert 'site' in n.__file__; sys.exit(c.main())"
    )
    words = [sys.executable, "-c", script, "fit", "--task", "ner", "--trainer.max_steps", "1"]
    done = subprocess.run(
        words,
        cwd=tmp_path / "work",
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Starting from the backbone en" in done.stderr


# It imports as if only these packages were installed, and runs a command.
ONLY_INSTALLED = """
import sys
installed = {*sys.argv.pop(1).split(), *sys.stdlib_module_names, "toolkit"}

class Hidden:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] not in installed and not name.startswith("_"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Hidden())
from toolkit import commands
assert "site" in commands.__file__
sys.exit(commands.main())
"""


@pytest.mark.skipif(not is_built(), reason="needs a C compiler")
def test_the_slim_package_predicts_on_the_engine_with_what_it_declares(tagger, tmp_path):
    with built_wheel(tmp_path, folder="slim", CFLAGS="-O0") as wheel:
        assert Path(wheel.filename).stat().st_size < 2e6
        wheel.extractall(tmp_path / "site")
    declared = tomllib.loads((ROOT / "slim/pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    installed = [Requirement(line).name.replace("-", "_") for line in declared]
    installed += ["pydantic_core", "annotated_types", "typing_extensions", "typing_inspection"]
    export(tagger, tmp_path / "e", int8=True)

    def run(*words):
        command = [sys.executable, "-c", ONLY_INSTALLED, " ".join(installed), *map(str, words)]
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    for model in (tagger, tmp_path / "e"):
        done = run("predict", model, "Ana left Oslo", "--min-score", 0.1)
        assert json.loads(done.stdout) == toolkit.load(model).predict("Ana left Oslo", min_score=0.1)[0], done.stderr
    refused = run("fit", "--task", "ner")
    assert (refused.returncode, refused.stderr.count("\n"), "pip install ." in refused.stderr) == (2, 1, True)
