"""The little that is kept of a comparison's runs. Workers call this, and send back JSON."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.training import Job, RunResult

FORMAT = 3  # Part of the cache's keys: raise it when a score changes its meaning.
CURVE_POINTS = 40


class RunScore(NamedTuple):
    """Both errors are infinite if the run diverged. The curves are thinned, but keep their end."""

    validation_error: float
    held_out_error: float
    costs: list[int]  # gradient evaluations
    losses: list[float]
    validation_losses: list[float]

    def cost_to(self, target: float) -> float:
        """What a run that stops below a training loss spent to get there. A miss is infinite."""
        if not self.losses or self.losses[-1] >= target:
            return math.inf
        if len(self.losses) == 1:
            return 1.0
        # The loss is known only between epochs, and falls by about the same factor in each step.
        before, after = (math.log(max(loss, 1e-300)) for loss in self.losses[-2:])
        share = (before - math.log(target)) / (before - after)
        return max(1.0, self.costs[-2] + share * (self.costs[-1] - self.costs[-2]))


def score_run(job: Job, result: RunResult) -> RunScore:
    task, history = job.dataset.task, result.history
    kept = _kept_epochs(len(history["gradients"]))
    return RunScore(
        result.metrics.get(task.validation_error.key, math.inf),
        result.metrics.get(task.test_error.key, math.inf),
        *(history[key][kept].tolist() for key in ("gradients", task.curve, task.validation_curve)),
    )


@cache
def _kept_epochs(epochs: int) -> Array:
    if epochs <= CURVE_POINTS:
        return np.arange(epochs)
    return np.unique(np.r_[np.geomspace(1, epochs, CURVE_POINTS).round() - 1, epochs - 2]).astype(
        int
    )
