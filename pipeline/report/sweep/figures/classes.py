"""Figures of predicted classes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import Normalize

from pipeline.arrays import Array
from pipeline.report.drawing import GREY, INK, Canvas, Chart, Scale
from pipeline.report.drawing.style import LINE, MOST_LINES
from pipeline.report.sweep.figures.series import Predicted
from pipeline.report.table import columns_of
from pipeline.text import shortened

MOST_WITH_COUNTS = 12  # classes
LONGEST_ACROSS = 16  # letters. Longer names are numbered, and written beside the rows only.
LETTERS_IN_A_LINE = 24  # beside a row
TALLEST = 4.2  # inches
MOST_BINS, ROWS_PER_BIN = 10, 15


def confusion_matrix(
    data: dict[str, Any], shown: Sequence[Predicted], note: str
) -> Iterator[Chart]:
    classes, [target] = shown[0].measured.shape[1], data["targets"]
    x = Scale(f"Predicted {target}", -0.5, classes - 0.5, whole=True)
    y = Scale(f"True {target}", classes - 0.5, -0.5, whole=True)
    tall = TALLEST if classes > MOST_WITH_COUNTS and len(shown) == 1 else None
    if len(names := data["classes"]) == classes:
        across = names
        if max(map(columns_of, names)) > LONGEST_ACROSS:
            across = [str(number) for number in range(1, classes + 1)]
            note += f" The classes are {'; '.join(_numbered(names))}."
            tall = min(TALLEST, max(1.6, 0.5 * classes))
            lines = min(max(int(tall / classes / LINE), 1), MOST_LINES)
            names = _numbered(shortened(names, LETTERS_IN_A_LINE * lines))
        x, y = Scale.of_names(x.label, across), Scale.of_names(y.label, names, downward=True)
    canvas = Canvas(x, y, [one.title for one in shown], tall=tall, grid="")
    edges = np.arange(classes + 1) - 0.5
    for panel, (*_, measured, predicted) in zip(canvas.panels, shown, strict=True):
        counts = measured.T @ np.eye(classes)[predicted.argmax(axis=1)]
        shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        mesh = panel.pcolormesh(edges, edges, shares, cmap="Blues", norm=Normalize(0, 100))
        for row, column in np.argwhere(counts) if classes <= MOST_WITH_COUNTS else ():
            colour = "white" if shares[row, column] > 55 else INK
            text = f"{counts[row, column]:.0f}"
            panel.text(column, row, text, color=colour, ha="center", va="center", size=7)
    canvas.colour_bar(mesh, Scale("Share of the true class (%)", 0, 100))
    caption = (
        "Test rows by their true and their predicted class. The right ones lie on the diagonal."
    )
    yield canvas.chart("confusion_matrix", "Confusion matrix", caption + note)


def _numbered(names: Sequence[str]) -> list[str]:
    return [f"{number}: {name}" for number, name in enumerate(names, start=1)]


def calibration(data: dict[str, Any], shown: Sequence[Predicted], note: str) -> Iterator[Chart]:
    is_binary = shown[0].measured.shape[1] == 2
    subject = data["classes"][1] if is_binary else "the predicted class"
    x = Scale(f"Predicted probability of {subject}", -0.03, 1.03)
    canvas = Canvas(x, replace(x, label="Observed share"), [one.title for one in shown])
    for panel, (_, pen, measured, predicted) in zip(canvas.panels, shown, strict=True):
        chosen = np.arange(len(measured)), 1 if is_binary else predicted.argmax(axis=1)
        panel.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        look = {**pen.points, "linestyle": "-", "linewidth": 0.9}
        panel.plot(*_binned(predicted[chosen], measured[chosen]), **look)
    caption = (
        "Test rows are sorted by probability into bins of equal size. On the diagonal, a "
        "probability means what it says; below it, it is too high."
    )
    yield canvas.chart("calibration", "Calibration", caption + note)


def _binned(probabilities: Array, outcomes: Array) -> tuple[list[float], list[float]]:
    count = min(MOST_BINS, max(2, len(outcomes) // ROWS_PER_BIN), len(outcomes))
    bins = np.array_split(np.argsort(probabilities), count)
    return [probabilities[rows].mean() for rows in bins], [outcomes[rows].mean() for rows in bins]
