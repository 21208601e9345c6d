"""The statistics behind a verdict. Lower values are better throughout."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from pipeline.network import Array

POWER = 0.8
RESAMPLES = 2000


class Estimate(NamedTuple):
    """A mean, its standard error, and the degrees of freedom of its t-distribution."""

    mean: float
    error: float
    freedom: float

    @property
    def p(self) -> float:
        """Two-sided, against a mean of zero."""
        if not self.error:
            return float(not self.mean)
        return float(2 * stdtr(self.freedom, -abs(self.mean) / self.error))

    def margin(self, alpha: float) -> float:
        """Half the width of the 1 − alpha interval."""
        return float(-stdtrit(self.freedom, alpha / 2) * self.error)

    def detectable(self, alpha: float) -> float:
        """About the least true mean that a test at `alpha` finds with probability POWER."""
        return self.margin(alpha) + float(stdtrit(self.freedom, POWER) * self.error)


def corrected_mean(values: Array, test_to_train: float) -> Estimate:
    """The mean of `(data sets, folds)` values, allowing for the overlap of the folds.

    Each data set's variance is Nadeau and Bengio's. Data sets are independent, so their variances
    add, with Welch and Satterthwaite's degrees of freedom: for one data set, folds − 1.
    """
    sets, folds = values.shape
    variances = (1 / folds + test_to_train) * values.var(axis=1, ddof=1)
    total = variances.sum()
    freedom = (folds - 1) / (((variances / total) ** 2).sum() if total else 1)
    return Estimate(float(values.mean()), math.sqrt(total) / sets, float(freedom))


def holm(p: Array) -> Array:
    """P-values adjusted so that the chance of any false finding stays below their level."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def improvement(these: Array, those: Array) -> float:
    """How often a run of `these` beats one of `those`. The last axis holds a fold's runs."""
    return float(0.5 + np.sign(those[..., None, :] - these[..., None]).mean() / 2)


def best_of_weights(trials: int, tries: int) -> Array:
    """The chance that the i-th best of all trials is the best of `tries` drawn from them."""
    # C(N − i, n − 1) / C(N, n), each from the one before, as the binomials themselves overflow.
    worse = np.arange(trials - 1, 0, -1)
    return np.cumprod(np.r_[tries / trials, np.maximum(worse - tries + 1, 0) / worse])


def expected_error(validation: Array, errors: Array, tries: int) -> float:
    """The error of the trial that is best on validation among `tries`, averaged over folds."""
    ordered = np.take_along_axis(errors, validation.argsort(axis=1, kind="stable"), axis=1)
    trials = errors.shape[1]
    return float((ordered * best_of_weights(trials, min(tries, trials))).sum(axis=1).mean())


def ranks(values: Array) -> Array:
    """1 for the lowest along the first axis. Equal values share their ranks' mean."""
    return (len(values) + 1 + np.sign(values[:, None] - values).sum(axis=1)) / 2


def interquartile_mean(values: Array) -> Array:
    """Along the last axis."""
    size = values.shape[-1]
    return np.sort(values)[..., size // 4 : size - size // 4].mean(axis=-1)


def bootstrap_interval(values: Array, alpha: float) -> list[float]:
    """For the interquartile mean of `(data sets, folds)` values, resampled within each data set."""
    drawn = np.random.RandomState(0).randint(values.shape[1], size=(RESAMPLES, *values.shape))
    samples = np.take_along_axis(values[None], drawn, axis=2).reshape(RESAMPLES, -1)
    return np.quantile(interquartile_mean(samples), [alpha / 2, 1 - alpha / 2]).tolist()


def upper_median(values: Array) -> Array:
    """Along the last axis. It never averages, so it is infinite only if half the values are."""
    return np.sort(values)[..., values.shape[-1] // 2]


def cost_ratios(costs: Array) -> Array:
    """`(optimizers, problems)` costs over each problem's least. A miss stays infinite."""
    costs = np.maximum(costs, 1)
    return costs / np.nan_to_num(costs.min(axis=0), posinf=1)
