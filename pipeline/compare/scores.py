"""The little that is kept of a trial or a retraining. Workers call these, and send back JSON."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.compare.folds import TrialData
from pipeline.training import Job, RunResult, score

FORMAT = 1  # Part of the cache's keys: raise it when a score changes its meaning.
SSE_STEP = 1.01  # An SSE's level is the least power of this that is no lower.


class Trial(NamedTuple):
    """Both errors are infinite if the run diverged."""

    validation_rmse: float
    held_out_rmse: float


class Retrain(NamedTuple):
    """`levels` are the training SSE's record lows, and `costs` what it took to reach each."""

    rmse: float
    levels: list[int]
    costs: list[int]

    def cost_to(self, level: int) -> float:
        reached = (cost for low, cost in zip(self.levels, self.costs, strict=True) if low <= level)
        return next(reached, math.inf)


def score_trial(job: Job, result: RunResult) -> Trial:
    assert isinstance(job.dataset, TrialData)
    if result.model is None:
        return Trial(math.inf, math.inf)
    rows = job.dataset.held_out
    held_out = score(rows.measured, result.model.predict(rows.x))
    return Trial(result.metrics.get("test_rmse", math.inf), held_out.get("rmse", math.inf))


def score_retrain(job: Job, result: RunResult) -> Retrain:
    if "test_rmse" not in result.metrics:
        return Retrain(math.inf, [], [])
    sse = np.maximum(result.history["sse"], np.finfo(float).tiny)
    lows = np.minimum.accumulate(np.ceil(np.log(sse) / math.log(SSE_STEP)).astype(int))
    first = np.r_[True, np.diff(lows) < 0]
    costs = result.history["gradients"][first]
    return Retrain(result.metrics["test_rmse"], lows[first].tolist(), costs.tolist())
