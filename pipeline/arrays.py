"""Names for the types of NumPy arrays, and for the form of their rows."""

import math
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
