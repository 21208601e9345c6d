"""Compiles the pass once for an installation, and afterwards loads it from Numba's cache."""

import hashlib
import logging
import pickle
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.paths import PACKAGE

CHECKSUM_BYTES = 4
log = logging.getLogger("pipeline")
_loaded: list[Any] = []  # Machine code lives only as long as its function does.


@cache
def compiled_pass(dtype: np.dtype) -> Callable[..., None]:
    """`kernel.run_pass` for one number type. Importing Numba is slow, so it waits until now."""
    import numba

    from pipeline.models.mlp.kernel import run_pass

    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    signature = _signature(dtype)
    try:
        function = numba.njit(run_pass, cache=True, **options)
    except RuntimeError:  # Neither the installation nor the user's cache folder can be written.
        return _compile(numba.njit(run_pass, **options), dtype)
    folder = Path(function.stats.cache_path)
    function._cache._cache_file = CheckedFiles(folder)
    if cached := _load(function, signature):
        return cached
    from filelock import FileLock

    # Of several commands that start together, one compiles and the others wait for it.
    with FileLock(folder / "compiling.lock"):
        return _load(function, signature) or _compile(function, dtype)


class CheckedFiles:
    """Takes the place of Numba's cache files, with one file for each number type and processor.

    Numba's own would run damaged machine code, and notice an edit to `kernel` alone. Here a file
    starts with a checksum, and its name is a hash of all that the code was compiled from.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, key: object) -> Any:
        """None if the file is missing, damaged or half written. The pass is then compiled again."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, data = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
        return pickle.loads(data) if checksum == _checksum(data) else None

    def save(self, key: object, compiled: Any) -> None:
        from numba.core.serialize import dumps

        data = dumps(compiled)
        with suppress(OSError):  # Training does not need the cache.
            self._path(key).write_bytes(_checksum(data) + data)

    def _path(self, key: object) -> Path:
        import numba

        digest = hashlib.sha256(repr((key, numba.__version__, sys.version)).encode())
        for source in (*sorted(Path(__file__).parent.glob("*.py")), PACKAGE / "tasks" / "task.py"):
            digest.update(source.read_bytes())
        return self._folder / f"pass-{digest.hexdigest()[:16]}.nbc"


def _checksum(data: bytes) -> bytes:
    # Starting from 0, four zeros would pass for the checksum of nothing.
    return zlib.crc32(data, 1).to_bytes(CHECKSUM_BYTES)


def _load(function: Any, signature: tuple[Any, ...]) -> Callable[..., None] | None:
    """Numba's public way would first ready its whole compiler, which takes 0.2 s."""
    from numba.core.runtime import rtsys

    rtsys.initialize(function.targetctx)
    cached = function._cache._load_overload(signature, function.targetctx)
    if cached is None:
        return None
    function.add_overload(cached)
    _loaded.append(function)
    return cached.entry_point


def _compile(function: Any, dtype: np.dtype) -> Callable[..., None]:
    log.info(f"Compiling the network for {dtype}. This takes a few seconds, once.")
    _loaded.append(function)
    return function.compile(_signature(dtype))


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
