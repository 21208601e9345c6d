"""How far the predictions miss the test rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.report.drawing import GREY, INK, Canvas, Chart, Pen, Scale
from pipeline.report.drawing.strips import Strip, rows, strips
from pipeline.report.findings import split_means
from pipeline.report.groups import BASELINE_NAMES, METRIC_NAMES, Group, Splits
from pipeline.report.plots.series import Series, pens, which
from pipeline.report.stats import mean
from pipeline.report.wording import listing
from pipeline.training import BANDS

MOST_PREDICTORS, MOST_TARGETS = 3, 12
_BASELINE_LINES: dict[str, dict[str, Any]] = {
    "least_squares": {"color": INK, "linestyle": "--", "linewidth": 1},
    "mean": {"color": GREY, "linestyle": ":", "linewidth": 1.4},
}
_BAND_COLOURS = ("#0b2a5b", "#2166ac", "#6aa5cd", "#c2c2b4", "#fbe79a")  # ever lighter


def _rmse_label(group: Group) -> str:
    return f"Test RMSE of {listing(group.data['targets'], 3)}"


def _strip(label: str, values: list[float], pen: Pen) -> Strip:
    return Strip(label, values, pen, mean(values) if len(values) > 1 else None)


def errors(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    ranked = sorted(series, key=lambda one: one.setting.rank("test_rmse"))
    lines = [_strip(s.label_with_losses, s.setting.values("test_rmse"), s.pen) for s in ranked]
    values = [value for line in lines for value in line.values]
    if not values:
        return
    bars = {name: bar for name in _BASELINE_LINES if (bar := group.baseline(name)) is not None}
    x = Scale.around(_rmse_label(group), [*values, *bars.values()])
    canvas = strips(x, lines, "mean", {BASELINE_NAMES[n]: _BASELINE_LINES[n] for n in bars})
    for name, bar in bars.items():
        canvas.panels[0].axvline(bar, zorder=1, **_BASELINE_LINES[name])
    yield canvas.chart(
        "test_error",
        "Test error",
        "Each point is one seed; lower is better. The lines are the two baselines, on the same "
        f"test rows.{which(group)}",
    )


def across_splits(splits: Splits) -> Iterator[Chart]:
    groups, contenders = list(splits.groups.values()), splits.contenders
    looks = pens(groups[0], [across[0].optimizer for across in contenders.values()])
    lines = []
    for (name, across), look in zip(contenders.items(), looks, strict=True):
        lost = sum(setting.diverged for setting in across)
        label = name + f", {lost} diverged" * bool(lost)
        lines.append(_strip(label, split_means(across, "test_rmse"), look))
    if not any(line.values for line in lines):
        return
    lines.sort(key=lambda line: (-len(line.values), line.centre or 0))
    for name in _BASELINE_LINES:
        bars = [bar for group in groups if (bar := group.baseline(name)) is not None]
        lines.append(_strip(BASELINE_NAMES[name], bars, Pen(GREY, (), "X")))
    x = Scale.around(_rmse_label(groups[0]), (value for line in lines for value in line.values))
    yield strips(x, lines, "mean across splits", {}).chart(
        "test_error_by_split",
        "Test error on each split",
        "Each point is one split, as the mean over its seeds; lower is better."
        + f" Each split chose its own best settings, by {METRIC_NAMES[groups[0].criterion]}."
        * any(group.tuned for group in groups),
    )


def predictions(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    trained = [one for one in series if one.setting.finished]
    shown = trained[:MOST_PREDICTORS] if len(trained) > 2 * MOST_PREDICTORS else trained
    pairs = [one.setting.best_run(group.criterion).predictions() for one in shown]
    targets, criterion = group.data["targets"], METRIC_NAMES[group.criterion]
    caption = f"Each point is a test row; on the line, the prediction is exact.{which(group)}"
    caption += f" These are the first {len(shown)} by {criterion}." * (shown != trained)
    if any(len(one.setting.runs) > 1 for one in shown):
        caption += f" Each panel shows the seed with the lowest {criterion}."
    if len(targets) > MOST_TARGETS:
        caption += f" Only the first {MOST_TARGETS} of {len(targets)} targets are drawn."
    for column, target in enumerate(targets[:MOST_TARGETS] if shown else []):
        every = np.array([side[:, column] for pair in pairs for side in pair])
        x = Scale.around(f"Measured {target}", (every.min(), every.max()), log=False)
        canvas = Canvas(x, replace(x, label=f"Predicted {target}"), [one.label for one in shown])
        for panel, one, (measured, predicted) in zip(canvas.panels, shown, pairs, strict=True):
            panel.plot([x.low, x.high], [x.low, x.high], color=GREY, linewidth=0.8)
            size, alpha = (4.5, 0.8) if len(measured) < 200 else (2.5, 0.4)
            look = {**one.pen.points, "markersize": size, "alpha": alpha, "markeredgewidth": 0}
            panel.plot(measured[:, column], predicted[:, column], **look)
        name = "predictions" + f"_{column + 1}" * (len(targets) > 1)
        yield canvas.chart(name, f"Predicted against measured {target}", caption)


def bands(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    metrics = [f"test_{band}" for band in BANDS]
    shown = [one for one in series if one.setting.values(metrics[0])]
    if not shown:
        return
    counts = np.array([[one.setting.mean(metric) for metric in metrics] for one in shown])
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    edges = list(BANDS.values())[:-1]
    names = [f"≤{edges[0]}", *(f"{a}–{b}" for a, b in pairwise(edges)), f">{edges[-1]}"]
    legend = {
        f"{name} %": {"color": colour, "marker": "s", "markersize": 8, "linestyle": ""}
        for name, colour in zip(names, _BAND_COLOURS, strict=True)
    }
    x = Scale("Share of test values in each band of relative error (%)", 0, 100)
    canvas = rows(x, [one.label_with_losses for one in shown], legend)
    for y, share in enumerate(shares):
        spans = list(zip(share.cumsum() - share, share, strict=True))
        canvas.panels[0].broken_barh(
            spans, (y - 0.35, 0.7), facecolors=_BAND_COLOURS, edgecolor="white", linewidth=0.6
        )
    yield canvas.chart(
        "error_bands",
        "Relative errors",
        "How many test values are predicted to within 10 %, 20 % and so on"
        + ", averaged over seeds" * any(len(one.setting.finished) > 1 for one in shown)
        + f".{which(group)}",
    )
