"""The curves that a verdict keeps of each entrant, for its figures."""

import math

import numpy as np

from pipeline.compare.goals import LowError
from pipeline.compare.protocol import Evidence
from pipeline.compare.tuning import SCAN
from pipeline.grouping import grouped

POINTS = 40
GOOD = 1.1  # A rate is good if its error is at most this many times the least.


def rate_profile(each: Evidence) -> dict[str, list[float]]:
    """The scanned rates, their errors, and the ends of the good ones around the best."""
    scan = (trial for trial in each.for_error.trials if trial.stage is SCAN)
    by_rate = dict(sorted(grouped(scan, lambda trial: trial.settings["lr"]).items()))
    if not (rates := list(by_rate)):
        return {}
    goal = LowError(each.entry, each.references)
    errors = [
        float(np.mean([goal.badness(trial.job, trial.score) for trial in trials]))
        for trials in by_rate.values()
    ]
    low = high = int(np.argmin(errors))
    while low > 0 and errors[low - 1] <= GOOD * min(errors):
        low -= 1
    while high < len(rates) - 1 and errors[high + 1] <= GOOD * min(errors):
        high += 1
    return {"lr": rates, "errors": errors, "good": [rates[low], rates[high]]}


def tuned_curves(each: Evidence) -> dict[str, list[float]]:
    """The median losses of the scored runs, for each row, until half of the runs have stopped."""
    runs = zip(each.for_error.jobs, each.for_error.scores, strict=True)
    finished = [(job, score) for job, score in runs if math.isfinite(score.held_out_error)]
    if not finished:
        return {}
    end = max(2, np.median([score.costs[-1] for _, score in finished]))
    costs = np.geomspace(min(finished[0][0].steps_per_epoch, end / 2), end, POINTS)
    training, validation = [], []
    for (_, dataset), score in finished:
        sizes = len(dataset.train), len(dataset.validation or ())
        rows, validation_rows = (1, 1) if dataset.task.curve_is_mean else sizes
        training.append(np.interp(costs, score.costs, score.losses) / rows)
        validation.append(np.interp(costs, score.costs, score.validation_losses) / validation_rows)
    curves = {
        "costs": costs,
        "training": np.median(training, 0),
        "validation": np.median(validation, 0),
    }
    return {
        name: [float(f"{value:.5g}") for value in np.nan_to_num(curve)]
        for name, curve in curves.items()
    }
