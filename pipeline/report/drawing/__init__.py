"""Figures of one look, for any report. This imports Matplotlib."""

from pipeline.report.drawing.canvas import Canvas, Chart, Panels, Scale
from pipeline.report.drawing.style import GREY, INK, MOST_OVERLAID, Pen, house_style, pen

__all__ = [
    "GREY",
    "INK",
    "MOST_OVERLAID",
    "Canvas",
    "Chart",
    "Panels",
    "Pen",
    "Scale",
    "house_style",
    "pen",
]
