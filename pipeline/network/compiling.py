"""Compiles the pass once for an installation, and afterwards loads it from Numba's cache."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.paths import PACKAGE

SOURCES = ("network", "simd", "tasks")
log = logging.getLogger("pipeline")


@cache
def compiled_pass(dtype: np.dtype) -> Callable[..., None]:
    """`kernel.run_pass` for one number type. Importing Numba is slow, so it waits until now."""
    import numba
    from filelock import FileLock
    from numba.core import event

    class Announcer(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"] is function:
                log.info(f"Compiling the network for {dtype}. This takes a few seconds, once.")

        def on_end(self, ended: Any) -> None:
            pass

    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        function = numba.njit(_entry_point(), cache=True, **options)
        # Of several commands that start together, one compiles and the others wait for it.
        lock: Any = FileLock(Path(function.stats.cache_path) / "compiling.lock")
    except RuntimeError:  # Neither the installation nor the user's cache folder can be written.
        function, lock = numba.njit(_entry_point(), **options), nullcontext()
    with lock, event.install_listener("numba:compile", Announcer()):
        return function.compile(_signature(dtype))


def _entry_point() -> Callable[..., None]:
    """The pass, under a name that holds a hash of its sources.

    Numba names its cache files after the function, and notices changes to that one file alone.
    """
    from pipeline.network.kernel import run_pass

    files = sorted(path for name in SOURCES for path in (PACKAGE / name).glob("*.py"))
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
        array(number, 1, False),
        array(number, 2, False),
        array(number, 2, False),
    )
