"""Which optimizer has the lowest test error, how sure that is, and what could make it mislead."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from pipeline import stats
from pipeline.analysis.groups import Group, Splits, split_means
from pipeline.analysis.settings import LR, Setting, as_number, costs_compare, values_of, versions
from pipeline.grouping import grouped
from pipeline.tasks import Metric

ALPHA = 0.05
LEAST_ERROR = 1e-300  # so that it has a logarithm
COSTLIER = 1.2  # An epoch that costs this many times the cheapest one is worth a mention.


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
    race = stats.Race(logs, ALPHA, is_capped=False)  # Runs that diverged are counted apart.
    return [r for at, r in enumerate(rivals, start=1) if errors[at] and race.trails(str(at), "0")]


class GridEdge(NamedTuple):
    """A best setting whose value of `key` is the lowest or the highest that was tried."""

    key: str
    setting: Setting
    side: Literal["lowest", "highest"]


def behind_linear_baseline(group: Group) -> list[Setting]:
    """The best settings that finished, and whose test error is no lower than a linear model's."""
    bar, key = group.baseline(group.task.linear_baseline), group.task.test_error.key
    return [] if bar is None else [s for s in group.finished_best if s.mean(key) >= bar]


def unreachable_rows(group: Group) -> int:
    """How many test rows lie beyond the range of a tanh output, if any setting has one."""
    is_bounded = any(setting.params.get("model.output") == "tanh" for setting in group.settings)
    return group.data.get("unreachable", 0) if is_bounded else 0


def optimizers_by_grid(group: Group, key: str) -> dict[tuple[str, ...], list[str]]:
    """The optimizers that ran at each set of values of a key."""
    grids = {name: tuple(values_of(settings, key)) for name, settings in group.optimizers.items()}
    return grouped((name for name in grids if grids[name]), grids.__getitem__)


def uneven_keys(group: Group) -> list[str]:
    """The swept keys, other than the learning rate, whose values differ between optimizers."""
    return [key for key in group.swept if key != LR and len(optimizers_by_grid(group, key)) > 1]


def has_unequal_seeds(group: Group) -> bool:
    return len({tuple(run.params["seed"] for run in s.runs) for s in group.settings}) > 1


def costlier_epochs(group: Group) -> list[Setting]:
    """The best settings whose epochs take more gradient evaluations than the others'."""
    costs = {s: s.mean("gradient_evaluations") / s.mean("epochs") for s in group.finished_best}
    if not costs_compare(costs):
        return []
    return [setting for setting, cost in costs.items() if cost > COSTLIER * min(costs.values())]


def undefined_metrics(group: Group) -> list[Metric]:
    finished = [setting for setting in group.settings if setting.finished and group.has_test_rows]
    return [m for m in group.task.test_metrics if not all(s.values(m.key) for s in finished)]


def mixed_versions(group: Group) -> list[str]:
    """The programs of which one optimizer's runs used several versions."""
    mixed: set[str] = set()
    for settings in group.optimizers.values():
        seen = {pair for s in settings for run in s.runs for pair in versions(run).items()}
        by_program = grouped(seen, lambda pair: pair[0])
        mixed |= {program for program, used in by_program.items() if len(used) > 1}
    return sorted(mixed)


def grid_edges(group: Group) -> list[GridEdge]:
    return [
        edge
        for key in group.swept
        if key not in group.unranked_keys
        for best in group.finished_best
        if (edge := _edge(best, group.optimizers[best.optimizer], key))
    ]


def _edge(best: Setting, settings: Sequence[Setting], key: str) -> GridEdge | None:
    grid = [number for text in values_of(settings, key) if (number := as_number(text)) is not None]
    value = as_number(best.params.get(key, ""))
    # Of two values, either is an edge. And nothing lies beyond 0 or infinity.
    if len(grid) < 3 or value in (0, math.inf):
        return None
    if value in (grid[0], grid[-1]):
        return GridEdge(key, best, "lowest" if value == grid[0] else "highest")
    return None
