"""Takes the runs that have ended out of a rule's state."""

import copy
from collections import deque
from typing import Any

import numpy as np

from pipeline.arrays import Array


class _UnknownShapeError(Exception):
    """A value does not show which of its parts belongs to which run."""


def cut_state(
    state: dict[str, Any], rows: Array, shape: tuple[int, ...], keeps_runs_apart: bool
) -> dict[str, Any] | None:
    """The state of only these rows, or None if that cannot be told. `shape` is that of `w`.

    Our own rules keep the runs on the first axis of every array, or in an object that can drop
    them itself. A plug-in may not, so its arrays must be shaped like the weights or a setting.
    """
    runs, size = shape
    # NumPy may round otherwise for one run than for several, and a plug-in may then notice.
    if not keeps_runs_apart and (runs == size or len(rows) == 1):
        return None
    done: dict[int, Array] = {}  # Two names for one array stay so.

    def cut(value: Any) -> Any:
        if value is None or np.isscalar(value):
            return value
        if isinstance(value, np.ndarray) and (
            keeps_runs_apart or value.shape in (shape, (runs, 1))
        ):
            return done.setdefault(id(value), value[rows]) if len(value) == runs else value
        if type(value) is dict:
            return {key: cut(item) for key, item in value.items()}
        if type(value) is deque:
            return deque(map(cut, value), value.maxlen)
        if type(value) is list or isinstance(value, tuple):
            return getattr(value, "_make", type(value))(map(cut, value))
        if not keeps_runs_apart:
            raise _UnknownShapeError
        if hasattr(value, "keep_runs"):
            value.keep_runs(rows)
            return value
        twin = copy.copy(value)
        vars(twin).update(cut(vars(value)))
        return twin

    try:
        return cut(state)
    except _UnknownShapeError:
        return None
