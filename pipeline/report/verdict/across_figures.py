"""The figures across tables, each as wide as one column of a paper. This imports Matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import OverallVerdict
from pipeline.report.drawing import INK, MOST_OVERLAID, Canvas, Chart, Scale, house_style, pen
from pipeline.report.drawing.canvas import COLUMN_WIDTH
from pipeline.report.drawing.style import LINE
from pipeline.report.verdict.figures import improvement, pens_of
from pipeline.report.verdict.tables import confidence

MOST_GAIN = 50  # per cent. An axis that went further would hide the differences that matter.
_OTHERS: dict[str, Any] = {"color": "#c8c8c8", "linewidth": 0.7}


def charts(verdict: OverallVerdict, protocol: CompareSpec) -> list[Chart]:
    with house_style():
        return [
            _gains(verdict, protocol),
            _ranks(verdict),
            _error_profile(verdict),
            _cost_profile(verdict),
            improvement(verdict),
        ]


def _rows(x: Scale, names: Sequence[str]) -> Canvas:
    y = Scale.of_names("", names, downward=True)
    step = 0.3 if len(names) <= MOST_OVERLAID else 1.15 * LINE
    return Canvas(x, y, tall=step * len(names), grid="x", width=COLUMN_WIDTH)


def _gains(verdict: OverallVerdict, protocol: CompareSpec) -> Chart:
    gains = {name: 100 * np.array(each.gain) for name, each in verdict.optimizers.items()}
    shown = np.clip(list(gains.values()), -MOST_GAIN, MOST_GAIN)
    x = Scale.around("Gain in error (%)", [0, *shown.ravel()], log=False)
    canvas, pens = _rows(x, list(gains)), pens_of(verdict)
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
    canvas, pens = _rows(x, names), pens_of(verdict)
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
    looks = {name: look.line for name, look in pens_of(verdict).items()}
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
