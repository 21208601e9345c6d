"""Tests entrants against each other, fold by fold, on the logarithms of errors and of costs."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.spec import CompareSpec

# Tuning has its own luck, which is the same in every fold and so does not show in their spread.
# These are added to that spread, on a log scale.
ERROR_LUCK, SPEED_LUCK = 0.02, 0.2


class Ratio(NamedTuple):
    """How many times higher one entrant's value is than another's, and the interval of that."""

    mean: float
    low: float
    high: float


class Race:
    """`logs` holds each entrant's mean logarithm in each fold. Lower is better."""

    def __init__(self, logs: Mapping[str, Array], luck: float, compare: CompareSpec) -> None:
        self._logs, self._luck, self._compare = logs, luck, compare
        self.order = sorted(logs, key=lambda name: (logs[name].mean(), name))
        # The true best can be called worse by any of the others, so they share the level.
        self._level = compare.alpha / max(2, len(logs) - 1)
        self._least = cache(self._least_gap)

    def ratio(self, name: str, other: str) -> Ratio:
        mean = (self._logs[name] - self._logs[other]).mean()
        low, high = self._least(name, other, self._level), -self._least(other, name, self._level)
        return Ratio(*map(math.exp, (mean, low, high)))

    def trails(self, name: str, other: str) -> bool:
        return self._least(name, other, self._level) > 0

    def is_behind(self, name: str) -> bool:
        """Whether some other entrant is shown to be better."""
        return any(self.trails(name, other) for other in self.order[: self.order.index(name)])

    def bound(self, name: str) -> float:
        """By what share an entrant may be worse than the best, with a confidence of 1 − alpha."""
        rivals = (other for other in self.order if other != name)
        return math.expm1(max(0, *(-self._least(r, name, self._compare.alpha / 2) for r in rivals)))

    def _least_gap(self, name: str, other: str, level: float) -> float:
        gaps, test_to_train = self._logs[name] - self._logs[other], 1 / (self._compare.folds - 1)
        return stats.least_mean(gaps, test_to_train, self._luck, level)
