"""All statistics. Lower values are better throughout. SciPy is imported when it is needed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array

POWER = 0.8
RESAMPLES = 2000
CAPS = 200


class Estimate(NamedTuple):
    """A mean, its standard error, and the degrees of freedom of its t-distribution."""

    mean: float
    error: float
    freedom: float

    @property
    def p(self) -> float:
        """Two-sided, against a mean of zero."""
        from scipy.special import stdtr

        if not self.error:
            return float(not self.mean)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))

    def margin(self, alpha: float) -> float:
        """Half the width of the 1 − alpha interval."""
        return -self._quantile(alpha / 2)

    def interval(self, alpha: float) -> tuple[float, float]:
        """The 1 − alpha interval of a mean that cannot be negative."""
        return max(self.mean - self.margin(alpha), 0.0), self.mean + self.margin(alpha)

    def detectable(self, alpha: float) -> float:
        """About the least true mean that a test at `alpha` finds with probability POWER."""
        return self.margin(alpha) + self._quantile(POWER)

    def _quantile(self, probability: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom, probability) * self.error)


def mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation of two or more values. It does not overflow."""
    centre = mean(values)
    return math.hypot(*(value - centre for value in values)) / math.sqrt(len(values) - 1)


def standard_error(values: Sequence[float]) -> float:
    return deviation(values) / math.sqrt(len(values))


def estimate_mean(values: Sequence[float]) -> Estimate:
    """The mean of two or more independent values."""
    return Estimate(mean(values), standard_error(values), len(values) - 1)


def corrected_mean(values: Array, test_to_train: float) -> Estimate:
    """The mean of the folds' values, with Nadeau and Bengio's allowance for their overlap."""
    variance = (1 / len(values) + test_to_train) * values.var(ddof=1)
    return Estimate(float(values.mean()), math.sqrt(variance), len(values) - 1)


def least_mean(values: Array, test_to_train: float, luck: float, level: float) -> float:
    """A lower confidence bound for the mean of the folds' values, which no higher value can lower.

    It is the corrected t-bound, with `luck` added to the spread. A very high value would widen that
    bound, so the values are capped first, at whichever level gives the highest bound.
    """
    from scipy.special import stdtrit

    caps = np.r_[values, np.linspace(values.min(), values.max(), CAPS)]
    capped, folds = np.minimum(values, caps[:, None]), len(values)
    errors = np.sqrt((1 / folds + test_to_train) * (capped.var(axis=1, ddof=1) + luck**2))
    return float((capped.mean(axis=1) + stdtrit(folds - 1, level) * errors).max())


def holm(p: Array) -> Array:
    """P-values adjusted so that the chance of any false finding stays below their level."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def improvement(these: Array, those: Array) -> float:
    """How often a run of `these` beats one of `those`. The last axis holds a fold's runs."""
    return float(0.5 + np.sign(those[..., None, :] - these[..., None]).mean() / 2)


def ranks(values: Array) -> Array:
    """1 for the lowest along the first axis. Equal values share their ranks' mean."""
    return (len(values) + 1 + np.sign(values[:, None] - values).sum(axis=1)) / 2


def interquartile_mean(values: Array) -> Array:
    """Along the last axis."""
    size = values.shape[-1]
    return np.sort(values)[..., size // 4 : size - size // 4].mean(axis=-1)


def bootstrap_interval(values: Array, alpha: float) -> list[float]:
    """For the interquartile mean of `(tables, folds)` values. Whole tables are resampled."""
    drawn = np.random.RandomState(0).randint(len(values), size=(RESAMPLES, len(values)))
    samples = values[drawn].reshape(RESAMPLES, -1)
    return np.quantile(interquartile_mean(samples), [alpha / 2, 1 - alpha / 2]).tolist()


def upper_median(values: Array) -> Array:
    """Along the last axis. It never averages, so it is infinite only if half the values are."""
    return np.sort(values)[..., values.shape[-1] // 2]


def cost_ratios(costs: Array) -> Array:
    """`(optimizers, problems)` costs over each problem's least. A miss stays infinite."""
    costs = np.maximum(costs, 1)
    return costs / np.nan_to_num(costs.min(axis=0), posinf=1)


def level_most_reach(lowest: Sequence[float]) -> float:
    """The lowest level that three quarters of some curves reach, from each curve's lowest value."""
    return sorted(lowest)[math.ceil(0.75 * len(lowest)) - 1]


def first_crossing(times: Array, values: Array, level: float) -> float:
    """When a curve first falls to a level. Infinite if it never does."""
    reached = times[values <= level]
    return float(reached[0]) if len(reached) else math.inf
