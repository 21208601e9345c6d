"""NumPy's arrays: names for their types, the form of their rows, and their memory."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool]


class RowForm(NamedTuple):
    """What one row of inputs is to a network. Until it gets there, a row is kept flat."""

    shape: tuple[int, ...]
    tokens: int | None = None  # If it holds integers: the largest of them, plus 1.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@cache
def keep_freed_memory() -> None:
    """Spare each step of a large network the page faults of getting its arrays afresh.

    Once glibc has freed a block of this size, it keeps smaller ones for reuse. The block is never
    touched, so elsewhere this does nothing.
    """
    np.empty(30_000_000, np.uint8)
