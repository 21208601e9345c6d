"""Figures of predicted quantities."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.analysis import Group
from pipeline.report.drawing import GREY, Canvas, Chart, Scale
from pipeline.report.drawing.canvas import rows
from pipeline.report.sweep.figures.series import Predicted, Series, choice_note
from pipeline.tasks.regression import BANDS

MOST_TARGETS = 12
_BAND_COLOURS = ("#0b2a5b", "#2166ac", "#6aa5cd", "#c2c2b4", "#fbe79a")  # ever lighter


def predictions(data: dict[str, Any], shown: Sequence[Predicted], note: str) -> Iterator[Chart]:
    targets = data["targets"]
    caption = f"Each point is a test row; on the line, the prediction is exact.{note}"
    if len(targets) > MOST_TARGETS:
        caption += f" Only the first {MOST_TARGETS} of {len(targets)} targets are drawn."
    for column, target in enumerate(targets[:MOST_TARGETS]):
        every = np.array([(one.measured[:, column], one.predicted[:, column]) for one in shown])
        x = Scale.around(f"Measured {target}", (every.min(), every.max()), log=False)
        canvas = Canvas(x, replace(x, label=f"Predicted {target}"), [one.title for one in shown])
        for panel, (_, pen, measured, predicted) in zip(canvas.panels, shown, strict=True):
            panel.plot([x.low, x.high], [x.low, x.high], color=GREY, linewidth=0.8)
            size, alpha = (4.5, 0.8) if len(measured) < 200 else (2.5, 0.4)
            look = {**pen.points, "markersize": size, "alpha": alpha, "markeredgewidth": 0}
            panel.plot(measured[:, column], predicted[:, column], **look)
        name = f"predictions_{column + 1}" if len(targets) > 1 else "predictions"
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
    canvas = rows(x, [one.label_with_diverged for one in shown], legend)
    for y, share in enumerate(shares):
        spans = list(zip(share.cumsum() - share, share, strict=True))
        canvas.panels[0].broken_barh(
            spans, (y - 0.35, 0.7), facecolors=_BAND_COLOURS, edgecolor="white", linewidth=0.6
        )
    caption = "How many test values are predicted to within 10 %, 20 % and so on"
    if any(len(one.setting.finished) > 1 for one in shown):
        caption += ", averaged over seeds"
    yield canvas.chart("error_bands", "Relative errors", f"{caption}.{choice_note(group)}")
