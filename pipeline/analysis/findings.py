"""Which optimizer has the lowest test error, and whether the seeds can tell it from the others."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline import stats
from pipeline.analysis.groups import Group, Splits, split_means
from pipeline.analysis.settings import Setting
from pipeline.tasks import Metric

ALPHA = 0.05
LEAST_ERROR = 1e-300  # so that it has a logarithm


@dataclass(frozen=True)
class Finding:
    """The optimizers' best settings on one split, compared on test error."""

    leader: Setting
    rivals: list[Setting]
    metric: Metric

    @property
    def errors(self) -> list[float]:
        """The leader's, one for each seed."""
        return self.leader.values(self.metric.key)

    @property
    def interval(self) -> tuple[float, float] | None:
        """For their mean. One seed gives none."""
        return stats.estimate_mean(self.errors).interval(ALPHA) if len(self.errors) > 1 else None

    @cached_property
    def beaten(self) -> list[Setting]:
        finished = [rival for rival in self.rivals if rival.finished]
        return _beaten(self.leader, finished, self.metric) if len(self.errors) > 1 else []

    @property
    def tied(self) -> list[Setting]:
        """The rivals that finished and are not shown to be worse."""
        return [rival for rival in self.rivals if rival.finished and rival not in self.beaten]

    @property
    def lower_error_diverged(self) -> bool:
        """Whether a rival's error is lower, though it diverged more often."""
        key = self.metric.key
        return any(rival.mean(key) < self.leader.mean(key) for rival in self.rivals)


class SplitAverage(NamedTuple):
    """One optimizer's test error, averaged over the splits on which it finished."""

    name: str
    splits: int
    mean: float
    standard_error: float | None


def on_one_split(group: Group) -> Finding | None:
    """None if no run has a test error."""
    metric = group.task.test_error
    leader, *rivals = sorted(group.best, key=lambda setting: setting.rank(metric))
    return Finding(leader, rivals, metric) if leader.values(metric.key) else None


def across_splits(splits: Splits) -> list[SplitAverage]:
    """Best first. Each split chooses its own settings, so no choice has seen its test rows."""
    averages = []
    for name, settings in splits.contenders.items():
        if errors := split_means(settings, splits.task.test_error.key):
            spread = stats.standard_error(errors) if len(errors) > 1 else None
            averages.append(SplitAverage(name, len(errors), stats.mean(errors), spread))
    return sorted(averages, key=lambda each: (-each.splits, each.mean, each.name))


def _beaten(leader: Setting, rivals: list[Setting], metric: Metric) -> list[Setting]:
    """Runs with one seed start from the same weights, so the seed is the unit of the test."""
    errors = [setting.by_seed(metric.key) for setting in (leader, *rivals)]
    seeds = list(dict.fromkeys(seed for by_seed in errors for seed in by_seed))
    logs = {
        str(at): np.log([max(by_seed.get(seed, np.nan), LEAST_ERROR) for seed in seeds])
        for at, by_seed in enumerate(errors)
        if by_seed
    }
    race = stats.Race(logs, ALPHA)
    return [r for at, r in enumerate(rivals, start=1) if errors[at] and race.trails(str(at), "0")]
