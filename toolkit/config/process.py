"""How the process uses the machine: how many cores it computes on, and settings that make small steps cheaper."""

import ctypes
import gc
import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from numbers import Integral

from toolkit.errors import UserError, shorten

_limit: int | None = None
#: The `threads` of the Python call that is running.
thread_choice: ContextVar[int | None] = ContextVar("thread_choice", default=None)
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_is_own_process = False
# The releases whose modules are known to load without the package's own `__init__`.
_KNOWN_TORCHMETRICS = ("1.9.",)
_METRIC_MODULES = {"Metric": "torchmetrics.metric", "MetricCollection": "torchmetrics.collections"}


def thread_limit() -> int:
    """What the call's `threads` or `--threads` asked for, or else the cores that this process may use."""
    if asked := thread_choice.get() or _limit:
        return asked
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_threads(threads: int) -> None:
    """For the whole process, so only a command calls it, and before torch or a tokenizer has started its threads."""
    global _limit
    _limit = threads
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = str(threads)


def check_threads(threads: int) -> None:
    if not isinstance(threads, Integral) or threads < 1:
        raise UserError(f"threads is {shorten(threads)}. It must be an integer above 0.")


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """The `threads` of a Python call, which holds for that call alone."""
    if threads is None:
        yield
        return
    check_threads(threads)
    import torch

    earlier = torch.get_num_threads()
    torch.set_num_threads(int(threads))
    choice = thread_choice.set(int(threads))
    try:
        yield
    finally:
        thread_choice.reset(choice)
        torch.set_num_threads(earlier)


def collect_seldom() -> None:
    """For a command's own process. Imports and records make many objects and few cycles, which it would look for."""
    gc.set_threshold(200_000, 20, 20)


def tune_process() -> None:
    """For a process that trains."""
    global _is_own_process
    _is_own_process = True
    collect_seldom()
    _defer_torchmetrics()
    # oneDNN compiles a kernel for each shape of a bfloat16 product, and keeps fewer than training uses.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "4096")
    # glibc hands large blocks back to the system at once, and each step would fault them all in again.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)


def _defer_torchmetrics() -> None:
    """Lightning imports it for two classes, and it then imports transformers, torchvision and SciPy, for seconds.

    So its `__init__` runs only when something else is asked of it, as a user's own task may.
    """
    if "torchmetrics" in sys.modules or not (spec := find_spec("torchmetrics")) or not (loader := spec.loader):
        return
    if not import_module("importlib.metadata").version("torchmetrics").startswith(_KNOWN_TORCHMETRICS):
        return
    package = module_from_spec(spec)

    def attribute(name: str) -> object:
        if name in _METRIC_MODULES:
            import_module("torchmetrics.utilities")  # first, as in its own order: the two import each other
            return getattr(import_module(_METRIC_MODULES[name]), name)
        if name == "__version__":
            return import_module("torchmetrics.__about__").__version__
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, name)

    vars(package).update(__getattr__=attribute, _logger=logging.getLogger("torchmetrics"))
    sys.modules["torchmetrics"] = package


@contextmanager
def long_lived_objects_frozen() -> Iterator[None]:
    """In a tuned process, the collector stops walking through torch's and Lightning's objects again and again."""
    if _is_own_process:
        gc.freeze()
    try:
        yield
    finally:
        if _is_own_process:
            gc.unfreeze()
