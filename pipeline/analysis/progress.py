"""How fast a setting's training loss falls, by epoch or by cost."""

import math
from collections.abc import Iterable, Sequence
from enum import Enum

import numpy as np

from pipeline import stats
from pipeline.analysis.settings import Setting, costs_compare
from pipeline.arrays import Array

POINTS = 1000
MOST_RISE = 10  # times the loss at the start


class Clock(Enum):
    """What progress is measured against."""

    EPOCHS = "epochs"
    COST = "gradient evaluations"

    def times(self, history: dict[str, Array]) -> Array:
        spent = history["gradients"]
        return spent if self is Clock.COST else np.arange(len(spent))


def highest_to_draw(curves: Iterable[Array]) -> float:
    """A loss that explodes should leave the picture rather than flatten all the others."""
    return MOST_RISE * max((float(curve[0]) for curve in curves if len(curve)), default=math.inf)


def useful_clocks(settings: Sequence[Setting]) -> list[Clock]:
    """Cost tells something new only where some epochs cost more than others."""
    spent = [history["gradients"] for setting in settings for history in setting.histories]
    costs_per_epoch = {cost[-1] / (len(cost) - 1) for cost in spent if len(cost) > 1}
    return list(Clock) if len(costs_per_epoch) > 1 and costs_compare(settings) else [Clock.EPOCHS]


def quartiles(setting: Setting, curve: str, clock: Clock) -> tuple[Array, Array]:
    """Times, and the three quartiles of a curve over the seeds at each.

    A run that stopped keeps its last value. One that diverged counts as infinite from then on.
    """
    times = [clock.times(history) for history in setting.histories]
    last = max((at[-1] for at in times if len(at)), default=0)
    if clock is Clock.COST:
        grid = np.unique(np.geomspace(1, max(last, 1), POINTS).round())
    else:
        grid = np.unique(np.linspace(0, last, POINTS).round())
    losses = np.full((len(times), len(grid)), np.inf)
    for row, run, at, history in zip(losses, setting.runs, times, setting.histories, strict=True):
        if len(at):
            row[:] = history[curve][np.searchsorted(at, grid, "right") - 1]
            row[grid > at[-1]] += np.inf if run.diverged else 0
    # NumPy's quantiles would turn infinities into NaN.
    losses.sort(axis=0)
    place = np.array([0.25, 0.5, 0.75]) * (len(losses) - 1)
    below, above = losses[np.floor(place).astype(int)], losses[np.ceil(place).astype(int)]
    with np.errstate(invalid="ignore"):
        between = below + (above - below) * (place % 1)[:, None]
    return grid, np.where(above < np.inf, between, np.inf)


def common_level(settings: Sequence[Setting], curve: str) -> float:
    """A loss that three quarters of the finished runs reach, rounded up to two digits."""
    level = stats.level_most_reach([low for s in settings for low in s.values(f"best_{curve}")])
    step = 10.0 ** (math.floor(math.log10(level)) - 1) if level else 1
    return max(level, math.ceil(level / step) * step)


def crossings(setting: Setting, curve: str, level: float, clock: Clock) -> list[float]:
    """When each run first reaches the level. Infinite if it never does, or if it diverges."""
    return [
        math.inf
        if run.diverged
        else stats.first_crossing(clock.times(history), history[curve], level)
        for run, history in zip(setting.runs, setting.histories, strict=True)
    ]
