"""Tunes within each fold, then trains each fold's best trial again and scores it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.cache import CachedRunner
from pipeline.compare.plan import Entry
from pipeline.compare.scores import Retrain, score_retrain, score_trial
from pipeline.compare.spec import CompareSpec
from pipeline.text import count
from pipeline.training import Job


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one entry's runs showed. The error of a diverged run is infinite."""

    entry: Entry
    validation: Array  # (folds, trials)
    held_out: Array  # (folds, trials)
    retrains: list[list[Retrain]]  # by fold, then by seed

    @property
    def errors(self) -> Array:
        return np.array([[run.error for run in fold] for fold in self.retrains])

    @property
    def recommended(self) -> int:
        """Of the trials that diverged in the fewest folds, that with the least validation error."""
        lost = np.isinf(self.validation)
        total = np.where(lost, 0, self.validation).sum(axis=0)
        return int(np.lexsort([total, lost.sum(axis=0)])[0])

    @property
    def final(self) -> Job:
        return self.entry.final(self.recommended)


def cross_validate(
    entries: Sequence[Entry], compare: CompareSpec, trainer: CachedRunner
) -> list[Evidence]:
    """All entries train together, so that stacks are full and workers busy."""
    trials = [job for entry in entries for job in entry.trials()]
    _announce(entries, trials, compare, trainer)
    scores = iter(trainer.scores(trials, score_trial, "trials"))
    tuned = [
        np.array([list(islice(scores, len(entry.tried))) for _ in entry.folds]).transpose(2, 0, 1)
        for entry in entries
    ]
    jobs = [
        job
        for entry, (validation, _) in zip(entries, tuned, strict=True)
        for job in entry.retrains(validation.argmin(axis=1), compare.seeds)
    ]
    runs = (Retrain(*score) for score in trainer.scores(jobs, score_retrain, "retrains"))
    return [
        Evidence(
            entry, validation, held_out, [list(islice(runs, compare.seeds)) for _ in entry.folds]
        )
        for entry, (validation, held_out) in zip(entries, tuned, strict=True)
    ]


def _announce(
    entries: Sequence[Entry], trials: list[Job], compare: CompareSpec, trainer: CachedRunner
) -> None:
    # Which settings will be chosen is not known yet, and hardly matters to the time.
    retrains = [job for e in entries for job in e.retrains([0] * len(e.folds), compare.seeds)]
    phases = [trials, retrains, [entry.final(0) for entry in entries]]
    missing = trainer.missing(trials, score_trial)
    # An entry whose trials are all known will choose what it chose before.
    unfinished = {(job.spec.data, job.spec.optimizer.name) for job in missing}
    later = [j for j in phases[1] + phases[2] if (j.spec.data, j.spec.optimizer.name) in unfinished]
    seconds = trainer.runner.estimate(missing) + trainer.runner.estimate(later)
    about = "up to " if any(entry.spec.train.patience for entry in entries) else ""
    size, unit = (
        (3600, "hour") if seconds > 7200 else (60, "minute") if seconds > 120 else (1, "second")
    )
    duration = count(max(1, round(seconds / size)), unit)
    trainer.runner.console.say(
        f"{sum(map(len, phases)):,} runs ({len(trials):,} trials, {len(retrains):,} retrains, "
        f"{len(entries):,} final), estimated at {about}{duration}."
    )
