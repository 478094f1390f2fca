import io
import os
import sys
from types import SimpleNamespace

import pytest
import torch
from helpers import ROOT, fit_tiny
from hypothesis import HealthCheck, settings

from toolkit.commands import main
from toolkit.registry import TASKS

# These train many models or start processes. `make quick` leaves them out.
SLOW_FILES = (
    "commands/test_commands",
    "commands/test_export",
    "commands/test_serve",
    "distillation/test_cloze",
    "distillation/test_hub_",
    "distillation/test_language_model",
    "distillation/test_teach",
    "model/test_from_the_hub",
    "native/test_builds",
    "pretraining/",
    "serving/test_label",
    "serving/test_page",
    "serving/test_worker",
    "tasks/test_captioning",
    "tasks/test_classification",
    "test_benchmarks",
    "test_format",
    "test_packaging",
    "training/",
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=10_000)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["TOOLKIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def seeded():
    """A test's random numbers don't depend on which tests ran before it."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def tagger(tmp_path_factory, own_cache):
    """The folder of a small NER model that has learned its sample."""
    out = tmp_path_factory.mktemp("tagger") / "model"
    fit_tiny("ner", out, epochs=8, training={"learning_rate": 0.02}, tagger={"hide_spelling": 0.1})
    return out


@pytest.fixture(scope="session")
def joint(tmp_path_factory, own_cache):
    """The folder of a small model with every head, briefly trained."""
    out = tmp_path_factory.mktemp("joint") / "model"
    fit_tiny(",".join(TASKS), out, epochs=3, training={"learning_rate": 0.02}, search={"beam": 2})
    return out


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*words, stdin=""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def file(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.relative_to(ROOT / "tests").as_posix().startswith(SLOW_FILES) or "joint" in item.fixturenames:
            item.add_marker("slow")


def pytest_make_parametrize_id(val, argname):
    """Gzip and zip files hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
