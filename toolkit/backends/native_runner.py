"""Finds what runs a head on the native engine, and the head's share of the stored weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toolkit.registry import TASKS, entry_class, task_name
from toolkit.task import Task
from toolkit.text.tokenizer import Arrays


def native_backend_type(task: Task) -> type[Any] | None:
    """A user's subclass of a built-in task has none, since its head may be any."""
    entry = TASKS.get(task_name(type(task)))
    return entry_class(entry.native_backend) if entry and entry.native_backend else None


def head_prefix(index: int) -> str:
    return f"heads.{index}."


def weights_of_head(weights: Mapping[str, np.ndarray], index: int) -> Arrays:
    """The shared weights, and one head's without its prefix."""
    prefix = head_prefix(index)
    wanted = (prefix, "backbone.", "lexicon.")
    return {name.removeprefix(prefix): array for name, array in weights.items() if name.startswith(wanted)}
