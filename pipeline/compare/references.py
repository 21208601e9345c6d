"""What the entrants are held against: the baselines, and the target for speed."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.arrays import Array
from pipeline.compare.cache import CachedRunner
from pipeline.compare.spec import CompareSpec
from pipeline.datasets import Dataset

LINEAR_FIT = "linear fit"  # the linear baseline's error on its own training rows
# As shares of the error of ignoring the inputs. Beyond these, one error is as good as another.
LEAST_ERROR, WORST_ERROR = 1e-4, 10
LOWEST_TARGET, HIGHEST_TARGET = 0.05, 0.95


class References:
    """They depend on the folds alone, and so not on who else has entered.

    The baselines are fitted in the background. Only `errors` and the target wait for them.
    """

    def __init__(
        self, folds: Sequence[Dataset], compare: CompareSpec, trainer: CachedRunner
    ) -> None:
        self.task, self._given_target = folds[0].task, compare.target
        self._by_fold = cache(trainer.of_folds(folds, baseline_errors))
        self.trivial_error = max(float(np.mean(list(map(_trivial_error, folds)))), 1e-300)
        self.diverged_error = WORST_ERROR * self.trivial_error

    @cached_property
    def errors(self) -> dict[str, Array]:
        """Of each baseline, by fold."""
        names = (name for name in self._by_fold()[0] if name != LINEAR_FIT)
        return {name: np.array([fold[name] for fold in self._by_fold()]) for name in names}

    @cached_property
    def target(self) -> float:
        """The training error that a run must reach to be timed."""
        linear_fit = float(np.mean([fold[LINEAR_FIT] for fold in self._by_fold()]))
        means = {name: float(each.mean()) for name, each in self.errors.items()}
        # As close a fit as a line's, or halfway on to the best baseline: most networks get there.
        halfway = math.sqrt(means[self.task.linear_baseline] * min(means.values()))
        lowest, highest = (share * self.trivial_error for share in (LOWEST_TARGET, HIGHEST_TARGET))
        usual = min(max(min(linear_fit, halfway), lowest), highest)
        return self._given_target or float(f"{usual:.3g}")

    def bounded(self, errors: Array | float) -> Array:
        return np.clip(errors, LEAST_ERROR * self.trivial_error, self.diverged_error)

    def target_loss(self, fold: Dataset) -> float:
        """The target, as a value of the fold's training curve."""
        return self.task.curve_at(self.target / self.trivial_error, fold.working_copy().train.y)


def _trivial_error(fold: Dataset) -> float:
    rows, task = fold.working_copy(), fold.task
    predicted = task.trivial_predictions(rows.train.measured, len(rows.test))
    return task.score(rows.test.measured, predicted)[task.error.key]


def baseline_errors(fold: Dataset) -> dict[str, float]:
    """The held-out error of each baseline, and `LINEAR_FIT`."""
    rows, task = fold.working_copy(), fold.task
    train, validation, held_out = rows.train, rows.validation, rows.test
    assert validation is not None

    def error(measured: Array, predicted: Array) -> float:
        return task.score(measured, predicted)[task.error.key]

    both = task.baseline_predictions(train.x, train.measured, np.r_[held_out.x, train.x])
    predictions = {name: each[: len(held_out)] for name, each in both.items()}
    import_module("pipeline.tasks.baselines")  # Only a loaded library's threads can be limited.
    # More threads gain little here, and would keep the workers from being forked.
    with threadpool_limits(1):
        tuned = task.tuned_predictions(
            (train.x, train.measured), (validation.x, validation.measured), held_out.x
        )
        predictions |= {name: each[len(each) // 2] for name, each in tuned.items()}
    errors = {name: error(held_out.measured, each) for name, each in predictions.items()}
    return errors | {LINEAR_FIT: error(train.measured, both[task.linear_baseline][len(held_out) :])}
