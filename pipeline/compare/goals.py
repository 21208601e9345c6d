"""What an entrant is tuned for. A goal makes runs, and says how bad each was."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from pipeline.compare.plan import Entry, Settings
from pipeline.compare.references import References
from pipeline.compare.scores import RunScore
from pipeline.datasets import Dataset
from pipeline.training import Job

MISS = 2  # A run that misses the target counts as needing this many times its allowance.
MOST_SHORTFALL = 10  # on a log scale


class LowError:
    # Short runs favour high rates, so the rates that are tried reach further down than up.
    rate_window = (1 / 20, 4)

    def __init__(self, entry: Entry, references: References) -> None:
        self.entry, self._references = entry, references

    def job(self, settings: Settings, dataset: Dataset, seed: int, share: float = 1) -> Job:
        return self.entry.job(settings, dataset, seed, share)

    def badness(self, job: Job, score: RunScore) -> float:
        """The error on a fold's validation and held-out rows together.

        The validation rows chose the epoch, so alone they would favour a rate at which the error
        jumps about. On the final run's rows they must do, as the other rows are the test rows.
        """
        error, rows = score.validation_error, job.dataset
        if rows is not self.entry.whole:
            sizes = len(rows.validation or ()), len(rows.test)
            error = float(np.average([error, score.held_out_error], weights=sizes))
        return float(self._references.bounded(error))


class FewSteps:
    rate_window = (1 / 6, 4)

    def __init__(self, entry: Entry, references: References) -> None:
        self.entry, self._target_loss = entry, cache(references.target_loss)

    def job(self, settings: Settings, dataset: Dataset, seed: int, share: float = 1) -> Job:
        """A run that stops at the target, and not before."""
        spec = self.entry.job(settings, dataset, seed, share).spec
        train = replace(spec.train, target_sse=self._target_loss(dataset), patience=None, ema=None)
        return Job(replace(spec, train=train), dataset)

    def badness(self, job: Job, score: RunScore) -> float:
        """The logarithm of the cost. Among runs that miss, those that came closer are better."""
        train = job.spec.train
        if math.isfinite(cost := score.cost_to(train.target_sse)):
            return math.log(cost)
        shortfall = min(score.losses, default=math.inf) / max(train.target_sse, 1e-300)
        if math.isinf(score.validation_error):
            shortfall = math.inf
        return math.log(MISS * (train.max_gradients or 1)) + min(
            math.log1p(shortfall), MOST_SHORTFALL
        )


Goal = LowError | FewSteps
