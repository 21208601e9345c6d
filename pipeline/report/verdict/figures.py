"""A verdict's figures. This imports Matplotlib."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Contest, DataSetVerdict, OverallVerdict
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
from pipeline.report.verdict.tables import confidence
from pipeline.text import capital, listing

MOST_NUMBERED = 8  # A larger matrix has no room for numbers in its cells.
_BAR: dict[str, Any] = {"color": INK, "linewidth": 1.2}
_DASHED: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
Curve = tuple[Sequence[float], Sequence[float]]


def format_1_overall_charts(verdict: OverallVerdict, protocol: CompareSpec) -> list[Chart]:
    with house_style():
        return [_iqm(verdict, protocol), improvement(verdict), _profiles(verdict)]


def data_set_charts(verdict: DataSetVerdict, protocol: CompareSpec, is_brief: bool) -> list[Chart]:
    with house_style():
        if is_brief:
            return [_errors(verdict, protocol)]
        shown = [_errors(verdict, protocol), improvement(verdict), *_tuned_curves(verdict)]
        shown += [*_rates(verdict), *_budgets(verdict)]
        if any(s.diverged_trials or s.diverged_retrains for s in verdict.optimizers.values()):
            shown.append(_divergence(verdict, protocol))
        return shown


def pens_of(verdict: Contest) -> dict[str, Pen]:
    """An optimizer keeps its pen in all figures. With many, each has its own row or panel."""
    names = sorted(verdict.optimizers)
    return {name: pen(at if len(names) <= MOST_OVERLAID else 0) for at, name in enumerate(names)}


def _errors(verdict: DataSetVerdict, protocol: CompareSpec) -> Chart:
    standings, pens, task = verdict.optimizers, pens_of(verdict), verdict.task
    lines = [Strip(name, s.fold_errors, pens[name], s.error) for name, s in standings.items()]
    bar, ends = verdict.baselines[task.linear_baseline], [s.interval for s in standings.values()]
    values = [bar, *(value for line in lines for value in line.values)]
    # The folds alone decide on a logarithmic axis, where an interval down to 0 has no left end.
    label = f"Held-out {task.error.name} of {listing(verdict.targets, 3)}"
    x = Scale.around(label, [*values, *np.ravel(ends)], Scale.around("", values).log)
    legend = {confidence(protocol): _BAR, task.baselines[task.linear_baseline]: _DASHED}
    canvas = strips(x, lines, "mean", legend)
    canvas.panels[0].hlines(range(len(ends)), *np.maximum(ends, x.low).T, zorder=3, **_BAR)
    canvas.panels[0].axvline(bar, zorder=1, **_DASHED)
    return canvas.chart(
        "cv_error",
        "Cross-validated error",
        "Each point is one fold; lower is better. Some folds are harder for all, so intervals can "
        "overlap even where the paired test finds a difference.",
    )


def _iqm(verdict: OverallVerdict, protocol: CompareSpec) -> Chart:
    ranked = dict(sorted(verdict.optimizers.items(), key=lambda item: item[1].iqm))
    ends, pens = np.array([standing.iqm_interval for standing in ranked.values()]), pens_of(verdict)
    x = Scale.around("Error over that of ignoring the inputs", ends.ravel())
    lines = [Strip(name, [standing.iqm], pens[name]) for name, standing in ranked.items()]
    canvas = strips(x, lines, "", {f"bootstrap {confidence(protocol)}": _BAR})
    canvas.panels[0].hlines(range(len(ends)), *ends.T, zorder=1, **_BAR)
    return canvas.chart(
        "interquartile_mean",
        "Interquartile mean of normalised error",
        "The mean of the middle half of all folds of all data sets. Folds are resampled within "
        "each data set. They share rows, so these intervals are too narrow to name a winner.",
    )


def improvement(verdict: Contest) -> Chart:
    names = list(verdict.optimizers)
    size, few = len(names), len(names) <= MOST_NUMBERED
    chance, significant = np.full((size, size), np.nan), np.zeros((size, size), bool)
    for pair in verdict.pairs:
        row, column = names.index(pair.lower), names.index(pair.higher)
        chance[row, column], chance[column, row] = pair.improvement, 1 - pair.improvement
        significant[row, column] = significant[column, row] = pair.significant
    if few:
        x, y = Scale.of_names("", names), Scale.of_names("", names, downward=True)
    else:
        places = {float(at): str(at + 1) for at in (0, *range(4, size, 5))}
        x = Scale("Opponent, by its number", -0.5, size - 0.5, marks=places)
        y = Scale.of_names("", [f"{n} ({at + 1})" for at, n in enumerate(names)], downward=True)
    colours = Scale("Chance that the row is better", 0, 1)
    canvas = Canvas(x, y, tall=None if few else max(3, 0.16 * size), grid="")
    [panel], borders = canvas.panels, np.arange(size + 1) - 0.5
    mesh = panel.pcolormesh(borders, borders, chance, cmap="RdBu", vmin=0, vmax=1)
    canvas.colour_bar(mesh, colours)
    for (row, column), value in np.ndenumerate(chance):
        label = f"{value:.2f}" if few and row != column else ""
        if size > 5:
            label = label.removeprefix("0")
        if significant[row, column]:
            label += "*"
        if label:
            ink = "white" if abs(value - 0.5) > 0.3 else INK
            panel.text(column, row, label, color=ink, ha="center", va="center")
    return canvas.chart(
        "improvement",
        "Probability of improvement",
        "How often a tuned run of the row's optimizer has a lower held-out error than one of the "
        "column's, on the same fold. 0.5 is a coin toss. A star marks a significant difference.",
    )


def _tuned_curves(verdict: DataSetVerdict) -> Iterator[Chart]:
    curves = {name: each.curves for name, each in verdict.optimizers.items() if each.curves}
    if not curves:
        return
    costs = [cost for curve in curves.values() for cost in curve["costs"]]
    x, pens = Scale.around("Gradient evaluations", costs, log=True, pad=0.02), pens_of(verdict)
    losses = (loss for c in curves.values() for loss in (*c["training"], *c["validation"]))
    y = Scale.around(f"{capital(verdict.task.curve_name)} per row", losses, log=True)
    legend = {"training": _BAR | {"linestyle": "-"}, "validation": _BAR | {"linestyle": "--"}}
    canvas = Canvas(x, y, list(curves), tall=1.6 if len(curves) < 10 else 0.8, legend=legend)
    for panel, (name, curve) in zip(canvas.panels, curves.items(), strict=True):
        for part, look in legend.items():
            panel.plot(
                curve["costs"], curve[part], color=pens[name].colour, linestyle=look["linestyle"]
            )
    yield canvas.chart(
        "tuned_curves",
        "Training and validation curves",
        "With the settings that were chosen for error: the median over folds and seeds, until "
        "half of the runs have stopped. Each run is scored where its validation loss was lowest.",
    )


def _rates(verdict: DataSetVerdict) -> Iterator[Chart]:
    scans = {name: each.rates for name, each in verdict.optimizers.items() if each.rates}
    if not scans:
        return
    x = Scale.around("Learning rate", (lr for s in scans.values() for lr in s["lr"]), log=True)
    top = 1.5 * verdict.baselines[verdict.task.trivial_baseline]
    top = max(top, *(1.1 * min(scan["errors"]) for scan in scans.values()))
    errors = {name: np.minimum(scan["errors"], top) for name, scan in scans.items()}
    label = f"{capital(verdict.task.error.name)} in tuning"
    y = Scale.around(label, np.hstack(list(errors.values())))
    widths = {name: scan["good"][1] / scan["good"][0] for name, scan in scans.items()}
    titles = [f"{n}: {f'{w:,.0f}-fold' if w > 1 else 'one rate'}" for n, w in widths.items()]
    canvas, pens = Canvas(x, y, titles, tall=1.4 if len(scans) < 10 else 0.8), pens_of(verdict)
    for panel, (name, scan) in zip(canvas.panels, scans.items(), strict=True):
        low, high = scan["good"]
        panel.axvspan(low / 1.2, high * 1.2, color=pens[name].colour, alpha=0.15, linewidth=0)
        panel.plot(scan["lr"], errors[name], color=pens[name].colour, marker="o", markersize=2.5)
    yield canvas.chart(
        "learning_rates",
        "Error against learning rate",
        "From the first scan, whose runs get an eighth of the training. The band holds the rates "
        "within 10 % of the lowest error, and each title says how wide it is. Runs that diverged, "
        "or came near that, are drawn at the top.",
    )


def _budgets(verdict: DataSetVerdict) -> Iterator[Chart]:
    """Only verdicts of format 1 have these curves."""
    standings = verdict.optimizers.items()
    if not (expected := {n: each.expected_errors for n, each in standings if each.expected_errors}):
        return
    curves = {n: (list(map(int, e)), list(e.values())) for n, e in expected.items()}
    budgets = next(iter(curves.values()))[0]
    if len(budgets) < 2:
        return
    marks = {float(n): str(n) for n in budgets if n == budgets[-1] or 1.3 * n < budgets[-1]}
    x = Scale("Trials", 0.85, budgets[-1] / 0.85, log=True, marks=marks)
    errors = (error for curve in expected.values() for error in curve.values())
    y = Scale.around(f"Expected held-out {verdict.task.error.name}", errors)
    yield _curves(verdict, x, y, curves, marked=True).chart(
        "tuning_budget",
        "Expected error against tuning budget",
        "The held-out error of the trial that is best on validation rows, averaged over folds and "
        "over every choice of so many trials. A trial that diverged, or is worse than ignoring "
        "the inputs, counts as ignoring them.",
    )


def _profiles(verdict: OverallVerdict) -> Chart:
    costs = {name: verdict.optimizers[name].fold_costs for name in verdict.speed_ranking}
    end = 1.3 * max([2, *(ratio for by_fold in costs.values() for ratio in by_fold if ratio)])
    curves = {}
    for name, by_fold in costs.items():
        ratios = sorted(filter(None, by_fold))
        at = [1, *ratios, end]
        shares = 100 * np.searchsorted(ratios, at, side="right") / len(by_fold)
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
    verdict: Contest, x: Scale, y: Scale, curves: Mapping[str, Curve], marked: bool
) -> Canvas:
    """In one panel, or with many optimizers in one each, where the first is drawn beside it."""
    looks: dict[str, dict[str, Any]] = {
        name: look.line | ({"marker": look.marker} if marked else {})
        for name, look in pens_of(verdict).items()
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


def _divergence(verdict: DataSetVerdict, protocol: CompareSpec) -> Chart:
    pens = pens_of(verdict)
    canvas = rows(Scale("Trials that diverged (%)", 0, 100), list(verdict.optimizers), {})
    [panel], folds = canvas.panels, protocol.folds * protocol.repeats
    for row, (name, standing) in enumerate(verdict.optimizers.items()):
        lost, trials = standing.diverged_trials, standing.tuning_runs or folds * standing.trials
        label, share = f"{lost:,} of {trials:,}", 100 * lost / trials
        if standing.diverged_retrains:
            label += f"; {standing.diverged_retrains} of {folds * protocol.seeds} retrains"
        panel.broken_barh([(0, share)], (row - 0.35, 0.7), facecolors=pens[name].colour)
        inside: dict[str, Any] = {"color": "white", "ha": "right"} if share > 50 else {}
        panel.text(share + (-1 if inside else 1), row, label, va="center", **inside)
    return canvas.chart(
        "divergence",
        "Divergence",
        "A trial that diverges uses up budget and ranks last. The share depends on the search "
        "space as well as on the rule.",
    )
