"""The look that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib

from pipeline.report.colours import COLOURS

DPI = 200
FONT = "DejaVu Sans"  # ships with Matplotlib
FONT_SIZE = 8.5
LINE = 1.25 * FONT_SIZE / 72  # The height of a line of text, in inches.
INK, GREY = "#222222", "#8a8a8a"
DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.3, 1, 1.3), (9, 2), (3, 1.2, 1, 1.2, 1, 1.2))
MARKERS = "os^Dvp"
MOST_OVERLAID = len(COLOURS)

_LOOKS = {"axes", "figure", "font", "grid", "image", "legend", "lines", "markers", "patch"}
_LOOKS |= {"savefig", "text", "xtick", "ytick"}
_STYLE: dict[Any, Any] = {
    key: matplotlib.rcParamsDefault[key]
    for key in matplotlib.rcParamsDefault
    if key.partition(".")[0] in _LOOKS
} | {
    "font.family": FONT,
    "font.size": FONT_SIZE,
    "text.parse_math": False,
    "text.color": INK,
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,  # a fixed place spares a measuring pass
    "axes.titlepad": 4,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "legend.borderaxespad": 0.3,
    "legend.handletextpad": 0.5,
    "figure.dpi": DPI,
    "figure.labelsize": FONT_SIZE,
}


class Pen(NamedTuple):
    """Dashes and markers tell series apart where there is no colour."""

    colour: str
    dashes: tuple[float, ...]
    marker: str

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}

    @property
    def points(self) -> dict[str, Any]:
        return {"color": self.colour, "marker": self.marker, "linestyle": ""}


def pen(colour: int, pattern: int | None = None) -> Pen:
    pattern = (colour if pattern is None else pattern) % MOST_OVERLAID
    return Pen(COLOURS[colour % MOST_OVERLAID], DASHES[pattern], MARKERS[pattern])


@contextmanager
def house_style() -> Iterator[None]:
    """Build and save figures inside this. The user's own style is back afterwards."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A chart lists the characters that no font has, and the report says so once.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
