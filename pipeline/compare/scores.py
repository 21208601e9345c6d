"""The little that is kept of a trial or a retraining. Workers call these, and send back JSON."""

import math
from typing import NamedTuple

import numpy as np

from pipeline import stats
from pipeline.compare.folds import TrialData
from pipeline.training import Job, RunResult

FORMAT = 2  # Part of the cache's keys: raise it when a score changes its meaning.
# The training loss is rounded up to a power of this, so that a curve needs few points.
LOSS_STEP = 1.01


class TrialScore(NamedTuple):
    """Both errors are infinite if the run diverged."""

    validation_error: float
    held_out_error: float


class Retrain(NamedTuple):
    """`levels` are the training loss's record lows, as exponents of LOSS_STEP.

    `costs` are the gradient evaluations that it took to reach each.
    """

    error: float
    levels: list[int]
    costs: list[int]

    def cost_to(self, level: float) -> float:
        return stats.first_crossing(np.array(self.costs), np.array(self.levels), level)


def score_trial(job: Job, result: RunResult) -> TrialScore:
    assert isinstance(job.dataset, TrialData)
    if result.model is None:
        return TrialScore(math.inf, math.inf)
    task, rows = job.dataset.task, job.dataset.inner_validation
    validation = task.score(rows.measured, result.model.predict(rows.x))
    held_out = result.metrics.get(task.test_error.key, math.inf)
    return TrialScore(validation.get(task.error.key, math.inf), held_out)


def score_retrain(job: Job, result: RunResult) -> Retrain:
    task = job.dataset.task
    if task.test_error.key not in result.metrics:
        return Retrain(math.inf, [], [])
    loss = np.maximum(result.history[task.curve], np.finfo(float).tiny)
    lows = np.minimum.accumulate(np.ceil(np.log(loss) / math.log(LOSS_STEP)).astype(int))
    is_record = np.r_[True, np.diff(lows) < 0]
    costs = result.history["gradients"][is_record]
    return Retrain(result.metrics[task.test_error.key], lows[is_record].tolist(), costs.tolist())
