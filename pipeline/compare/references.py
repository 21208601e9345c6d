"""What the entrants are held against: the baselines, and the target for speed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.arrays import Array
from pipeline.compare.cache import CachedRunner
from pipeline.compare.spec import CompareSpec
from pipeline.datasets import Dataset
from pipeline.tasks import Task

LINEAR_FIT = "linear fit"  # the linear baseline's error on its own training rows
# As shares of the error of ignoring the inputs. Beyond these, one error is as good as another.
LEAST_ERROR, WORST_ERROR = 1e-4, 10
LOWEST_TARGET, HIGHEST_TARGET = 0.05, 0.95


@dataclass(frozen=True, eq=False)
class References:
    """They depend on the folds alone, and so not on who else has entered."""

    task: Task
    errors: dict[str, Array]  # of each baseline, by fold
    target: float  # the training error that a run must reach to be timed

    @property
    def trivial_error(self) -> float:
        return max(float(self.errors[self.task.trivial_baseline].mean()), 1e-300)

    @property
    def diverged_error(self) -> float:
        return WORST_ERROR * self.trivial_error

    def bounded(self, errors: Array | float) -> Array:
        return np.clip(errors, LEAST_ERROR * self.trivial_error, self.diverged_error)

    def target_loss(self, fold: Dataset) -> float:
        """The target, as a value of the fold's training curve."""
        return self.task.curve_at(self.target / self.trivial_error, fold.working_copy().train.y)


def make_references(
    folds: Sequence[Dataset], compare: CompareSpec, trainer: CachedRunner
) -> References:
    task, by_fold = folds[0].task, [trainer.of_dataset(fold, baseline_errors) for fold in folds]
    errors = {name: np.array([fold[name] for fold in by_fold]) for name in by_fold[0]}
    linear_fit = float(errors.pop(LINEAR_FIT).mean())
    means = {name: float(each.mean()) for name, each in errors.items()}
    # As close a fit as a line's, and halfway on to the best baseline: most networks can get there.
    halfway = math.sqrt(means[task.linear_baseline] * min(means.values()))
    trivial = means[task.trivial_baseline]
    usual = min(max(min(linear_fit, halfway), LOWEST_TARGET * trivial), HIGHEST_TARGET * trivial)
    return References(task, errors, compare.target or float(f"{usual:.3g}"))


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
        predictions |= task.tuned_predictions(
            (train.x, train.measured), (validation.x, validation.measured), held_out.x
        )
    errors = {name: error(held_out.measured, each) for name, each in predictions.items()}
    return errors | {LINEAR_FIT: error(train.measured, both[task.linear_baseline][len(held_out) :])}
