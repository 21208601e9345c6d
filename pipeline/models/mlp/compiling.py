"""Compiles the pass once for an installation, and afterwards loads it from Numba's cache."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.paths import PACKAGE

log = logging.getLogger("pipeline")
_loaded: list[Any] = []  # Machine code lives only as long as its function does.


@cache
def compiled_pass(dtype: np.dtype) -> Callable[..., None]:
    """`kernel.run_pass` for one number type. Importing Numba is slow, so it waits until now."""
    import numba

    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    signature = _signature(dtype)
    try:
        function = numba.njit(_entry_point(), cache=True, **options)
    except RuntimeError:  # Neither the installation nor the user's cache folder can be written.
        return _compile(numba.njit(_entry_point(), **options), dtype)
    if cached := _load(function, signature):
        return cached
    from filelock import FileLock

    # Of several commands that start together, one compiles and the others wait for it.
    with FileLock(Path(function.stats.cache_path) / "compiling.lock"):
        return _load(function, signature) or _compile(function, dtype)


def _load(function: Any, signature: tuple[Any, ...]) -> Callable[..., None] | None:
    """Numba's public way would first ready its whole compiler, which takes 0.2 s."""
    from numba.core.runtime import rtsys

    rtsys.initialize(function.targetctx)
    try:
        cached = function._cache._load_overload(signature, function.targetctx)
    except (OSError, EOFError, pickle.UnpicklingError):  # The cache is damaged.
        function._cache.flush()
        return None
    if cached is None:
        return None
    function.add_overload(cached)
    _loaded.append(function)
    return cached.entry_point


def _compile(function: Any, dtype: np.dtype) -> Callable[..., None]:
    log.info(f"Compiling the network for {dtype}. This takes a few seconds, once.")
    _loaded.append(function)
    return function.compile(_signature(dtype))


def _entry_point() -> Callable[..., None]:
    """The pass, under a name that holds a hash of its sources.

    Numba names its cache files after the function, and notices changes to that one file alone.
    """
    from pipeline.models.mlp.kernel import run_pass

    files = [*sorted(Path(__file__).parent.glob("*.py")), PACKAGE / "tasks" / "task.py"]
    version = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    run_pass.__qualname__ = f"run_pass_{version[:12]}"
    return run_pass


def _signature(dtype: np.dtype) -> tuple[Any, ...]:
    from numba import from_dtype, int64, types

    def array(kind: Any, dimensions: int, readonly: bool = True) -> Any:
        return types.Array(kind, dimensions, "C", readonly)

    number = from_dtype(dtype)
    table = array(number, 2)
    given = (int64, array(int64, 1), table, table, table, array(int64, 1), array(int64, 2), int64)
    return (
        *given,
        int64,
        int64,
        array(number, 1, False),
        array(number, 2, False),
        array(number, 2, False),
    )
