"""The facts about a sweep that could make its table mislead."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pipeline.analysis.groups import Group
from pipeline.analysis.settings import LR, Setting, as_number, costs_compare, values_of, versions
from pipeline.grouping import grouped
from pipeline.tasks import Metric

COSTLIER = 1.2  # An epoch that costs this many times the cheapest one is worth a mention.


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
