"""Hashes what a rule computes, which shows changes that its source does not."""

import copy
import hashlib
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.check import LAYOUT, STACKING_STEPS, LimitedStep
from pipeline.optimizers.plugins.origin import is_in_library
from pipeline.optimizers.rule import Rule

_opened_files: ContextVar[set[str]] = ContextVar("opened_files")


class _Bowl:
    """A quadratic loss with its minimum at zero."""

    _steepness = np.linspace(0.5, 2, LAYOUT.size)

    def loss(self, w: Array, only: Array | None = None) -> Array:
        return 0.5 * np.vecdot(w, self.gradient(w))[:, None]

    def gradient(self, w: Array, only: Array | None = None) -> Array:
        return self._steepness * w

    def curvature(self, w: Array, only: Array | None = None) -> Array:
        return np.diag(self._steepness)[None]


def behaviour_digest(rule: Rule, settings: Mapping[str, Any]) -> str:
    """A hash of the rule's first steps, and of the files that it reads to take them."""
    # A plug-in is copied by value, so the user's globals and caches neither change nor count.
    rule, digest = copy.copy(rule), hashlib.sha256()
    w = np.cos(np.arange(LAYOUT.size, dtype=float))[None]
    step = LimitedStep(_Bowl(), LAYOUT, w)
    _watch_files()
    files: set[str] = set()
    watching = _opened_files.set(files)
    # A rule that fails is reported by the checks before a sweep, with a remedy.
    with suppress(Exception, SystemExit), np.errstate(all="ignore"):
        knobs = rule.bind([settings], float)
        for step.t in range(1, STACKING_STEPS + 1):
            w = rule.function(w, step, **knobs)
            digest.update(w.astype(np.float32).tobytes())  # Processors differ in the last bits.
    _opened_files.reset(watching)
    paths = (Path(file) for file in files if not is_in_library(file))
    for content in sorted(path.read_bytes() for path in paths if path.is_file()):
        digest.update(content)
    return digest.hexdigest()


@cache
def _watch_files() -> None:
    """A number from a file may matter only late in training, where the first steps miss it."""

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (files := _opened_files.get(None)) is not None:
            path, _, flags = arguments
            if not isinstance(path, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                files.add(os.fsdecode(path))

    sys.addaudithook(note)
