"""Tests entrants against each other, on the logarithms of errors and of costs."""

import math
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.spec import CompareSpec

ERROR_LUCK, SPEED_LUCK = 0.02, 0.2
LARGEST_GAP = 50  # on a log scale. With two units, a bound could otherwise overflow.


class Units(NamedTuple):
    """What a test counts: the folds of one table, or tables.

    `overlap` is the ratio of held-out to training rows, by which folds depend on each other.
    Tuning has its own luck, which is the same in every fold and so does not show in their spread.
    It is added to that spread, on a log scale.
    """

    overlap: float
    error_luck: float
    speed_luck: float

    @classmethod
    def folds(cls, compare: CompareSpec) -> "Units":
        return cls(1 / (compare.folds - 1), ERROR_LUCK, SPEED_LUCK)

    @classmethod
    def tables(cls, count: int) -> "Units":
        """Each is tuned by itself, so luck shows in their spread, unless a few agree by chance."""
        weight = 1 / math.sqrt(count - 1)
        return cls(0, weight * ERROR_LUCK, weight * SPEED_LUCK)


class Ratio(NamedTuple):
    """How many times higher one entrant's value is than another's, and the interval of that."""

    mean: float
    low: float
    high: float


class Race:
    """`logs` holds each entrant's mean logarithm in each unit. Lower is better."""

    def __init__(
        self, logs: Mapping[str, Array], overlap: float, luck: float, alpha: float
    ) -> None:
        self._logs, self._overlap, self._luck, self._alpha = logs, overlap, luck, alpha
        self.order = sorted(logs, key=lambda name: (logs[name].mean(), name))
        # The true best can be called worse by any of the others, so they share the level.
        self._level = alpha / max(2, len(logs) - 1)
        self._least = cache(self._least_gap)

    def ratio(self, name: str, other: str) -> Ratio:
        return self._ratio(name, other, self._level)

    def ratio_alone(self, name: str, other: str) -> Ratio:
        """With the interval that the two would get if no one else had entered."""
        return self._ratio(name, other, self._alpha / 2)

    def trails(self, name: str, other: str) -> bool:
        return self._least(name, other, self._level) > 0

    def is_behind(self, name: str) -> bool:
        """Whether some other entrant is shown to be better."""
        return any(self.trails(name, other) for other in self.order[: self.order.index(name)])

    def bound(self, name: str) -> float:
        """By what share an entrant may be worse than the best, with a confidence of 1 − alpha."""
        rivals = (other for other in self.order if other != name)
        return math.expm1(max(0, *(-self._least(r, name, self._alpha / 2) for r in rivals)))

    def _ratio(self, name: str, other: str, level: float) -> Ratio:
        mean = (self._logs[name] - self._logs[other]).mean()
        low, high = self._least(name, other, level), -self._least(other, name, level)
        return Ratio(*map(math.exp, (mean, low, high)))

    def _least_gap(self, name: str, other: str, level: float) -> float:
        gaps = self._logs[name] - self._logs[other]
        return max(stats.least_mean(gaps, self._overlap, self._luck, level), -LARGEST_GAP)
