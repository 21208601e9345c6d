"""Tunes one entrant for one goal: a scan of rates, then successive halving.

Each step is a generator that yields the jobs that it needs and is sent their scores. So all
entrants can train together, which fills the stacks, and none ever sees another's results.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.goals import Goal, LowError
from pipeline.compare.plan import Settings
from pipeline.compare.scores import RunScore
from pipeline.compare.space import central, rates_to_scan, rounded, sample
from pipeline.compare.spec import CompareSpec
from pipeline.datasets import Dataset
from pipeline.training import Job

T = TypeVar("T")
Steps = Generator[list[Job], list[RunScore], T]


class Stage(NamedTuple):
    number: int
    name: str
    share: float  # of a full run's allowance
    fewest_folds: int
    most_folds: int


SCAN = Stage(0, "scan", 1 / 8, 1, 4)
FIRST = Stage(1, "first", 1 / 16, 1, 4)
SECOND = Stage(2, "second", 1 / 4, 2, 6)
LAST = Stage(3, "last", 1, 3, 10)
KEPT_SHARE, FINALISTS = 1 / 4, 3
ENOUGH_VALIDATION_ROWS, MANY_VALIDATION_ROWS = 120, 500
RATE_STEP, MOST_WIDENINGS = 3, 3


class TuningRun(NamedTuple):
    stage: Stage
    settings: Settings
    fold: int | None  # None: the rows of the final run
    job: Job
    score: RunScore


@dataclass(eq=False)
class Tuner:
    """`trials` gathers every run that `best_settings` asks for."""

    goal: Goal
    compare: CompareSpec
    trials: list[TuningRun] = field(default_factory=list)

    def best_settings(self) -> Steps[Settings]:
        entry = self.goal.entry
        if not (space := dict(entry.space)):
            return {}
        if "lr" in space:
            space["lr"] = yield from self._promising_rates()
        candidates: list[Settings] = [*sample(space, self.compare.trials, entry.spec.seed)]
        rates = [candidate.get("lr", 0) for candidate in candidates]
        for stage in (FIRST, SECOND):
            if len(candidates) > FINALISTS:
                order = np.argsort((yield from self._badness(candidates, stage)), kind="stable")
                kept = (
                    max(FINALISTS, math.ceil(KEPT_SHARE * len(order)))
                    if stage is FIRST
                    else FINALISTS
                )
                candidates = [candidates[at] for at in order[:kept]]
        # A short run may favour a rate that a full one, or another seed, does not bear.
        calmer = self._at_other_rate(candidates[0], 1 / RATE_STEP)
        if calmer:
            candidates.append(calmer)
        badness = yield from self._badness(candidates, LAST)
        best = candidates[badness.argmin()]
        if "lr" not in space:
            return best
        if best is calmer or best["lr"] == min(rates):
            return (yield from self._widened(best, badness.min(), 1 / RATE_STEP))
        if best["lr"] == max(rates):
            return (yield from self._widened(best, badness.min(), RATE_STEP))
        return best

    def _promising_rates(self) -> Steps[tuple[float, float]]:
        """Scan all rates, further while the best is at an end, and give a range around the best."""
        entry, scanned = self.goal.entry, dict[float, float]()
        others = central(entry.space, dict(entry.spec.optimizer.settings))
        lowest, highest = entry.space["lr"]
        best = None
        for _ in range(1 + MOST_WIDENINGS):
            if rates := rates_to_scan((lowest, highest), sorted(scanned), best):
                badness = yield from self._badness([others | {"lr": lr} for lr in rates], SCAN)
                scanned |= dict(zip(rates, badness, strict=True))
            best = min(scanned, key=scanned.__getitem__)
        assert best is not None
        below, above = self.goal.rate_window
        return max(lowest, rounded(best * below)), min(highest, rounded(best * above))

    def _widened(self, best: Settings, least: float, factor: float) -> Steps[Settings]:
        """Go on past the end of the rates that were tried, for as long as that helps."""
        for _ in range(MOST_WIDENINGS):
            if not (further := self._at_other_rate(best, factor)):
                break
            [badness] = yield from self._badness([further], LAST)
            if badness >= least:
                break
            best, least = further, badness
        return best

    def _at_other_rate(self, settings: Settings, factor: float) -> Settings | None:
        if "lr" not in settings:
            return None
        lowest, highest = self.goal.entry.space["lr"]
        rate = min(max(rounded(settings["lr"] * factor), lowest), highest)
        return None if rate == settings["lr"] else {**settings, "lr": rate}

    def _badness(self, candidates: Sequence[Settings], stage: Stage) -> Steps[Array]:
        """Each candidate's mean over the stage's folds. Every stage has its own seeds."""
        goal, entry = self.goal, self.goal.entry
        places: dict[int | None, tuple[Dataset, int]] = {
            fold: (entry.folds[fold], entry.seed(stage.number, fold)) for fold in self._folds(stage)
        }
        if stage is LAST and isinstance(goal, LowError):
            places[None] = entry.whole, entry.spec.seed
        planned = [(settings, fold) for settings in candidates for fold in places]
        jobs = [goal.job(settings, *places[fold], stage.share) for settings, fold in planned]
        scores = yield jobs
        for (settings, fold), job, score in zip(planned, jobs, scores, strict=True):
            self.trials.append(TuningRun(stage, settings, fold, job, score))
        return np.reshape(list(map(goal.badness, jobs, scores)), (len(candidates), -1)).mean(axis=1)

    def _folds(self, stage: Stage) -> list[int]:
        """Few validation rows give noisy errors, so a small table uses more of its folds."""
        folds = self.goal.entry.folds
        rows = len(folds[0].validation or ())
        wanted = stage.fewest_folds if rows < MANY_VALIDATION_ROWS else 1
        if isinstance(self.goal, LowError):
            wanted = min(max(wanted, math.ceil(ENOUGH_VALIDATION_ROWS / rows)), stage.most_folds)
        first = 2 * stage.number
        return [(first + step) % len(folds) for step in range(min(wanted, len(folds)))]
