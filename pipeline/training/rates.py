"""The learning rates of a stack whose runs follow schedules."""

from collections.abc import Sequence

import numpy as np

from pipeline.arrays import Array
from pipeline.training.spec import RunSpec


class Rates:
    """Each run's current learning rate, by its place among the jobs."""

    def __init__(self, specs: Sequence[RunSpec], lr: Array) -> None:
        self._epochs, self._allowance = specs[0].train.epochs, specs[0].train.max_gradients
        schedules = list(dict.fromkeys(spec.schedule for spec in specs))
        self._factors = np.array([each.factors(self._epochs) for each in schedules], lr.dtype)
        self._schedule_of = np.array([schedules.index(spec.schedule) for spec in specs])
        self._first, self._current = lr[:, 0], lr[:, 0].copy()

    @classmethod
    def of(cls, specs: Sequence[RunSpec], lr: Array | None) -> "Rates | None":
        """None if no rate ever changes."""
        is_constant = all(s.schedule.name == "constant" and not s.schedule.warmup for s in specs)
        return None if lr is None or is_constant else cls(specs, lr)

    def move_to(self, epoch: int, runs: Array, spent: Array) -> None:
        at: Array | int = min(epoch, self._epochs - 1)
        if self._allowance:
            # A rule that spends its allowance in fewer epochs still sees the whole schedule.
            at = np.clip(spent * self._epochs // self._allowance, at, self._epochs - 1)
        self._current[runs] = self._first[runs] * self._factors[self._schedule_of[runs], at]

    def column(self, runs: Array) -> Array:
        return self._current[runs, None]
