"""What compiled code is written with. Its modules import Numba."""

from typing import Any

# Python's type checkers know neither of these types of compiled code.
Pointer = Any
Numbers = Any  # a Vector
