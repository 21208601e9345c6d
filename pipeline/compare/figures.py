"""A verdict's figures. This imports Matplotlib."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.compare.sentences import Verdict
from pipeline.compare.tables import Protocol, confidence
from pipeline.report.drawing import (
    GREY,
    INK,
    MOST_OVERLAID,
    Canvas,
    Chart,
    Pen,
    Scale,
    house_style,
    pen,
)
from pipeline.report.drawing.strips import Strip, rows, strips
from pipeline.report.groups import BASELINE_NAMES
from pipeline.report.wording import listing

MOST_NUMBERED = 8  # A larger matrix has no room for numbers in its cells.
_BAR: dict[str, Any] = {"color": INK, "linewidth": 1.2}
_DASHED: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
Curve = tuple[Sequence[float], Sequence[float]]


def charts(verdict: Verdict, protocol: Protocol) -> list[Chart]:
    with house_style():
        if "data_sets" in verdict:
            return [_iqm(verdict, protocol), _improvement(verdict), _profiles(verdict)]
        shown = [_errors(verdict, protocol), _improvement(verdict), *_budgets(verdict)]
        entries = verdict["optimizers"].values()
        if any(own["diverged_trials"] or own["diverged_retrains"] for own in entries):
            shown.append(_divergence(verdict, protocol))
        return shown


def _pens(verdict: Verdict) -> dict[str, Pen]:
    """An optimizer keeps its pen in all figures. With many, each has its own row or panel."""
    names = sorted(verdict["optimizers"])
    return {name: pen(index * (len(names) <= MOST_OVERLAID)) for index, name in enumerate(names)}


def _errors(verdict: Verdict, protocol: Protocol) -> Chart:
    optimizers, pens = verdict["optimizers"], _pens(verdict)
    lines = [Strip(n, own["fold_rmse"], pens[n], own["cv_rmse"]) for n, own in optimizers.items()]
    bar, ends = verdict["baselines"]["least_squares"], [o["interval"] for o in optimizers.values()]
    values = [bar, *(value for line in lines for value in line.values)]
    # The folds alone decide on a logarithmic axis, where an interval down to 0 has no left end.
    label, log = f"Held-out RMSE of {listing(verdict['targets'], 3)}", Scale.around("", values).log
    x = Scale.around(label, [*values, *np.ravel(ends)], log)
    legend = {confidence(protocol): _BAR, BASELINE_NAMES["least_squares"]: _DASHED}
    canvas = strips(x, lines, "mean", legend)
    canvas.panels[0].hlines(range(len(ends)), *np.maximum(ends, x.low).T, zorder=3, **_BAR)
    canvas.panels[0].axvline(bar, zorder=1, **_DASHED)
    return canvas.chart(
        "cv_error",
        "Cross-validated error",
        "Each point is one fold; lower is better. Some folds are harder for all, so intervals can "
        "overlap even where the paired test finds a difference.",
    )


def _iqm(verdict: Verdict, protocol: Protocol) -> Chart:
    ranked = dict(sorted(verdict["optimizers"].items(), key=lambda item: item[1]["iqm"]))
    ends, pens = np.array([own["iqm_interval"] for own in ranked.values()]), _pens(verdict)
    x = Scale.around("RMSE over that of predicting the mean", ends.ravel())
    lines = [Strip(name, [own["iqm"]], pens[name]) for name, own in ranked.items()]
    canvas = strips(x, lines, "", {f"bootstrap {confidence(protocol)}": _BAR})
    canvas.panels[0].hlines(range(len(ends)), *ends.T, zorder=1, **_BAR)
    return canvas.chart(
        "interquartile_mean",
        "Interquartile mean of normalised error",
        "The mean of the middle half of all folds of all data sets. Folds are resampled within "
        "each data set. They share rows, so these intervals are too narrow to name a winner.",
    )


def _improvement(verdict: Verdict) -> Chart:
    names = list(verdict["optimizers"])
    size, few = len(names), len(names) <= MOST_NUMBERED
    chance, found = np.full((size, size), np.nan), []
    for pair in verdict["pairs"]:
        row, column = names.index(pair["lower"]), names.index(pair["higher"])
        chance[row, column], chance[column, row] = pair["improvement"], 1 - pair["improvement"]
        found += [(column, row), (row, column)] * pair["significant"]
    if few:
        x, y = Scale.of_names("", names), Scale.of_names("", names, downward=True)
    else:
        places = {float(at): str(at + 1) for at in (0, *range(4, size, 5))}
        x = Scale("Opponent, by its number", -0.5, size - 0.5, marks=places)
        y = Scale.of_names("", [f"{n} ({at + 1})" for at, n in enumerate(names)], downward=True)
    colours = Scale("Chance that the row is better", 0, 1)
    canvas = Canvas(x, y, tall=None if few else max(3, 0.16 * size), colours=colours, grid="")
    [panel], borders = canvas.panels, np.arange(size + 1) - 0.5
    canvas.colour_bar(panel.pcolormesh(borders, borders, chance, cmap="RdBu", vmin=0, vmax=1))
    for (row, column), value in np.ndenumerate(chance):
        mark, ink = "*" * ((column, row) in found), "white" if abs(value - 0.5) > 0.3 else INK
        if row != column and (few or mark):
            label = f"{value:.2f}".removeprefix("0" * (size > 5)) * few + mark
            panel.text(column, row, label, color=ink, ha="center", va="center")
    return canvas.chart(
        "improvement",
        "Probability of improvement",
        "How often a tuned run of the row's optimizer has a lower held-out error than one of the "
        "column's, on the same fold. 0.5 is a coin toss. A star marks a significant difference.",
    )


def _budgets(verdict: Verdict) -> Iterator[Chart]:
    expected = {name: own["expected_rmse"] for name, own in verdict["optimizers"].items()}
    curves = {n: (list(map(int, e)), list(e.values())) for n, e in expected.items()}
    budgets = next(iter(curves.values()))[0]
    if len(budgets) < 2:
        return
    marks = {float(n): str(n) for n in budgets if n == budgets[-1] or 1.3 * n < budgets[-1]}
    x = Scale("Trials", 0.85, budgets[-1] / 0.85, log=True, marks=marks)
    y = Scale.around("Expected held-out RMSE", (v for e in expected.values() for v in e.values()))
    yield _curves(verdict, x, y, curves, marked=True).chart(
        "tuning_budget",
        "Expected error against tuning budget",
        "The held-out error of the trial that is best on validation rows, averaged over folds and "
        "over every choice of so many trials. A trial that diverged, or is worse than predicting "
        "the mean, counts as predicting the mean.",
    )


def _profiles(verdict: Verdict) -> Chart:
    costs = {name: verdict["optimizers"][name]["fold_costs"] for name in verdict["speed_ranking"]}
    end = 1.3 * max([2, *(ratio for own in costs.values() for ratio in own if ratio)])
    curves = {}
    for name, own in costs.items():
        ratios = sorted(filter(None, own))
        shares = 100 * np.searchsorted(ratios, at := [1, *ratios, end], side="right") / len(own)
        curves[name] = (at, shares.tolist())
    x = Scale("Cost as a multiple of the least on that fold", 1, end, log=True)
    y = Scale("Folds that reach the target (%)", -3, 103)
    return _curves(verdict, x, y, curves, marked=False).chart(
        "performance_profile",
        "Performance profile of cost to target",
        "On how many folds, of all data sets, an optimizer reaches the target within a multiple "
        "of the fastest one's cost. Higher is better. A curve that stays below 100 has misses.",
    )


def _curves(
    verdict: Verdict, x: Scale, y: Scale, curves: Mapping[str, Curve], marked: bool
) -> Canvas:
    """In one panel, or with many optimizers in one each, where the first is drawn beside it."""
    looks: dict[str, dict[str, Any]] = {
        name: look.line | ({"marker": look.marker} if marked else {})
        for name, look in _pens(verdict).items()
    }
    steps, first = "default" if marked else "steps-post", next(iter(curves))
    if len(curves) <= MOST_OVERLAID:
        canvas = Canvas(x, y, tall=2.6, legend={name: looks[name] for name in curves})
        for name, curve in curves.items():
            canvas.panels[0].plot(*curve, drawstyle=steps, **looks[name])
        return canvas
    tall = 2.4 / math.sqrt(math.ceil(len(curves) / 5) + 1)
    canvas = Canvas(x, y, list(curves), tall=tall, legend={first: _DASHED})
    for panel, (name, curve) in zip(canvas.panels, curves.items(), strict=True):
        panel.plot(*curves[first], drawstyle=steps, **_DASHED)
        panel.plot(*curve, drawstyle=steps, markersize=2.5, **looks[name])
    return canvas


def _divergence(verdict: Verdict, protocol: Protocol) -> Chart:
    optimizers, pens = verdict["optimizers"], _pens(verdict)
    canvas = rows(Scale("Trials that diverged (%)", 0, 100), list(optimizers), {})
    [panel], folds = canvas.panels, protocol["folds"] * protocol["repeats"]
    for row, (name, own) in enumerate(optimizers.items()):
        lost, trials = own["diverged_trials"], folds * own["trials"]
        label, share = f"{lost:,} of {trials:,}", 100 * lost / trials
        if own["diverged_retrains"]:
            label += f"; {own['diverged_retrains']} of {folds * protocol['seeds']} retrains"
        panel.broken_barh([(0, share)], (row - 0.35, 0.7), facecolors=pens[name].colour)
        inside: dict[str, Any] = {"color": "white", "ha": "right"} if share > 50 else {}
        panel.text(share + (-1 if inside else 1), row, label, va="center", **inside)
    return canvas.chart(
        "divergence",
        "Divergence",
        "A trial that diverges uses up budget and ranks last. The share depends on the search "
        "space as well as on the rule.",
    )
