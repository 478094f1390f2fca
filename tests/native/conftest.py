"""This file and the tests of safety, search, spans and splitting import no torch, to run under the sanitizers."""

import os
import shutil
from pathlib import Path

import pytest

from toolkit.native.runner import is_built


def require(present, what):
    if not present:
        give_up = pytest.fail if os.environ.get("TOOLKIT_REQUIRE_NATIVE") else pytest.skip
        give_up(f"needs {what}")


@pytest.fixture(scope="session")
def engine():
    require(is_built(), "the native engine, which `pip install -e .` builds")


@pytest.fixture(scope="session")
def program():
    def find(name):
        require(shutil.which(name), name)
        return name

    return find


@pytest.fixture(scope="session")
def folder(request, tmp_path_factory):
    """A model with every head, exported in 8 bits."""
    if given := os.environ.get("TOOLKIT_TEST_EXPORT"):
        return Path(given)
    from toolkit.export.export import export

    out = tmp_path_factory.mktemp("native") / "model"
    export(request.getfixturevalue("joint"), out, int8=True)
    return out
