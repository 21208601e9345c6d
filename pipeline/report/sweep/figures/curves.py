"""How fast the training and validation losses fall, by epoch and by cost."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from pipeline.analysis import Group
from pipeline.analysis.progress import (
    Clock,
    common_level,
    crossings,
    highest_to_draw,
    quartiles,
    useful_clocks,
)
from pipeline.analysis.settings import assignments
from pipeline.arrays import Array
from pipeline.grouping import grouped
from pipeline.report.drawing import GREY, MOST_OVERLAID, Canvas, Chart, Scale
from pipeline.report.drawing.canvas import Strip, strips
from pipeline.report.sweep.figures.series import Series, choice_note

SUFFIXES = {Clock.EPOCHS: "", Clock.COST: "_by_cost"}


def curves(group: Group, series: Sequence[Series], heading: str) -> Iterator[Chart]:
    task, settings = group.task, [one.setting for one in series]
    if not any(len(history[task.curve]) for setting in settings for history in setting.histories):
        return
    caption = "One run for each curve."
    if any(len(setting.runs) > 1 for setting in settings):
        caption = (
            "The median over seeds, in a band that holds the middle half of them. A run that "
            "stopped keeps its last value; one that diverged ranks last."
        )
    if len(series) > MOST_OVERLAID and not group.scale_keys:
        caption += f" The thin grey line is {series[0].label}, for comparison."
    for clock in useful_clocks(settings):
        yield _curves(group, series, task.curve, clock, heading).chart(
            task.curve + SUFFIXES[clock],
            f"Training {task.curve_name} against {clock.value}",
            caption + choice_note(group),
            is_overview=clock is Clock.EPOCHS,
        )
    if group.has_validation:
        yield _curves(group, series, task.validation_curve, Clock.EPOCHS, heading).chart(
            task.validation_curve,
            f"Validation {task.curve_name} against epochs",
            f"A curve that rises again shows overfitting. {caption}{choice_note(group)}",
        )


def _curves(
    group: Group, series: Sequence[Series], curve: str, clock: Clock, heading: str
) -> Canvas:
    lines = {one: quartiles(one.setting, curve, clock) for one in series}
    last = max(times[-1] for times, _ in lines.values()) + 1
    x = Scale("Epoch", -0.01 * last, last, whole=True)
    if clock is Clock.COST:
        x = Scale("Gradient evaluations", 1, last, log=True)
    x = replace(x, label=f"{x.label}, on {heading}" if heading else x.label)
    y = _loss_scale(group, curve, lines)
    overlaid = len(series) <= MOST_OVERLAID
    if overlaid:
        panels = grouped(series, lambda one: assignments(one.setting.params, group.scale_keys))
    else:
        panels = {one.label_with_diverged: [one] for one in series}
    legend = {one.label_with_diverged: one.pen.line for one in series if overlaid}
    tall = 2.7 if len(panels) == 1 else 1.9 if len(panels) <= 3 else 0.9
    canvas = Canvas(x, y, list(panels), tall=tall, legend=legend)
    for panel, in_panel in zip(canvas.panels, panels.values(), strict=True):
        if not overlaid and not group.scale_keys:
            times, (_, middle, _) = lines[series[0]]
            panel.plot(times, middle, color=GREY, linewidth=0.6)
        for one in in_panel:
            times, losses = lines[one]
            low, middle, high = np.clip(losses, y.low / 10, y.high * 10)
            if len(one.setting.runs) > 1:
                panel.fill_between(times, low, high, color=one.pen.colour, alpha=0.2, linewidth=0)
            ended = np.isinf(losses[1])
            marker = one.pen.marker if np.count_nonzero(~ended) == 1 else ""
            panel.plot(times, np.where(ended, np.nan, middle), marker=marker, **one.pen.line)
    return canvas


def _loss_scale(group: Group, curve: str, lines: dict[Series, tuple[Array, Array]]) -> Scale:
    every = np.concatenate([losses.ravel() for _, losses in lines.values()])
    if any(one.setting.finished for one in lines):
        whole = (history[curve] for one in lines for history in one.setting.histories)
        every = every[every <= highest_to_draw(whole)]
    shown = every[np.isfinite(every) & (every > 0)]
    ends = shown.min(initial=np.inf), shown.max(initial=0)
    task = group.task
    label = task.curve_label if curve == task.curve else task.validation_curve_label
    return Scale.around(label, ends, log=True, pad=0.04)


def speeds(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    task, settings = group.task, [one.setting for one in series]
    if group.scale_keys or sum(bool(setting.finished) for setting in settings) < 2:
        return
    level = common_level(settings, task.curve)
    for clock in useful_clocks(settings):
        times = {one: crossings(one.setting, task.curve, level, clock) for one in series}
        reached = [time for each in times.values() for time in each if time < math.inf]
        if not any(reached):
            return
        unit = clock.value.capitalize()
        x = Scale.around(f"{unit} to reach a training {task.curve_name} of {level:g}", reached)
        if not x.log:
            x = replace(x, low=-0.02 * max(reached), high=1.05 * max(reached), whole=True)
        lines = [_speed(one, times[one]) for one in sorted(series, key=lambda s: median(times[s]))]
        yield strips(x, lines, "median", {}).chart(
            f"speed{SUFFIXES[clock]}",
            f"{unit} to reach a common {task.curve_name}",
            f"Each point is a run's first crossing of {level:g}, a level that at least three "
            "quarters of these finished runs reach. Runs that diverge or never reach it are "
            f"counted as never, and rank last.{choice_note(group)}",
        )


def _speed(series: Series, times: list[float]) -> Strip:
    reached = [time for time in times if time < math.inf]
    label = series.label_with(len(times) - len(reached), "never")
    middle = median(times) if len(times) > 1 and median(times) < math.inf else None
    return Strip(label, reached, series.pen, middle)
