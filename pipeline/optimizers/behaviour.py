"""Hashes what a rule computes, which shows changes that its code does not."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.models import Mlp
from pipeline.optimizers.rule import Rule
from pipeline.optimizers.step import Step

NETWORK = Mlp((4, 6, 2))  # The small one that rules are tried on.
LAYOUT = NETWORK.layout
# The late step numbers reach what a rule does only late in training.
STEP_NUMBERS = (*range(1, 13), 100, 1000, 10_000, 100_000)
# More evaluations than this in one step are taken for a loop without end.
MOST_EVALUATIONS = 2000


class LimitedStep(Step):
    """Stops a rule that would never finish its step."""

    evaluations = 0

    def _charge(self, cost: int, where: Array | None) -> None:
        self.evaluations += 1
        if self.evaluations > MOST_EVALUATIONS:
            raise RuntimeError(f"one step took over {MOST_EVALUATIONS:,} evaluations")
        super()._charge(cost, where)


class _Bowl:
    """A quadratic loss with its minimum at zero."""

    _steepness = np.linspace(0.5, 2, LAYOUT.size)

    def loss(self, w: Array, only: Array | None = None) -> Array:
        return 0.5 * np.vecdot(w, self.gradient(w))[:, None]

    def gradient(self, w: Array, only: Array | None = None) -> Array:
        return self._steepness * w

    def curvature(self, w: Array, only: Array | None = None) -> Array:
        return np.diag(self._steepness)[None]


def behaviour_digest(rule: Rule, settings: Mapping[str, Any], files: Sequence[Path] = ()) -> str:
    """A hash of a few of the rule's steps, and of the `files` that it may read."""
    digest, stamps = hashlib.sha256(), {file: _stamp(file) for file in files}
    w = np.cos(np.arange(LAYOUT.size, dtype=float))[None]
    step = LimitedStep(_Bowl(), LAYOUT, w)
    # A rule that fails is reported by the checks before a sweep, with a remedy.
    with suppress(Exception, SystemExit), np.errstate(all="ignore"):
        knobs = rule.bind([settings], float)
        for step.t in STEP_NUMBERS:
            w = rule.function(w, step, **knobs)
            digest.update(w.astype(np.float32).tobytes())  # Processors differ in the last bits.
    contents = []
    for file, stamp in stamps.items():
        if _stamp(file) == stamp:  # Otherwise the rule writes to it, as to a log.
            with suppress(OSError), file.open("rb") as opened:
                contents.append((file.name, hashlib.file_digest(opened, "sha256").digest()))
    digest.update(repr(sorted(contents)).encode())
    return digest.hexdigest()


def _stamp(file: Path) -> tuple[int, int] | None:
    return (file.stat().st_mtime_ns, file.stat().st_size) if file.exists() else None
