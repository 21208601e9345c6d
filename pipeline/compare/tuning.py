"""Tunes one entrant: a scan of rates, the choice of a rate, and a challenge by other settings.

Each stage is a generator that yields the jobs that it needs and is sent their scores. So all
entrants can train together, which fills the stacks, and none ever sees another's results.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.plan import Entry
from pipeline.compare.references import Baselines, SpeedTarget
from pipeline.compare.scores import RunScore
from pipeline.compare.space import Settings, given_ranges, sample, starting_point
from pipeline.compare.spec import ABOUT_EQUAL
from pipeline.training import Job

T = TypeVar("T")
Steps = Generator[list[Job], list[RunScore], T]

SHORT, FULL = range(2)  # the purposes of tuning's seeds
USUAL_RATES = (1e-5, 30)  # The scan starts with these.
MOST_SCANNED = 12  # rates at a time
# Where full runs start, in rungs from the scan's best. Short runs favour high rates.
FIRST_RUNGS = (0, -2, -1, -4, 1, -3, -6, 2, -5)
TRIALS_FOR_A_RATE, TRIALS_FOR_A_CHALLENGER = 4, 12
MOST_ROUNDS = 4
ENOUGH_HELD_OUT_ROWS, FEWEST_FOLDS = 450, 2
HOPELESS = 0.25  # A rate whose error is this far above the lowest, on a log scale, is dropped.
AS_QUICK = 0.1  # on a log scale
# What a challenger must beat, beyond the spread of its runs.
ERROR_NOISE, SPEED_NOISE, CHALLENGE_LEVEL = stats.Units(luck=0.02), stats.Units(luck=0.2), 0.05


class TuningRun(NamedTuple):
    stage: str
    settings: Settings
    fold: int
    job: Job
    score: RunScore


class Tuner:
    """`best` holds the settings so far, and `trials` every run that they rest on."""

    def __init__(self, entry: Entry, baselines: Baselines) -> None:
        self.entry, self._baselines, self._space = entry, baselines, entry.entrant.space
        self.best = starting_point(self._space, dict(entry.spec.optimizer.settings))
        self.trials: list[TuningRun] = []
        self._rates = self._space["lr"].rates() if "lr" in self._space else []
        budget = entry.entrant.trials
        self.rate_trials = min(1 + budget // TRIALS_FOR_A_RATE, len(FIRST_RUNGS), len(self._rates))
        self.other_trials = budget - self.rate_trials if self._space.keys() - {"lr"} else 0
        # Few held-out rows give noisy errors, so a small table starts on more of its folds.
        wanted = max(FEWEST_FOLDS, math.ceil(ENOUGH_HELD_OUT_ROWS / len(entry.folds[0].test)))
        self.folds = range(len(entry.folds))[-wanted:]

    def scan(self) -> Steps[None]:
        """Find the rate that trains furthest in a short run. Training loss has little noise."""
        rates, losses = self._rates, dict[int, float]()
        usual = [at for at, rate in enumerate(rates) if USUAL_RATES[0] <= rate <= USUAL_RATES[1]]
        if "lr" in given_ranges(self._space):
            usual = list(range(len(rates)))
        rungs = usual[:: math.ceil(len(usual) / MOST_SCANNED) or 1]
        while rungs:
            scores = yield from self._short_runs("scan", map(self._at_rung, rungs))
            losses |= {at: _last_loss(score) for at, score in zip(rungs, scores, strict=True)}
            best = min(losses, key=lambda at: (losses[at], abs(at - usual[len(usual) // 2])))
            self.best = self._at_rung(best)
            rungs = self._on_ladder(_further_rungs(losses, best))

    def choose_rate(self, target: SpeedTarget) -> Steps[None]:
        """Among the rates that are about equally good on error, take the quickest."""
        if not self._rates:
            return
        start = self._rates.index(self.best["lr"])
        rungs = sorted(self._on_ladder(start + at for at in FIRST_RUNGS)[: self.rate_trials])
        for _ in range(MOST_ROUNDS):
            errors, work = yield from self._full_runs("rate", map(self._at_rung, rungs), target)
            choice = RateChoice(rungs, errors, work)
            self.best = self._at_rung(choice.rung)
            untried = [at for at in self._on_ladder(choice.worth_trying) if at not in rungs]
            if choice.is_in_doubt and len(self.folds) < len(self.entry.folds):
                self.folds, rungs = range(len(self.entry.folds)), choice.hopeful
            elif not untried:
                return
            rungs = sorted({*rungs, *untried})

    def challenge(self, target: SpeedTarget) -> Steps[None]:
        """Other settings stay at their defaults, unless a change wins by more than noise."""
        if not (rivals := self._other_settings()):
            return
        wanted = math.ceil(len(rivals) / TRIALS_FOR_A_CHALLENGER)
        if len(rivals) > wanted:
            # What a range was given for, such as weight decay, may show only late in a run.
            is_short = not given_ranges(self._space).keys() - {"lr"}
            scores = yield from self._short_runs("screen", [self.best, *rivals], is_short)
            own, *theirs = (score.held_out_error for score in scores)
            order = np.argsort(theirs, kind="stable")[:wanted]
            rivals = [rivals[at] for at in order if theirs[at] < own * (1 - ABOUT_EQUAL)]
        if not rivals:
            return
        errors, work = yield from self._full_runs("challenge", [self.best, *rivals], target)
        error_gains, speed_gains = np.log(errors[0] / errors[1:]), np.log(work[0] / work[1:])
        winners = [at for at in range(len(rivals)) if _wins(error_gains[at], speed_gains[at])]
        if winners:
            self.best = rivals[max(winners, key=lambda at: error_gains[at].mean())]

    def calm_down(self) -> bool:
        """Go on with the next lower rate, if there is one."""
        if lower := [rate for rate in self._rates if rate < self.best["lr"]]:
            self.best = self.best | {"lr": lower[-1]}
        return bool(lower)

    def _other_settings(self) -> list[dict[str, Any]]:
        """Each comes with a rate near the best, as momentum changes the length of a step."""
        others = {key: values for key, values in self._space.items() if key != "lr"}
        points = sample(others, self.other_trials, self.entry.spec.seed)
        if self._rates:
            rung = self._rates.index(self.best["lr"])
            near = self._on_ladder([rung, rung - 1, rung + 1])
            points = [self._at_rung(near[at % len(near)]) | p for at, p in enumerate(points)]
        changed = (p for p in points if any(p[key] != self.best[key] for key in others))
        return list({tuple(point.items()): point for point in changed}.values())

    def _at_rung(self, rung: int) -> dict[str, Any]:
        return self.best | {"lr": self._rates[rung]}

    def _on_ladder(self, rungs: Iterable[int]) -> list[int]:
        return [rung for rung in rungs if 0 <= rung < len(self._rates)]

    def _short_runs(
        self, stage: str, candidates: Iterable[Settings], is_short: bool = True
    ) -> Steps[list[RunScore]]:
        """One run for each candidate, on the first fold."""
        entry, candidates = self.entry, list(candidates)
        jobs = [entry.job(each, entry.folds[0], entry.seed(SHORT), is_short) for each in candidates]
        scores = yield jobs
        runs = zip(candidates, jobs, scores, strict=True)
        self.trials += [TuningRun(stage, each, 0, job, score) for each, job, score in runs]
        return scores

    def _full_runs(
        self, stage: str, candidates: Iterable[Settings], target: SpeedTarget
    ) -> Steps[tuple[Array, Array]]:
        """Held-out errors and work to the target, each as (candidates, folds)."""
        entry, places = self.entry, [(each, fold) for each in candidates for fold in self.folds]
        jobs = [entry.job(each, entry.folds[at], entry.seed(FULL, at)) for each, at in places]
        scores = yield jobs
        known = {trial.job for trial in self.trials}
        runs = zip(places, jobs, scores, strict=True)
        self.trials += [TuningRun(stage, *at, job, s) for at, job, s in runs if job not in known]
        errors = self._baselines.bounded(np.array([score.held_out_error for score in scores]))
        work = np.array(list(map(target.work, jobs, scores)))
        return errors.reshape(-1, len(self.folds)), work.reshape(-1, len(self.folds))


class RateChoice:
    """The choice among rungs of the ladder, from their errors and work as (rungs, folds)."""

    def __init__(self, rungs: Sequence[int], errors: Array, work: Array) -> None:
        self._rungs, self._errors, self._work = np.array(rungs), errors, work
        logs = np.log(errors.mean(axis=1))
        is_hopeful, fitted = logs <= logs.min() + HOPELESS, logs.copy()
        if is_hopeful.sum() > 3:
            # Neighbouring rates differ by less than seeds do, so a parabola evens out the noise.
            hopeful = self._rungs[is_hopeful]
            fitted[is_hopeful] = np.polynomial.Polynomial.fit(hopeful, logs[is_hopeful], 2)(hopeful)
        is_good = fitted <= fitted.min() + ABOUT_EQUAL
        log_work = np.log(work).mean(axis=1)
        # Of rates that are about as quick, the lowest is the safest.
        is_quick = log_work <= log_work[is_good].min() + AS_QUICK
        self.rung = int(self._rungs[is_good & is_quick][0])
        self.hopeful: list[int] = self._rungs[is_hopeful].tolist()
        self.worth_trying = [self.rung - 1, self.rung + 1]
        is_held_back = log_work[is_good].min() > log_work[is_hopeful].min() + AS_QUICK
        if is_held_back and fitted.argmin() == 0:  # The error may go on falling with the rate.
            self.worth_trying.append(rungs[0] - 2)

    @property
    def is_in_doubt(self) -> bool:
        """Whether leaving out any one fold would move the choice by more than a rung."""
        rungs, choices = self._rungs.tolist(), []
        for fold in range(self._errors.shape[1]):
            errors, work = np.delete(self._errors, fold, 1), np.delete(self._work, fold, 1)
            choices.append(RateChoice(rungs, errors, work).rung)
        return max(choices) - min(choices) > 1


def _further_rungs(losses: dict[int, float], best: int) -> range:
    """A scan goes on past an end that did best, down if all diverged, and up if nothing moved."""
    lowest, highest = min(losses), max(losses)
    is_flat = max(losses.values()) <= losses[best] * (1 + ABOUT_EQUAL) < math.inf
    if is_flat or (best == highest and math.isfinite(losses[best])):
        return range(highest + 2, highest + MOST_SCANNED, 2)
    if best == lowest or math.isinf(losses[best]):
        return range(lowest - 2, lowest - MOST_SCANNED, -2)
    return range(0)


def _last_loss(score: RunScore) -> float:
    return math.inf if score.diverged else score.losses[-1]


def _wins(error_gains: Array, speed_gains: Array) -> bool:
    """Whether a challenger is lower on error, or else quicker at no more error."""
    if stats.least_mean(error_gains, ERROR_NOISE, CHALLENGE_LEVEL) > 0:
        return True
    is_quicker = stats.least_mean(speed_gains, SPEED_NOISE, CHALLENGE_LEVEL) > 0
    return bool(is_quicker and error_gains.mean() >= 0)
