"""A verdict's figures. This imports Matplotlib."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import mode
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pipeline.analysis.settings import in_order
from pipeline.compare.entrants import REFERENCE
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import (
    Contest,
    DataSetVerdict,
    OverallVerdict,
    Sensitivity,
)
from pipeline.grouping import grouped
from pipeline.report.drawing import (
    GREY,
    INK,
    MOST_OVERLAID,
    Canvas,
    Chart,
    Panels,
    Pen,
    Scale,
    house_style,
    pen,
)
from pipeline.report.drawing.canvas import COLUMN_WIDTH, WIDTH, Strip, rows, strips
from pipeline.report.drawing.style import LINE, wrapped
from pipeline.report.verdict.tables import as_typed, confidence
from pipeline.text import capital, listing

MOST_NUMBERED = 8  # A larger matrix has no room for numbers in its cells.
# Per cent. An axis that followed the intervals further would hide the differences that matter.
USUAL_GAIN, MOST_GAIN = 50, 100
MOST_ABREAST = 3
_BAR: dict[str, Any] = {"color": INK, "linewidth": 1.2}
_DASHED: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}
_DOTTED: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1}
_OTHERS: dict[str, Any] = {"color": "#c8c8c8", "linewidth": 0.7}


def data_set_charts(verdict: DataSetVerdict, protocol: CompareSpec, is_brief: bool) -> list[Chart]:
    with house_style():
        if is_brief:
            return [_errors(verdict, protocol)]
        return [
            _errors(verdict, protocol),
            *_budgets(verdict, verdict, f"Held-out {verdict.task.error.name}", protocol),
            *_improvement(verdict),
            *_tuned_curves(verdict),
            *_sensitivity(verdict),
            *_divergence(verdict, protocol),
        ]


def overall_charts(
    verdict: OverallVerdict, protocol: CompareSpec, any_part: DataSetVerdict
) -> list[Chart]:
    """Most are as wide as one column of a paper."""
    with house_style():
        return [
            _gains(verdict, protocol),
            _ranks(verdict),
            *_budgets(verdict, any_part, "Error / that of a constant", protocol),
            _error_profile(verdict),
            _cost_profile(verdict),
            *_improvement(verdict),
        ]


def _batches(names: Iterable[str]) -> list[list[str]]:
    """Sets of about one size, each of which is few enough to share a panel."""
    ordered = sorted(names)
    size = math.ceil(len(ordered) / math.ceil(len(ordered) / MOST_OVERLAID))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def _pens(names: Iterable[str]) -> dict[str, Pen]:
    """An optimizer keeps its pen in all figures. Colours differ within a batch."""
    return {
        name: pen(at, at + number)
        for number, batch in enumerate(_batches(names))
        for at, name in enumerate(batch)
    }


def _with_points(look: Pen) -> dict[str, Any]:
    return look.line | {"marker": look.marker, "markersize": 3.5, "linewidth": 1.1}


def _left_out(verdict: Contest) -> str:
    apart = [name for name in verdict.optimizers if name not in verdict.ranked]
    return f" Not ranked, and so left out: {listing(apart)}." if apart else ""


def _errors(verdict: DataSetVerdict, protocol: CompareSpec) -> Chart:
    standings = {name: verdict.optimizers[name] for name in verdict.ranked}
    pens, task = _pens(verdict.optimizers), verdict.task
    lines = [Strip(name, s.fold_errors, pens[name], s.error) for name, s in standings.items()]
    bar = verdict.baselines[task.tuned_linear_baseline]
    untuned, ends = verdict.untuned_adam.error, [s.interval for s in standings.values()]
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
        "overlap even where the paired test finds a difference." + _left_out(verdict),
    )


def _improvement(verdict: Contest) -> Iterator[Chart]:
    if len(names := verdict.ranked) < 2:
        return
    size, few = len(names), len(names) <= MOST_NUMBERED
    chance, significant = np.full((size, size), np.nan), np.zeros((size, size), bool)
    for pair in (pair for pair in verdict.pairs if {pair.lower, pair.higher} <= {*names}):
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
    yield canvas.chart(
        "improvement",
        "Probability of improvement",
        "How often a run of the row's optimizer has a lower held-out error than one of the "
        "column's, on the same fold. 0.5 is a coin toss. A star marks a significant difference."
        + _left_out(verdict),
    )


def _tuned_curves(verdict: DataSetVerdict) -> Iterator[Chart]:
    drawn = {n: each for n in verdict.ranked if (each := verdict.optimizers[n]).curves}
    if not drawn:
        return
    weights = {
        name: "averaged weights" if each.recipe.train["ema"] else "current weights"
        for name, each in drawn.items()
    }
    usual, pens = mode(weights.values()), _pens(verdict.optimizers)
    title = capital(usual) + ", unless noted" * (len(set(weights.values())) > 1)
    # A gradient counts as one whatever its batch, so counts compare at one batch size only.
    is_one_size = len({each.batch_rows for each in drawn.values()}) == 1
    cost, unit = (
        ("costs", "Gradient evaluations") if is_one_size else ("passes", "Passes over the rows")
    )
    x = Scale.around(unit, (c for e in drawn.values() for c in e.curves[cost]), log=True, pad=0.02)
    axes = {}
    for part in ("training", "validation"):
        bands = (e.curves[f"{part}_{end}"] for e in drawn.values() for end in ("low", "high"))
        label = f"{capital(part)} {verdict.task.curve_name} per row"
        axes[part] = x, Scale.around(label, np.hstack(list(bands)), log=True)
    legend = {}
    for name, each in drawn.items():
        facts = [f"{key}={as_typed(each.settings.get(key))}" for key in each.changed]
        facts += [weights[name]] * (weights[name] != usual)
        legend[f"{name} ({', '.join(facts)})" if facts else name] = pens[name].line
    batches = [shown for all_ in _batches(pens) if (shown := [n for n in all_ if n in drawn])]
    canvas = Panels([list(axes.values())] * len(batches), tall=1.8, legend=legend)
    for panel, (batch, part) in zip(canvas.panels, product(batches, axes), strict=True):
        panel.set_title(title)
        for name in batch:
            curves, colour = drawn[name].curves, pens[name].colour
            band = curves[f"{part}_low"], curves[f"{part}_high"]
            panel.fill_between(curves[cost], *band, color=colour, alpha=0.15, linewidth=0)
            panel.plot(curves[cost], curves[part], **pens[name].line)
    yield canvas.chart(
        "tuned_curves",
        "Training and validation curves",
        "With the chosen settings: the median and the middle half of the runs over folds and "
        "seeds, until half of them have stopped. Each curve is of the weights that would be saved: "
        "their moving average where train.ema is set, and else the current ones."
        + _left_out(verdict),
    )


class _SettingPanel:
    """Error against one setting. The optimizers that have it lie over each other."""

    def __init__(
        self, verdict: DataSetVerdict, key: str, profiles: Mapping[str, Sensitivity]
    ) -> None:
        self._profiles, self._pens = profiles, _pens(verdict.optimizers)
        self._chosen = {name: verdict.optimizers[name].settings.get(key) for name in profiles}
        values = [value for profile in profiles.values() for value in profile.values]
        values += [value for value in self._chosen.values() if value is not None]
        self._spacing = next(iter(profiles.values())).spacing
        x, self._place = _setting_axis(key, self._spacing, values)
        worst = 1.5 * verdict.baselines[verdict.task.trivial_baseline]
        self._top = max(worst, *(1.1 * min(profile.errors) for profile in profiles.values()))
        errors = [min(error, self._top) for each in profiles.values() for error in each.errors]
        # An axis of less than a tenth would make the noise of single runs look like an effect.
        y = Scale.around(capital(verdict.task.error.name), [*errors, 1.1 * min(errors)], pad=0.1)
        self.axes = x, y

    def draw(self, panel: Axes) -> None:
        for name, profile in self._profiles.items():
            look = _with_points(self._pens[name])
            if self._spacing == "choices":
                look["linestyle"] = ""
            places = list(map(self._place, profile.values))
            panel.plot(places, np.minimum(profile.errors, self._top), **look)
            if (chosen := self._chosen[name]) is not None:
                panel.axvline(self._place(chosen), ymax=0.07, color=look["color"])


def _sensitivity(verdict: DataSetVerdict) -> Iterator[Chart]:
    standings = verdict.optimizers
    points = (
        "Each point is the held-out error of one run of the tuning, on one fold, so small "
        "differences are noise. Ticks at the bottom mark the chosen values. Runs that diverged, or "
        "came near that, are drawn at the top."
    )
    rates = {
        name: {"lr": Sensitivity(values=scan["lr"], errors=scan["errors"], spacing="log")}
        for name, each in standings.items()
        if (scan := each.rates)
    }
    if rates:
        caption = f"From the scan, whose runs are short and so favour high rates. {points}"
        canvas = _setting_panels(verdict, rates)
        yield canvas.chart("learning_rates", "Error against learning rate", caption)
    if others := {name: each.sensitivity for name, each in standings.items() if each.sensitivity}:
        caption = f"Each panel varies one setting, at the chosen rate. {points}"
        canvas = _setting_panels(verdict, others)
        yield canvas.chart("sensitivity", "Error against the other tuned settings", caption)


def _setting_panels(
    verdict: DataSetVerdict, profiles: Mapping[str, Mapping[str, Sensitivity]]
) -> Canvas:
    """A panel for each setting. `profiles` are by entrant, and then by setting."""
    pens = _pens(verdict.optimizers)
    batch_of = {name: at for at, batch in enumerate(_batches(pens)) for name in batch}
    by_panel: dict[tuple[str, str, int], dict[str, Sensitivity]] = {}
    for name, by_setting in profiles.items():
        for key, profile in by_setting.items():
            by_panel.setdefault((key, profile.spacing, batch_of[name]), {})[name] = profile
    plans = [_SettingPanel(verdict, panel[0], by_panel[panel]) for panel in sorted(by_panel)]
    canvas = _grid([plan.axes for plan in plans], {n: _with_points(pens[n]) for n in profiles})
    for plan, panel in zip(plans, canvas.panels, strict=True):
        plan.draw(panel)
    return canvas


def _setting_axis(
    key: str, spacing: str, values: Sequence[Any]
) -> tuple[Scale, Callable[[Any], float]]:
    """An axis that is spaced as the search was, and what gives a value's place on it."""
    label = "Learning rate" if key == "lr" else key
    if spacing == "choices":
        names = in_order(map(as_typed, values))
        return Scale.of_names(label, names), lambda value: names.index(as_typed(value))
    if spacing == "near_one" and max(values) < 1:

        def nines(value: float) -> float:
            return -math.log10(1 - value)

        x = Scale.around(label, map(nines, values), log=False)
        round_ones = (0, 0.5, 0.9, 0.99, 0.999, 0.9999, 0.99999)
        ticks = [value for value in round_ones if x.low <= nines(value) <= x.high]
        ticks = (
            ticks[1::2] if len(ticks) > 3 else ticks if ticks[1:] else [min(values), max(values)]
        )
        return replace(x, marks={nines(value): f"{value:g}" for value in ticks}), nines
    return Scale.around(label, values, log=spacing == "log" and min(values) > 0), float


def _grid(axes: Sequence[tuple[Scale, Scale]], legend: Mapping[str, dict[str, Any]]) -> Canvas:
    """A panel for each pair of axes. One alone is as wide as a column of a paper."""
    columns = math.ceil(len(axes) / math.ceil(len(axes) / MOST_ABREAST))
    padded = [*axes, *[axes[-1]] * (-len(axes) % columns)]
    grid = [padded[start : start + columns] for start in range(0, len(padded), columns)]
    canvas = Panels(grid, tall=1.5, legend=legend, width=WIDTH if columns > 1 else COLUMN_WIDTH)
    while len(canvas.panels) > len(axes):
        canvas.panels.pop().remove()
    return canvas


def _budgets(
    verdict: Contest, any_part: DataSetVerdict, label: str, protocol: CompareSpec
) -> Iterator[Chart]:
    """Only if compare.trials was swept."""
    standings, untuned = verdict.optimizers, verdict.untuned_adam.error
    suited = (name for name, each in standings.items() if each.set_apart != "unsuited")
    by_budget = sorted(suited, key=lambda name: standings[name].trials)
    budgets = list(dict.fromkeys(standings[name].trials for name in by_budget))
    if len(budgets) < 2:
        return
    families = grouped(by_budget, lambda name: any_part.optimizers[name].family)
    bars = {
        name: [each.error * end / each.error_vs_untuned.mean for end in each.error_vs_untuned[1:]]
        for name, each in standings.items()
    }
    errors = [untuned, *(standings[name].error for name in by_budget)]
    ends = np.clip([bars[name] for name in by_budget], min(errors) / 2, 2 * max(errors))
    x = Scale.of_names("Trials (0: untuned)", list(map(str, budgets)))
    y, pens = Scale.around(label, [*errors, *ends.ravel()]), _pens(families)
    legend = {family: _with_points(pens[family]) for family in families} | {REFERENCE: _DOTTED}
    batches = _batches(families)
    canvas = _grid([(x, y)] * len(batches), legend)
    for panel, batch in zip(canvas.panels, batches, strict=True):
        panel.axhline(untuned, **_DOTTED)
        for number, family in enumerate(batch):
            names, shift = families[family], 0.06 * (number - (len(batch) - 1) / 2)
            at = [budgets.index(standings[name].trials) + shift for name in names]
            lows, highs = np.transpose([bars[name] for name in names])
            panel.vlines(at, lows, highs, color=pens[family].colour, linewidth=0.7)
            panel.plot(at, [standings[name].error for name in names], **legend[family])
    yield canvas.chart(
        "tuning_budget",
        "Error against the tuning budget",
        f"Lower is better. Each bar is the {confidence(protocol)} of the paired difference from "
        f"{REFERENCE}, so one that misses the dotted line shows a difference. Any tuning starts "
        "with a scan of rates, which the trials do not count.",
    )


def _divergence(verdict: DataSetVerdict, protocol: CompareSpec) -> Iterator[Chart]:
    """A scan is meant to reach rates that diverge, so those alone call for no figure."""
    standings, pens = verdict.optimizers.values(), _pens(verdict.optimizers)
    if not any(s.diverged_trials > s.diverged_in_scan or s.diverged_retrains for s in standings):
        return
    canvas = rows(Scale("Trials that diverged (%)", 0, 100), list(verdict.optimizers), {})
    [panel], folds = canvas.panels, protocol.folds * protocol.repeats
    for row, (name, standing) in enumerate(verdict.optimizers.items()):
        lost, trials = standing.diverged_trials, standing.tuning_runs
        label, share = (
            f"{lost:,} of {trials:,}" if trials else "untuned",
            100 * lost / max(trials, 1),
        )
        if standing.diverged_retrains:
            label += f"; {standing.diverged_retrains} of {folds * protocol.seeds} retrains"
        panel.broken_barh([(0, share)], (row - 0.35, 0.7), facecolors=pens[name].colour)
        inside: dict[str, Any] = {"color": "white", "ha": "right"} if share > 50 else {}
        panel.text(share + (-1 if inside else 1), row, label, va="center", **inside)
    yield canvas.chart(
        "divergence",
        "Divergence",
        "A trial that diverges uses up budget and ranks last. The share depends on the search "
        "space as well as on the rule.",
    )


def _narrow_rows(x: Scale, names: Sequence[str], direction: str) -> Canvas:
    y = Scale.of_names("", names, downward=True)
    step = 0.3 if len(names) <= MOST_OVERLAID else 1.15 * LINE
    tall = step * len(names) + LINE
    canvas = Canvas(replace(x, label=direction), y, tall=tall, grid="x", width=COLUMN_WIDTH)
    canvas.figure.supxlabel(wrapped(x.label, COLUMN_WIDTH))  # The names leave a panel little room.
    return canvas


def _gains(verdict: OverallVerdict, protocol: CompareSpec) -> Chart:
    gains = {
        n: 100 * np.array(gain) for n in verdict.ranked if (gain := verdict.optimizers[n].gain)
    }
    largest = max((abs(gain[0]) for gain in gains.values()), default=0)
    most = min(MOST_GAIN, max(USUAL_GAIN, 1.2 * largest))
    shown = np.clip(list(gains.values()), -most, most)
    label = f"Error lower than {verdict.baseline}'s (%)"
    x = Scale.around(label, [0, *shown.ravel()], log=False)
    canvas, pens = _narrow_rows(x, verdict.ranked, "better →"), _pens(verdict.optimizers)
    [panel] = canvas.panels
    panel.axvline(0, color=INK, linewidth=0.8)
    for name, (mean, low, high) in gains.items():
        row, look = verdict.ranked.index(name), pens[name].points
        if name != verdict.baseline:
            panel.hlines(row, max(low, x.low), high, color=pens[name].colour, linewidth=1.2)
        if mean < -most:
            look["marker"] = "<"
        panel.plot(max(mean, -most), row, **look)
    caption = (
        f"By how much each error is lower than that of {verdict.baseline}, as a geometric mean "
        f"over the {verdict.noun}s, with its {confidence(protocol)}."
    )
    if (np.abs(shown) == most).any():
        caption += " A bar that reaches the edge goes on beyond it."
    return canvas.chart("gains", f"Gain over {verdict.baseline}", caption + _left_out(verdict))


def _ranks(verdict: OverallVerdict) -> Chart:
    ranks = {name: each.mean_rank for name, each in verdict.optimizers.items() if each.mean_rank}
    names, groups = verdict.ranked, verdict.tied_groups
    # The bars stand to the right of the last rank, each in the first lane that is free.
    ends: list[int] = []
    lanes = []
    for group in groups:
        first, last = names.index(group[0]), names.index(group[-1])
        lane = next((at for at, end in enumerate(ends) if end < first), len(ends))
        ends[lane : lane + 1] = [last]
        lanes.append((lane, first, last))
    most = max(2, len(ranks))
    span = most - 1
    gap = span * min(0.06, 0.5 / max(len(ends), 1))
    ticks = sorted({1, *range(0, most + 1, 1 if most <= 6 else 5 if most <= 20 else 10)} - {0})
    marks = {float(rank): str(rank) for rank in ticks}
    x = Scale("Mean rank", 1 - 0.05 * span, most + gap * (len(ends) + 1.5), marks=marks)
    canvas, pens = _narrow_rows(x, names, "← better"), _pens(verdict.optimizers)
    [panel] = canvas.panels
    for name in ranks.keys() & names:
        panel.hlines(names.index(name), x.low, ranks[name], **_OTHERS)
        panel.plot(ranks[name], names.index(name), **pens[name].points)
    for lane, first, last in lanes:
        panel.vlines(most + gap * (lane + 1), first - 0.3, last + 0.3, color=INK, linewidth=1.8)
    return canvas.chart(
        "ranks",
        "Mean ranks, and the tied groups",
        f"On each {verdict.noun} the lowest error has rank 1. The rows are in the order of the "
        "gains, and a bar joins those among which the test finds no difference."
        + _left_out(verdict),
    )


def _error_profile(verdict: OverallVerdict) -> Chart:
    ratios = {name: verdict.optimizers[name].table_errors for name in verdict.ranked}
    return _profile(verdict, ratios, "Error / lowest error", most=3).chart(
        "error_profile",
        "Performance profile of error",
        f"On what share of the {verdict.noun}s an optimizer's error is within a multiple of the "
        "lowest. Higher and further left is better." + _left_out(verdict),
    )


def _cost_profile(verdict: OverallVerdict) -> Chart:
    ratios = {name: verdict.optimizers[name].table_costs for name in verdict.ranked}
    return _profile(verdict, ratios, "Work / least work", most=100).chart(
        "performance_profile",
        "Performance profile of work",
        f"On what share of the {verdict.noun}s an optimizer reaches the target within a multiple "
        "of the least work. A curve that stays below 100 % has misses." + _left_out(verdict),
    )


def _profile(
    verdict: OverallVerdict, ratios: Mapping[str, Sequence[float | None]], label: str, most: float
) -> Canvas:
    """Among many optimizers, the first few and the baseline get a colour, and the rest are grey."""
    highest = max([1.05, *(ratio for each in ratios.values() for ratio in each if ratio)])
    end = min(highest, most) ** 1.05
    pens = _pens(verdict.optimizers)
    looks = {name: pens[name].line for name in ratios}
    if len(ratios) > MOST_OVERLAID:
        named = sorted(ratios, key=lambda name: name != verdict.baseline)[:MOST_OVERLAID]
        looks = {name: pen(named.index(name)).line for name in ratios if name in named}
    legend = looks | ({"the others": _OTHERS} if len(looks) < len(ratios) else {})
    x, y = Scale(label, 1, end, log=True), Scale(f"{capital(verdict.noun)}s (%)", -3, 103)
    canvas = Canvas(x, y, tall=1.7, legend=legend, width=COLUMN_WIDTH)
    for name in sorted(ratios, key=looks.__contains__):
        reached = sorted(filter(None, ratios[name]))
        at = sorted([1, *reached, end])
        shares = 100 * np.searchsorted(reached, at, side="right") / len(ratios[name])
        canvas.panels[0].plot(at, shares, drawstyle="steps-post", **looks.get(name, _OTHERS))
    return canvas
