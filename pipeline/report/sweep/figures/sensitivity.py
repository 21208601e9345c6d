"""How much the result depends on each swept key, and on pairs of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LogNorm, Normalize

from pipeline.analysis import Group
from pipeline.analysis.sensitivity import is_grid, profiles
from pipeline.analysis.settings import LR, as_number, in_order, values_of
from pipeline.report.document import file_name
from pipeline.report.drawing import INK, MOST_OVERLAID, Canvas, Chart, Scale
from pipeline.report.sweep.figures.series import pens
from pipeline.tasks import Metric
from pipeline.text import capital

_CROSS: dict[str, Any] = {"marker": "x", "linestyle": "", "markeredgewidth": 1.4, "markersize": 5}


def _measure(group: Group, keys: Sequence[str]) -> tuple[Metric, str]:
    """The metric to draw, and a caption for it."""
    metric = (
        group.task.test_error if group.unranked_keys and group.has_test_rows else group.criterion
    )
    caption = capital(metric.name)
    if any(len(setting.runs) > 1 for setting in group.settings):
        caption += ", as the mean over seeds"
    if set(group.swept) - set(keys):
        caption += f", with the other swept keys at their best by {group.criterion.name}"
    return metric, f"{caption}; {metric.direction}."


def _key_label(key: str) -> str:
    return "Learning rate" if key == LR else key


def sensitivities(group: Group) -> Iterator[Chart]:
    for key in group.swept:
        lines = profiles(group, [key])
        settings = [setting for cells in lines.values() for setting in cells.values()]
        if not any(setting.finished for setting in settings):
            continue
        metric, caption = _measure(group, [key])
        x, places = _key_scale(key, values_of(settings, key))
        y = Scale.around(capital(metric.name), (s.mean(metric.key) for s in settings), pad=0.12)
        looks = pens(group, [next(iter(cells.values())).optimizer for cells in lines.values()])
        overlaid = max(len(lines), len(group.optimizers)) <= MOST_OVERLAID
        legend = {
            name: {**look.points, **look.line}
            for name, look in zip(lines, looks, strict=True)
            if overlaid
        }
        if any(setting.diverged and setting.finished for setting in settings):
            legend["some diverged"] = {"color": INK, "marker": "o", "mfc": "white", "linestyle": ""}
        if not all(setting.finished for setting in settings):
            legend["all diverged"] = {"color": INK, **_CROSS}
        titles, tall = ([""], 2.4) if overlaid else (list(lines), 0.9)
        canvas = Canvas(x, y, titles, tall=tall, legend=legend)
        for index, (cells, look) in enumerate(zip(lines.values(), looks, strict=True)):
            panel = canvas.panels[0 if overlaid else index]
            ordered = [cells[value,] for value in in_order(value for (value,) in cells)]
            at = np.array([places[setting.params[key]] for setting in ordered])
            means = np.array([setting.mean(metric.key) for setting in ordered])
            lost = np.isinf(means)
            partly = np.array([setting.diverged > 0 for setting in ordered]) & ~lost
            panel.plot(at, np.where(lost, np.nan, means), **{**look.points, **look.line})
            panel.plot(at[partly], means[partly], mfc="white", **look.points)
            # Side by side along the top, so that no optimizer's cross hides another's.
            across = np.array([x.fraction(place) for place in at[lost]])
            if overlaid:
                across += 0.016 * (index - (len(lines) - 1) / 2)
            top = np.full(len(across), 1 - 0.05 / tall)
            panel.plot(across, top, color=look.colour, transform=panel.transAxes, **_CROSS)
        title = f"Sensitivity to {'the learning rate' if key == LR else key}"
        yield canvas.chart(f"sensitivity_{file_name(key)}", title, caption)


def _key_scale(key: str, values: list[str]) -> tuple[Scale, dict[str, float]]:
    """A true axis for a learning rate or a long grid; else the values, evenly spaced."""
    numbers = {v: n for v in values if (n := as_number(v)) is not None and math.isfinite(n)}
    if len(numbers) == len(values) and (key == LR or len(values) > 8):
        log = key == LR and min(numbers.values()) > 0
        scale = Scale.around(_key_label(key), numbers.values(), log or None)
        marks = {number: value for value, number in numbers.items()}
        return replace(scale, marks=marks if len(marks) <= 3 else None), numbers
    return Scale.of_names(_key_label(key), values), {v: i for i, v in enumerate(values)}


def heat_maps(group: Group) -> Iterator[Chart]:
    """The first swept key, which is the learning rate if that is swept, against each other."""
    for other in group.swept[1:]:
        keys = (group.swept[0], other)
        maps = {name: cells for name, cells in profiles(group, keys).items() if is_grid(cells)}
        settings = [setting for cells in maps.values() for setting in cells.values()]
        if not any(setting.finished for setting in settings):
            continue
        metric, caption = _measure(group, keys)
        colours = Scale.around(capital(metric.name), (s.mean(metric.key) for s in settings))
        norm = (LogNorm if colours.log else Normalize)(colours.low, colours.high)
        across, up = (values_of(settings, key) for key in keys)
        x, y = Scale.of_names(_key_label(keys[0]), across), Scale.of_names(other, up)
        tall = min(max(0.3 * len(up), 1.2 if len(maps) <= 3 else 0.6), 2.4)
        canvas = Canvas(x, y, list(maps), tall=tall, grid="")
        for panel, cells in zip(canvas.panels, maps.values(), strict=True):
            means, lost = np.full((2, len(up), len(across)), np.nan)
            for (first, second), setting in cells.items():
                at = up.index(second), across.index(first)
                means[at], lost[at] = setting.mean(metric.key), setting.diverged
            edges = (np.arange(len(values) + 1) - 0.5 for values in (across, up))
            mesh = panel.pcolormesh(
                *edges, np.ma.masked_invalid(means), cmap=colormaps["viridis_r"], norm=norm
            )
            rows, columns = np.nonzero((lost > 0) & np.isfinite(means))
            panel.plot(columns, rows, "o", color=INK, mfc="white")
            rows, columns = np.nonzero(np.isinf(means))
            panel.plot(columns, rows, color=INK, **_CROSS)
        canvas.colour_bar(mesh, colours)
        if len(maps) > 1:
            caption += " All panels share one colour scale."
        if any(setting.diverged for setting in settings):
            caption += " A ring marks a setting where some seeds diverged, a cross where all did."
        name = f"heat_map_{file_name(keys[0])}_{file_name(other)}"
        yield canvas.chart(name, f"{_key_label(keys[0])} × {other}", caption)
