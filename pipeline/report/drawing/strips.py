"""Figures with a row for each name, which stay readable however many names there are."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.report.drawing.canvas import Canvas
from pipeline.report.drawing.labels import ROW_LABEL, wrapped
from pipeline.report.drawing.scale import Scale
from pipeline.report.drawing.style import INK, LINE, Pen

_CENTRE: dict[str, Any] = {"color": INK, "marker": "|", "markersize": 11, "markeredgewidth": 1.6}
_FAINT: dict[str, Any] = {"alpha": 0.7, "markersize": 4, "markeredgewidth": 0}


class Strip(NamedTuple):
    label: str
    values: Sequence[float]
    pen: Pen
    centre: float | None = None


def rows(x: Scale, labels: Sequence[str], legend: Mapping[str, dict[str, Any]]) -> Canvas:
    """One panel in which `labels` stand at y = 0, 1, 2 and so on, from the top."""
    tallest = LINE * max(len(wrapped(label, ROW_LABEL).splitlines()) for label in labels)
    step = max(0.36 if len(labels) <= 8 else 0.22, tallest + LINE / 3)
    y = Scale.of_names("", labels, downward=True)
    return Canvas(x, y, tall=step * len(labels), legend=legend, grid="x")


def strips(
    x: Scale, lines: Sequence[Strip], centre: str, legend: Mapping[str, dict[str, Any]]
) -> Canvas:
    """Every value as a point. `centre` names the bar that marks a row's middle."""
    middles = [(line.centre, y) for y, line in enumerate(lines) if line.centre is not None]
    sample = {centre: {**_CENTRE, "linestyle": "", "markersize": 9}} if middles else {}
    canvas = rows(x, [line.label for line in lines], {**sample, **legend})
    [panel] = canvas.panels
    for y in range(0, len(lines), 2) if len(lines) > 4 else ():  # Stripes lead the eye.
        panel.axhspan(y - 0.5, y + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    for y, line in enumerate(lines):
        several = len(line.values) > 1
        spread = np.linspace(-0.24, 0.24, len(line.values)) if several else 0
        look = _FAINT if several else {}
        panel.plot(line.values, np.full(len(line.values), y) + spread, **line.pen.points, **look)
    if middles:
        panel.plot(*zip(*middles, strict=True), linestyle="", **_CENTRE)
    return canvas
