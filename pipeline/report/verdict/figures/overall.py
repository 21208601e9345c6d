"""The figures across several data sets. They are as wide as one column of a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import OverallVerdict
from pipeline.report.drawing import INK, MOST_OVERLAID, Canvas, Chart, Scale, pen
from pipeline.report.drawing.canvas import COLUMN_WIDTH
from pipeline.report.drawing.style import LINE, wrapped
from pipeline.report.verdict.figures.looks import left_out, pens_of
from pipeline.report.verdict.tables import confidence
from pipeline.text import capital

# Per cent. An axis that followed the intervals further would hide the differences that matter.
USUAL_GAIN, MOST_GAIN = 50, 100
_OTHERS: dict[str, Any] = {"color": "#c8c8c8", "linewidth": 0.7}


def gains_over_baseline(verdict: OverallVerdict, protocol: CompareSpec) -> Chart:
    gains = {
        n: 100 * np.array(gain) for n in verdict.ranked if (gain := verdict.optimizers[n].gain)
    }
    largest = max((abs(gain[0]) for gain in gains.values()), default=0)
    most = min(MOST_GAIN, max(USUAL_GAIN, 1.2 * largest))
    shown = np.clip(list(gains.values()), -most, most)
    label = f"Error lower than {verdict.baseline}'s (%)"
    x = Scale.around(label, [0, *shown.ravel()], log=False)
    canvas, pens = _narrow_rows(x, verdict.ranked, "better →"), pens_of(verdict.optimizers)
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
    return canvas.chart("gains", f"Gain over {verdict.baseline}", caption + left_out(verdict))


def mean_ranks(verdict: OverallVerdict) -> Chart:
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
    canvas, pens = _narrow_rows(x, names, "← better"), pens_of(verdict.optimizers)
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
        + left_out(verdict),
    )


def error_profile(verdict: OverallVerdict) -> Chart:
    ratios = {name: verdict.optimizers[name].table_errors for name in verdict.ranked}
    return _profile(verdict, ratios, "Error / lowest error", most=3).chart(
        "error_profile",
        "Performance profile of error",
        f"On what share of the {verdict.noun}s an optimizer's error is within a multiple of the "
        "lowest. Higher and further left is better." + left_out(verdict),
    )


def cost_profile(verdict: OverallVerdict) -> Chart:
    ratios = {name: verdict.optimizers[name].table_costs for name in verdict.ranked}
    return _profile(verdict, ratios, "Work / least work", most=100).chart(
        "performance_profile",
        "Performance profile of work",
        f"On what share of the {verdict.noun}s an optimizer reaches the target within a multiple "
        "of the least work. A curve that stays below 100 % has misses." + left_out(verdict),
    )


def _profile(
    verdict: OverallVerdict, ratios: Mapping[str, Sequence[float | None]], label: str, most: float
) -> Canvas:
    """Among many optimizers, the first few and the baseline get a colour, and the rest are grey."""
    highest = max([1.05, *(ratio for each in ratios.values() for ratio in each if ratio)])
    end = min(highest, most) ** 1.05
    pens = pens_of(verdict.optimizers)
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


def _narrow_rows(x: Scale, names: Sequence[str], direction: str) -> Canvas:
    y = Scale.of_names("", names, downward=True)
    step = 0.3 if len(names) <= MOST_OVERLAID else 1.15 * LINE
    tall = step * len(names) + LINE
    canvas = Canvas(replace(x, label=direction), y, tall=tall, grid="x", width=COLUMN_WIDTH)
    canvas.figure.supxlabel(wrapped(x.label, COLUMN_WIDTH))  # The names leave a panel little room.
    return canvas
