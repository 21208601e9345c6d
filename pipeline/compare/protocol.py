"""Tunes every entrant for error and for speed, then scores both settings on all folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.cache import CachedRunner
from pipeline.compare.goals import FewSteps, Goal, LowError
from pipeline.compare.plan import Entry, Settings
from pipeline.compare.references import References
from pipeline.compare.scores import RunScore
from pipeline.compare.spec import CompareSpec
from pipeline.compare.tuning import LAST, Steps, Tuner, TuningRun
from pipeline.grouping import grouped
from pipeline.training import Job

T = TypeVar("T")
SCORING = LAST.number + 1  # The purpose of the seeds with which chosen settings are scored.


class Tuned(NamedTuple):
    """The settings chosen for a goal, how they were found, and their runs by fold and seed."""

    settings: Settings
    trials: list[TuningRun]
    jobs: list[Job]
    scores: list[RunScore]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one entrant's runs showed."""

    entry: Entry
    references: References
    for_error: Tuned
    for_speed: Tuned

    @property
    def errors(self) -> Array:
        """Held-out errors as (folds, seeds). That of a diverged run is infinite."""
        return self._by_fold([score.held_out_error for score in self.for_error.scores])

    @property
    def costs(self) -> Array:
        """Gradient evaluations to the target as (folds, seeds). A miss is infinite."""
        runs = zip(self.for_speed.jobs, self.for_speed.scores, strict=True)
        return self._by_fold([score.cost_to(job.spec.train.target_sse) for job, score in runs])

    @property
    def final(self) -> Job:
        return self.entry.final(self.for_error.settings)

    def _by_fold(self, values: list[float]) -> Array:
        return np.reshape(values, (len(self.entry.folds), -1))


def cross_validate(
    entries: Sequence[Entry], compare: CompareSpec, trainer: CachedRunner
) -> list[Evidence]:
    references = {
        data: References(first.folds, compare, trainer)
        for data, [first, *_] in grouped(entries, lambda entry: entry.spec.data.name).items()
    }
    own = [references[entry.spec.data.name] for entry in entries]

    def tuned_for(kind: type[Goal]) -> list[Tuned]:
        goals = (kind(entry, each) for entry, each in zip(entries, own, strict=True))
        return _together([_tune_and_score(goal, compare) for goal in goals], trainer.scores)

    # Error comes first, since the target for speed has to wait for the baselines.
    return list(map(Evidence, entries, own, tuned_for(LowError), tuned_for(FewSteps)))


def _tune_and_score(goal: Goal, compare: CompareSpec) -> Steps[Tuned]:
    tuner, entry = Tuner(goal, compare), goal.entry
    settings = yield from tuner.best_settings()
    jobs = [
        goal.job(settings, fold, entry.seed(SCORING, number, repeat))
        for number, fold in enumerate(entry.folds)
        for repeat in range(compare.seeds)
    ]
    return Tuned(settings, tuner.trials, jobs, (yield jobs))


def _together(tasks: Sequence[Steps[T]], train: Callable[[list[Job]], list[RunScore]]) -> list[T]:
    """Take all tasks one step further at a time, and train their jobs in one batch."""
    waiting, results = {at: next(task) for at, task in enumerate(tasks)}, {}
    while waiting:
        scores = iter(train([job for jobs in waiting.values() for job in jobs]))
        for at, jobs in list(waiting.items()):
            try:
                waiting[at] = tasks[at].send(list(islice(scores, len(jobs))))
            except StopIteration as finished:
                results[at] = finished.value
                del waiting[at]
    return [results[at] for at in range(len(tasks))]
