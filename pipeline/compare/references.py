"""What entrants are held against: the baselines, and the speed of untuned Adam.

Both depend on the folds alone, and so not on who else has entered.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.cache import CachedRunner
from pipeline.compare.plan import Entry
from pipeline.compare.scores import RunScore
from pipeline.datasets import Dataset
from pipeline.grouping import grouped
from pipeline.sweep.baselines import constant_error, tuned_baseline_errors
from pipeline.training import Job

# As shares of the error of ignoring the inputs. Beyond these, one error is as good as another.
LEAST_ERROR, WORST_ERROR = 1e-4, 10
TARGET_IF_DIVERGED = 0.5  # as the same share, if untuned Adam gives none
MISS = 2  # A run that misses the target counts as needing this many times what it had.
FEW_EPOCHS = 2  # If untuned Adam needs no more, speed does not matter.


class Baselines:
    """They are fitted in the background, and only `errors` waits for them."""

    def __init__(self, entries: Sequence[Entry], trainer: CachedRunner) -> None:
        self.task = entries[0].whole.task
        # Entrants may differ in their inputs or their transform. The baselines get each kind.
        self._kinds = [alike[0] for alike in grouped(entries, lambda e: e.spec.data).values()]
        kinds = [entry.folds for entry in self._kinds]
        self._fits = [trainer.of_folds(folds, tuned_baseline_errors) for folds in kinds]
        self._constant = _lowest([list(map(constant_error, folds)) for folds in kinds])
        self.trivial_error = max(float(self._constant.mean()), 1e-300)
        self.diverged_error = WORST_ERROR * self.trivial_error

    @cached_property
    def errors(self) -> dict[str, Array]:
        """By fold. Like a network, a baseline gets the one setting that does best on all folds."""
        errors = {self.task.trivial_baseline: self._constant}
        errors |= {name: _lowest(each) for name, each in self._by_setting.items()}
        return {name: self.bounded(each) for name, each in errors.items()}

    @property
    def linear_choice(self) -> tuple[Entry, float]:
        """An entry with the rows on which the linear model does best, and its penalty there."""
        means = self._by_setting[self.task.tuned_linear_baseline].mean(axis=1)
        kind, setting = divmod(int(means.argmin()), len(self.task.penalties))
        return self._kinds[kind], self.task.penalties[setting]

    @cached_property
    def _by_setting(self) -> dict[str, Array]:
        """Each tuned baseline's errors as (settings, folds), for one kind of rows after another."""
        fits = [wait() for wait in self._fits]
        return {
            name: np.concatenate([np.transpose([fold[name] for fold in each]) for each in fits])
            for name in self.task.tuned_baselines
        }

    def bounded(self, errors: Array | float) -> Array:
        return np.clip(errors, LEAST_ERROR * self.trivial_error, self.diverged_error)


class SpeedTarget:
    """The training error that untuned Adam had when it settled, as the median over its runs."""

    def __init__(
        self, jobs: Sequence[Job], scores: Sequence[RunScore], given: float | None
    ) -> None:
        self._trivial = cache(trivial_fit)
        runs = [(job, score) for job, score in zip(jobs, scores, strict=True) if not score.diverged]
        errors = [self._error_at(score.settled_loss, job.dataset) for job, score in runs]
        usual = np.median(errors or TARGET_IF_DIVERGED * self._trivial(jobs[0].dataset)[0])
        self.error = given or float(f"{usual:.3g}")
        self._usual_rows = np.median([s.cost * job.batch_rows for job, s in runs] or 0)
        epochs = [self.cost(job, score) / job.steps_per_epoch for job, score in runs]
        self.takes_training = bool(np.median(epochs or math.inf) > FEW_EPOCHS)

    def loss_on(self, fold: Dataset) -> float:
        """The target as a value of a fold's training curve."""
        error, loss = self._trivial(fold)
        return float(loss * (self.error / error) ** fold.task.error_power)

    def cost(self, job: Job, score: RunScore) -> float:
        """Gradient evaluations to the target. A miss is infinite."""
        return score.cost_to(self.loss_on(job.dataset))

    def work(self, job: Job, score: RunScore) -> float:
        """The rows that a run went through on its way to the target, as batches may differ."""
        if math.isfinite(cost := self.cost(job, score)):
            return cost * job.batch_rows
        # Stopping early must not make a miss look quick.
        had = (job.spec.train.max_gradients or 1) if score.diverged else score.cost
        return MISS * max(had * job.batch_rows, self._usual_rows, 1)

    def _error_at(self, loss: float, fold: Dataset) -> float:
        trivial_error, trivial_loss = self._trivial(fold)
        return trivial_error * (loss / trivial_loss) ** (1 / fold.task.error_power)


def trivial_fit(fold: Dataset) -> tuple[float, float]:
    """The error and the training curve's value of ignoring the inputs, on the training rows."""
    train, task = fold.working_copy().train, fold.task
    predicted = task.trivial_predictions(train.measured, len(train))
    error = task.score(train.measured, predicted).get(task.error.key, 0)
    return max(error, 1e-300), max(task.trivial_curve(train.y), 1e-300)


def _lowest(rows: Sequence[Sequence[float]] | Array) -> Array:
    """The row with the lowest mean."""
    return np.array(min(rows, key=np.mean))
