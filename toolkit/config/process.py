"""Settings of the whole process that make many small steps on a CPU cheaper."""

import ctypes
import os
import platform


def tune_process() -> None:
    # oneDNN compiles a kernel for each shape of a bfloat16 product, and keeps fewer than training uses.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "4096")
    # glibc hands large blocks back to the system at once, and each step would fault them all in again.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 512 << 20)
        ctypes.CDLL(None).mallopt(most_mappings, 0)
