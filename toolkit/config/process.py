"""How the process uses the machine: how many cores it computes on, and settings that make small steps cheaper."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral

from toolkit.errors import UserError, shorten

_limit: int | None = None
#: The `threads` of the Python call that is running.
thread_choice: ContextVar[int | None] = ContextVar("thread_choice", default=None)
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_is_own_process = False


def thread_limit() -> int:
    """What `--threads` asked for, or else the cores that this process may use."""
    if _limit:
        return _limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_threads(threads: int) -> None:
    """For the whole process, so only a command calls it, and before torch or a tokenizer has started its threads."""
    global _limit
    _limit = threads
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[name] = str(threads)


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """The `threads` of a Python call, which holds for that call alone."""
    if threads is None:
        yield
        return
    if not isinstance(threads, Integral) or threads < 1:
        raise UserError(f"threads is {shorten(threads)}. It must be an integer above 0.")
    import torch

    earlier = torch.get_num_threads()
    torch.set_num_threads(int(threads))
    choice = thread_choice.set(int(threads))
    try:
        yield
    finally:
        thread_choice.reset(choice)
        torch.set_num_threads(earlier)


def tune_process() -> None:
    global _is_own_process
    _is_own_process = True
    # oneDNN compiles a kernel for each shape of a bfloat16 product, and keeps fewer than training uses.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "4096")
    # glibc hands large blocks back to the system at once, and each step would fault them all in again.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)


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
