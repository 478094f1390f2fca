"""Finds what runs a head on the native engine, and the head's share of the stored weights."""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from toolkit.native.runner import NativeRunner
from toolkit.registry import TASKS, task_name
from toolkit.task import Task
from toolkit.text.tokenizer import Arrays


def native_runner_type(task: Task) -> type[NativeRunner[Any]] | None:
    """The `RUNNER` in a built-in task's native.py. A user's subclass has none, since its head may be any."""
    if task_name(type(task)) not in TASKS:
        return None
    module = type(task).__module__.rpartition(".")[0] + ".native"
    return import_module(module).RUNNER if find_spec(module) else None


def head_prefix(index: int) -> str:
    return f"heads.{index}."


def weights_of_head(weights: Mapping[str, np.ndarray], index: int) -> Arrays:
    """The shared weights, and one head's without its prefix."""
    prefix = head_prefix(index)
    wanted = (prefix, "backbone.", "lexicon.")
    return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(wanted)}
