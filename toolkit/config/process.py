"""Settings of the whole process that make many small steps on a CPU cheaper. Only a command may change them."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_is_own_process = False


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
