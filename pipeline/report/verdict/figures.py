"""A verdict's figures. This imports Matplotlib."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.compare.entrants import REFERENCE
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
from pipeline.report.drawing.canvas import COLUMN_WIDTH, Strip, rows, strips
from pipeline.report.drawing.style import LINE
from pipeline.report.verdict.tables import confidence
from pipeline.text import capital, listing

MOST_NUMBERED = 8  # A larger matrix has no room for numbers in its cells.
MOST_GAIN = 50  # per cent. An axis that went further would hide the differences that matter.
_BAR: dict[str, Any] = {"color": INK, "linewidth": 1.2}
_DASHED: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
_DOTTED: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1}
_OTHERS: dict[str, Any] = {"color": "#c8c8c8", "linewidth": 0.7}


def data_set_charts(verdict: DataSetVerdict, protocol: CompareSpec, is_brief: bool) -> list[Chart]:
    with house_style():
        if is_brief:
            return [_errors(verdict, protocol)]
        shown = [_errors(verdict, protocol), _improvement(verdict), *_tuned_curves(verdict)]
        shown += _rates(verdict)
        if any(s.diverged_trials or s.diverged_retrains for s in verdict.optimizers.values()):
            shown.append(_divergence(verdict, protocol))
        return shown


def overall_charts(verdict: OverallVerdict, protocol: CompareSpec) -> list[Chart]:
    """Most are as wide as one column of a paper."""
    with house_style():
        return [
            _gains(verdict, protocol),
            _ranks(verdict),
            _error_profile(verdict),
            _cost_profile(verdict),
            _improvement(verdict),
        ]


def _pens(verdict: Contest) -> dict[str, Pen]:
    """An optimizer keeps its pen in all figures. With many, each has its own row or panel."""
    names = sorted(verdict.optimizers)
    return {name: pen(at if len(names) <= MOST_OVERLAID else 0) for at, name in enumerate(names)}


def _errors(verdict: DataSetVerdict, protocol: CompareSpec) -> Chart:
    standings, pens, task = verdict.optimizers, _pens(verdict), verdict.task
    lines = [Strip(name, s.fold_errors, pens[name], s.error) for name, s in standings.items()]
    bar, ends = (
        verdict.baselines[task.tuned_linear_baseline],
        [s.interval for s in standings.values()],
    )
    untuned = verdict.untuned_adam.error
    values = [bar, untuned, *(value for line in lines for value in line.values)]
    # The folds alone decide on a logarithmic axis, where an interval down to 0 has no left end.
    label = f"Held-out {task.error.name} of {listing(verdict.targets, 3)}"
    x = Scale.around(label, [*values, *np.ravel(ends)], Scale.around("", values).log)
    legend = {
        confidence(protocol): _BAR,
        task.baseline_names[task.tuned_linear_baseline]: _DASHED,
        REFERENCE: _DOTTED,
    }
    canvas = strips(x, lines, "mean", legend)
    canvas.panels[0].hlines(range(len(ends)), *np.maximum(ends, x.low).T, zorder=3, **_BAR)
    canvas.panels[0].axvline(bar, zorder=1, **_DASHED)
    canvas.panels[0].axvline(untuned, zorder=1, **_DOTTED)
    return canvas.chart(
        "cv_error",
        "Cross-validated error",
        "Each point is one fold; lower is better. Some folds are harder for all, so intervals can "
        "overlap even where the paired test finds a difference.",
    )


def _improvement(verdict: Contest) -> Chart:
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
    x, pens = Scale.around("Gradient evaluations", costs, log=True, pad=0.02), _pens(verdict)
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
        "With the chosen settings, for the weights that would be saved: the median over folds and "
        "seeds, until half of the runs have stopped. Each run is scored where its validation loss "
        "was lowest.",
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
    canvas, pens = Canvas(x, y, titles, tall=1.4 if len(scans) < 10 else 0.8), _pens(verdict)
    for panel, (name, scan) in zip(canvas.panels, scans.items(), strict=True):
        low, high = scan["good"]
        panel.axvspan(low / 1.2, high * 1.2, color=pens[name].colour, alpha=0.15, linewidth=0)
        panel.plot(scan["lr"], errors[name], color=pens[name].colour, marker="o", markersize=2.5)
    yield canvas.chart(
        "learning_rates",
        "Error against learning rate",
        "From the scan, whose runs are short and so favour high rates. The band holds the rates "
        "within 10 % of the lowest error, and each title says how wide it is. Runs that diverged, "
        "or came near that, are drawn at the top.",
    )


def _divergence(verdict: DataSetVerdict, protocol: CompareSpec) -> Chart:
    pens = _pens(verdict)
    canvas = rows(Scale("Trials that diverged (%)", 0, 100), list(verdict.optimizers), {})
    [panel], folds = canvas.panels, protocol.folds * protocol.repeats
    for row, (name, standing) in enumerate(verdict.optimizers.items()):
        lost, trials = standing.diverged_trials, standing.tuning_runs
        label, share = f"{lost:,} of {trials:,}", 100 * lost / max(trials, 1)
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


def _narrow_rows(x: Scale, names: Sequence[str]) -> Canvas:
    y = Scale.of_names("", names, downward=True)
    step = 0.3 if len(names) <= MOST_OVERLAID else 1.15 * LINE
    return Canvas(x, y, tall=step * len(names), grid="x", width=COLUMN_WIDTH)


def _gains(verdict: OverallVerdict, protocol: CompareSpec) -> Chart:
    gains = {name: 100 * np.array(each.gain) for name, each in verdict.optimizers.items()}
    shown = np.clip(list(gains.values()), -MOST_GAIN, MOST_GAIN)
    x = Scale.around(f"Error lower than {verdict.baseline}'s (%)", [0, *shown.ravel()], log=False)
    canvas, pens = _narrow_rows(x, list(gains)), _pens(verdict)
    [panel] = canvas.panels
    panel.axvline(0, color=INK, linewidth=0.8)
    for row, (name, (mean, low, high)) in enumerate(zip(gains, shown, strict=True)):
        look = pens[name].points
        if mean != gains[name][0]:
            look["marker"] = "<" if mean < 0 else ">"
        panel.hlines(row, low, high, color=pens[name].colour, linewidth=1.2)
        panel.plot(mean, row, **look)
    caption = (
        f"By how much each error is lower than that of {verdict.baseline}, as a geometric mean "
        f"over the tables, with its {confidence(protocol)}. Further right is better."
    )
    if (np.abs(shown) == MOST_GAIN).any():
        caption += f" The axis ends at {MOST_GAIN} %."
    return canvas.chart("gains", f"Gain over {verdict.baseline}", caption)


def _ranks(verdict: OverallVerdict) -> Chart:
    ranks = {name: each.mean_rank for name, each in verdict.optimizers.items()}
    names, groups = sorted(ranks, key=ranks.__getitem__), verdict.tied_groups
    # The bars stand to the right of the last rank, each in the first lane that is free.
    ends: list[int] = []
    lanes = []
    for group in groups:
        first, last = names.index(group[0]), names.index(group[-1])
        lane = next((at for at, end in enumerate(ends) if end < first), len(ends))
        ends[lane : lane + 1] = [last]
        lanes.append((lane, first, last))
    span, most = len(names) - 1, len(names)
    gap = span * min(0.06, 0.5 / max(len(ends), 1))
    ticks = sorted({1, *range(0, most + 1, 1 if most <= 6 else 5 if most <= 20 else 10)} - {0})
    marks = {float(rank): str(rank) for rank in ticks}
    x = Scale("Mean rank", 1 - 0.05 * span, most + gap * (len(ends) + 1.5), marks=marks)
    canvas, pens = _narrow_rows(x, names), _pens(verdict)
    [panel] = canvas.panels
    for row, name in enumerate(names):
        panel.hlines(row, x.low, ranks[name], **_OTHERS)
        panel.plot(ranks[name], row, **pens[name].points)
    for lane, first, last in lanes:
        panel.vlines(most + gap * (lane + 1), first - 0.3, last + 0.3, color=INK, linewidth=1.8)
    return canvas.chart(
        "ranks",
        "Mean ranks, and the tied groups",
        "On each table the lowest error has rank 1. A bar joins optimizers among which the test "
        "across tables finds no difference.",
    )


def _error_profile(verdict: OverallVerdict) -> Chart:
    ratios = {name: each.table_errors for name, each in verdict.optimizers.items()}
    return _profile(verdict, ratios, "Error / lowest error", most=3).chart(
        "error_profile",
        "Performance profile of error",
        "On what share of the tables an optimizer's error is within a multiple of the lowest. "
        "Higher and further left is better.",
    )


def _cost_profile(verdict: OverallVerdict) -> Chart:
    ratios = {name: verdict.optimizers[name].table_costs for name in verdict.speed_ranking}
    return _profile(verdict, ratios, "Work / least work", most=100).chart(
        "performance_profile",
        "Performance profile of work",
        "On what share of the tables an optimizer reaches the target within a multiple of the "
        "least work. A curve that stays below 100 % has misses.",
    )


def _profile(
    verdict: OverallVerdict, ratios: Mapping[str, Sequence[float | None]], label: str, most: float
) -> Canvas:
    """Among many optimizers, the first few and the baseline get a colour, and the rest are grey."""
    highest = max([1.05, *(ratio for each in ratios.values() for ratio in each if ratio)])
    end = min(highest, most) ** 1.05
    looks = {name: look.line for name, look in _pens(verdict).items()}
    if len(ratios) > MOST_OVERLAID:
        named = list(dict.fromkeys([verdict.baseline, *ratios]))[:MOST_OVERLAID]
        looks = {name: pen(at).line for at, name in enumerate(named)}
    legend = looks | ({"the others": _OTHERS} if len(looks) < len(ratios) else {})
    x, y = Scale(label, 1, end, log=True), Scale("Tables (%)", -3, 103)
    canvas = Canvas(x, y, tall=1.7, legend=legend, width=COLUMN_WIDTH)
    for name in sorted(ratios, key=looks.__contains__):
        reached = sorted(filter(None, ratios[name]))
        at = sorted([1, *reached, end])
        shares = 100 * np.searchsorted(reached, at, side="right") / len(ratios[name])
        canvas.panels[0].plot(at, shares, drawstyle="steps-post", **looks.get(name, _OTHERS))
    return canvas
