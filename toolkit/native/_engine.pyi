from collections.abc import Callable
from typing import Any

import numpy as np

class Engine:
    """One head with its backbone. Calls release the GIL, and several may run at once.

    Arrays are contiguous, of int8, int32 or float32, and have up to two axes. Whatever doesn't fit raises ValueError.
    """

    def __init__(
        self,
        head: str,
        arrays: dict[str, np.ndarray],
        look_up: Callable[[list[str]], tuple[bytes, bytes]],
        instruction_set: str,
    ) -> None: ...
    def run(self, method: str, arguments: tuple[Any, ...], /) -> Any:
        """Each kind of head has its methods in a file of binding/."""

def instruction_sets() -> list[str]:
    """Those that this processor has, fastest first."""

def word_offsets(text: str, splitter: int, classify: Callable[[int, int], bytes], /) -> list[tuple[int, int]]: ...
def scan_kernels() -> list[tuple[str, int]]:
    """The GRU kernels for training that this processor has, fastest first, each with the bytes of its numbers."""

def scans_in_parallel() -> bool: ...
def scan(kernels: str, shape: tuple[int, ...], arrays: dict[str, np.ndarray], threads: int, /) -> None:
    """`shape` is (D, T, B, H), and training/scan.h names the arrays. With `d_states` it runs backward."""

def index_terms(keys: list[str], arrays: dict[str, np.ndarray], /) -> None:
    """Fills the array `slots`."""

def span_records(
    predictions: list[dict[str, Any]],
    texts: list[str],
    found: list[Any],
    labels: list[str],
    calibration: tuple[float, ...],
    listing: tuple[Any, ...] = ...,
    /,
) -> None:
    """Appends each text's prediction. binding/spans.c says what a `Listing` holds."""
