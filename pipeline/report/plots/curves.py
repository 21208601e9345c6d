"""How fast training SSE falls, by epoch and by cost."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.network import Array
from pipeline.report.drawing import GREY, MOST_OVERLAID, Canvas, Chart, Scale
from pipeline.report.drawing.strips import Strip, strips
from pipeline.report.groups import Group
from pipeline.report.plots.series import Series, which
from pipeline.report.settings import assignments, costs_compare, grouped

POINTS = 1000
SSE = "Training SSE (scaled)"


class Clock(NamedTuple):
    """What progress is measured against."""

    suffix: str
    unit: str

    def times(self, history: dict[str, Array]) -> Array:
        return history["gradients"] if self is COST else np.arange(len(history["sse"]))


EPOCHS, COST = Clock("", "epochs"), Clock("_by_cost", "gradient evaluations")


def _clocks(series: Sequence[Series]) -> list[Clock]:
    """Cost tells something new only where some epochs cost more than others."""
    spent = [history["gradients"] for one in series for history in one.histories]
    rates = {cost[-1] / (len(cost) - 1) for cost in spent if len(cost) > 1}
    return (
        [EPOCHS, COST] if len(rates) > 1 and costs_compare(s.setting for s in series) else [EPOCHS]
    )


def quartiles(series: Series, clock: Clock) -> tuple[Array, Array]:
    """Times, and the three quartiles of SSE over seeds at each.

    A run that stopped keeps its last SSE. One that diverged counts as infinite from then on.
    """
    times = [clock.times(history) for history in series.histories]
    last = max((at[-1] for at in times if len(at)), default=0)
    if clock is COST:
        grid = np.unique(np.geomspace(1, max(last, 1), POINTS).round())
    else:
        grid = np.unique(np.linspace(0, last, POINTS).round())
    sse = np.full((len(times), len(grid)), np.inf)
    for row, run, at, history in zip(
        sse, series.setting.runs, times, series.histories, strict=True
    ):
        if len(at):
            row[:] = history["sse"][np.searchsorted(at, grid, "right") - 1]
            row[grid > at[-1]] += np.inf if run.diverged else 0
    sse.sort(axis=0)
    place = np.array([0.25, 0.5, 0.75]) * (len(sse) - 1)
    below, above = sse[np.floor(place).astype(int)], sse[np.ceil(place).astype(int)]
    with np.errstate(invalid="ignore"):
        return grid, np.where(
            above < np.inf, below + (above - below) * (place % 1)[:, None], np.inf
        )


def curves(group: Group, series: Sequence[Series], heading: str) -> Iterator[Chart]:
    if not any(len(history["sse"]) for one in series for history in one.histories):
        return
    caption = "One run for each curve."
    if any(len(one.setting.runs) > 1 for one in series):
        caption = (
            "The median over seeds, in a band that holds the middle half of them. A run that "
            "stopped keeps its last value; one that diverged ranks last."
        )
    if len(series) > MOST_OVERLAID and not group.scale_keys:
        caption += f" The thin grey line is {series[0].label}, for comparison."
    for clock in _clocks(series):
        yield _curves(group, series, clock, heading).chart(
            f"sse{clock.suffix}",
            f"Training SSE against {clock.unit}",
            caption + which(group),
        )


def _curves(group: Group, series: Sequence[Series], clock: Clock, heading: str) -> Canvas:
    lines = {one: quartiles(one, clock) for one in series}
    last = max(times[-1] for times, _ in lines.values()) + 1
    x = Scale("Epoch", -0.01 * last, last, whole=True)
    if clock is COST:
        x = Scale("Gradient evaluations", 1, last, log=True)
    x = replace(x, label=f"{x.label}, on {heading}" if heading else x.label)
    y = _sse_scale(lines)
    overlaid = len(series) <= MOST_OVERLAID
    if overlaid:
        panels = grouped(series, lambda one: assignments(one.setting.params, group.scale_keys))
    else:
        panels = {one.label_with_losses: [one] for one in series}
    legend = {one.label_with_losses: one.pen.line for one in series if overlaid}
    tall = 2.7 if len(panels) == 1 else 1.9 if len(panels) <= 3 else 0.9
    canvas = Canvas(x, y, list(panels), tall=tall, legend=legend)
    for panel, own in zip(canvas.panels, panels.values(), strict=True):
        if not overlaid and not group.scale_keys:
            times, (_, median, _) = lines[series[0]]
            panel.plot(times, median, color=GREY, linewidth=0.6)
        for one in own:
            times, sse = lines[one]
            low, median, high = np.clip(sse, y.low / 10, y.high * 10)
            if len(one.setting.runs) > 1:
                panel.fill_between(times, low, high, color=one.pen.colour, alpha=0.2, linewidth=0)
            ended = np.isinf(sse[1])
            marker = one.pen.marker if np.count_nonzero(~ended) == 1 else ""
            panel.plot(times, np.where(ended, np.nan, median), marker=marker, **one.pen.line)
    return canvas


def _sse_scale(lines: dict[Series, tuple[Array, Array]]) -> Scale:
    """A curve that explodes leaves the picture rather than flatten all the others."""
    every = np.concatenate([sse.ravel() for _, sse in lines.values()])
    if any(one.setting.finished for one in lines):
        start = max(h["sse"][0] for one in lines for h in one.histories if len(h["sse"]))
        every = every[every <= 10 * start]
    shown = every[np.isfinite(every) & (every > 0)]
    return Scale.around(SSE, (shown.min(initial=np.inf), shown.max(initial=0)), True, 0.04)


def common_level(series: Sequence[Series]) -> float:
    """An SSE that three quarters of the finished runs reach, rounded up to two digits."""
    lowest = sorted(sse for one in series for sse in one.setting.values("best_sse"))
    level = lowest[math.ceil(0.75 * len(lowest)) - 1]
    step = 10.0 ** (math.floor(math.log10(level)) - 1) if level else 1
    return max(level, math.ceil(level / step) * step)


def crossings(series: Series, level: float, clock: Clock) -> list[float]:
    """When each run first reaches the level. Infinite if it never does, or if it diverges."""
    found = []
    for run, history in zip(series.setting.runs, series.histories, strict=True):
        reached = clock.times(history)[history["sse"] <= level]
        found.append(float(reached[0]) if len(reached) and not run.diverged else math.inf)
    return found


def speeds(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    if group.scale_keys or sum(bool(one.setting.finished) for one in series) < 2:
        return
    level = common_level(series)
    for clock in _clocks(series):
        times = {one: crossings(one, level, clock) for one in series}
        reached = [time for own in times.values() for time in own if time < math.inf]
        if not any(reached):
            return
        x = Scale.around(f"{clock.unit.capitalize()} to reach a training SSE of {level:g}", reached)
        if not x.log:
            x = replace(x, low=-0.02 * max(reached), high=1.05 * max(reached), whole=True)
        lines = [_speed(one, times[one]) for one in sorted(series, key=lambda s: _median(times[s]))]
        yield strips(x, lines, "median", {}).chart(
            f"speed{clock.suffix}",
            f"{clock.unit.capitalize()} to reach a common SSE",
            f"Each point is a run's first crossing of {level:g}, a level that at least three "
            "quarters of these finished runs reach. Runs that diverge or never reach it are "
            f"counted as never, and rank last.{which(group)}",
        )


def _speed(series: Series, times: list[float]) -> Strip:
    reached = [time for time in times if time < math.inf]
    missed = len(times) - len(reached)
    never = f", {f'{missed} of {len(times)} ' * (len(times) > 1)}never" * bool(missed)
    middle = _median(times) if len(times) > 1 and _median(times) < math.inf else None
    return Strip(series.label + never, reached, series.pen, middle)


def _median(values: list[float]) -> float:
    ordered = sorted(values)
    return (ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2
