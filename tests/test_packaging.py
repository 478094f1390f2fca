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

from toolkit.model.shipped import BACKBONES


def built_wheel(tmp_path, first="", **environment):
    source = tmp_path / "source"
    for name in ("toolkit", "tasks", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "*.so", "*.pyd"))
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-c", first + "from setuptools import build_meta; build_meta.build_wheel('..')"]
    subprocess.run(build, cwd=source, env=os.environ | environment, check=True, capture_output=True)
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
        assert {"toolkit/configs/ner-conll2003.yaml", "toolkit/serving/form.js", "toolkit/views/style.css"} <= {
            *wheel.namelist()
        }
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
