"""Builds the slim package from the sources in the folder above."""

import runpy
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path("..")
packages = [f"toolkit.{name}" for name in find_packages(ROOT / "toolkit")]
packages += [f"toolkit.tasks.{name}" for name in find_packages(ROOT / "tasks")]
setup(
    packages=["toolkit", "toolkit.tasks", *packages],
    package_dir={"toolkit": "../toolkit", "toolkit.tasks": "../tasks"},
    **runpy.run_path(str(ROOT / "setup.py"))["engine_options"](ROOT),
)
