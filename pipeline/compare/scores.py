"""The little that is kept of a comparison's runs. Workers call this, and send back JSON."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets import Dataset
from pipeline.training import Job, Outcome, RunResult

FORMAT = 4  # Part of the cache's keys: raise it when a score changes its meaning.
CURVE_POINTS = 60
SETTLED = 1.05  # A run has settled once its validation error is this close to its best.


class RunScore(NamedTuple):
    """Both errors are infinite if the run diverged. Losses are of the weights that would be saved.

    Costs are gradient evaluations. The curves are thinned, but keep their ends.
    """

    validation_error: float
    held_out_error: float
    held_out_accuracy: float | None  # for classes
    steps: int
    cost: int
    used_allowance: bool
    seconds: float  # of processor time
    settled_epoch: int
    settled_loss: float  # on the training rows
    costs: list[int]
    losses: list[float]
    lowest_losses: list[float]  # so far
    validation_losses: list[float]

    @property
    def diverged(self) -> bool:
        return math.isinf(self.validation_error)

    def cost_to(self, target: float) -> float:
        """What the run had spent when its training loss first fell this low. A miss is infinite."""
        reached = (at for at, loss in enumerate(self.lowest_losses) if loss <= target)
        if self.diverged or (at := next(reached, None)) is None:
            return math.inf
        if at == 0:
            return 1.0
        # The loss is known only between epochs, and falls by about the same factor in each step.
        before, after = (
            math.log(max(loss, 1e-300)) for loss in self.lowest_losses[at - 1 : at + 1]
        )
        share = (before - math.log(max(target, 1e-300))) / (before - after)
        return max(1.0, self.costs[at - 1] + share * (self.costs[at] - self.costs[at - 1]))


def score_run(job: Job, result: RunResult) -> RunScore:
    task, history = job.dataset.task, result.history
    costs, losses, validation = (
        history[k] for k in ("gradients", task.curve, task.validation_curve)
    )
    settled, kept = 0, _kept_epochs(len(costs))
    if len(costs):
        settled = int(np.argmax(validation <= SETTLED**task.error_power * validation.min()))
    curves = costs, losses, np.minimum.accumulate(losses), validation
    return RunScore(
        result.metrics.get(task.validation_error.key, math.inf),
        result.metrics.get(task.test_error.key, math.inf),
        result.metrics.get("test_accuracy"),
        result.steps,
        int(result.metrics["gradient_evaluations"]),
        result.outcome is Outcome.OUT_OF_GRADIENTS,
        result.processor_time.share,
        settled,
        float(losses[settled]) if len(costs) else math.inf,
        *(curve[kept].tolist() for curve in curves),
    )


def predictions_of(job: Job, result: RunResult) -> Array | None:
    return result.predicted


def error_of_mean(fold: Dataset, predictions: Sequence[Array | None]) -> float:
    """On the held-out rows. Runs that diverged have no predictions."""
    if not (finished := [each for each in predictions if each is not None]):
        return math.inf
    rows = fold.working_copy()
    metrics = fold.task.score(rows.test.measured, np.mean(finished, axis=0), rows.train.measured)
    return metrics.get(fold.task.error.key, math.inf)


@cache
def _kept_epochs(epochs: int) -> Array:
    if epochs <= CURVE_POINTS:
        return np.arange(epochs)
    return np.unique(np.geomspace(1, epochs, CURVE_POINTS).round() - 1).astype(int)
