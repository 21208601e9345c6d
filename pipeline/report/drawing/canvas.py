"""A figure of panels that share both axes.

Margins come from measured text before anything is drawn. Matplotlib's layout engines would draw
each figure twice.
"""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import NullLocator

from pipeline.report.drawing.lettering import LINE, fit, font_for, height, width
from pipeline.report.drawing.scale import Scale
from pipeline.report.drawing.style import house_style

WIDTH = 6.5  # the text width of a one-column paper
EDGE, GAP, TICK, BAR = 0.08, 0.2, 0.11, 0.12


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a plain Figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


@dataclass(frozen=True, eq=False)
class Chart:
    """`unprintable` holds the labels that no installed font can draw."""

    name: str
    title: str
    caption: str
    figure: Figure
    unprintable: tuple[str, ...]

    def image(self, kind: str) -> bytes:
        image = io.BytesIO()
        options: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
        with house_style():
            self.figure.savefig(image, format=kind, **options)
        return image.getvalue()


class Canvas:
    """Make one inside `house_style()`, draw on its `panels`, then call `chart`.

    There is a panel for each of `titles`, `tall` inches high or else square. `legend` maps each
    label to the Line2D properties of its sample. `colours` is the scale of a colour bar.
    """

    def __init__(
        self,
        x: Scale,
        y: Scale,
        titles: Sequence[str] = ("",),
        *,
        tall: float | None = None,
        legend: Mapping[str, dict[str, Any]] | None = None,
        colours: Scale | None = None,
        grid: str = "xy",
    ) -> None:
        legend = legend or {}
        rows = math.ceil(len(titles) / (3 if len(titles) < 10 else 4 if len(titles) < 25 else 5))
        columns = math.ceil(len(titles) / rows)
        y_ticks = {at: fit(text, 2.3) for at, text in y.ticks(round(2 + 1.6 * (tall or 2))).items()}
        self._colours, self._bar_ticks = colours, colours.ticks(5) if colours else {}
        left = EDGE + (LINE + EDGE) * bool(y.label) + _widest(y_ticks) + TICK
        right = GAP + (BAR + TICK + _widest(self._bar_ticks) + LINE + 2 * EDGE if colours else 0.1)
        wide = (WIDTH - left - right - GAP * (columns - 1)) / columns
        if tall is None:
            wide = tall = min(wide, 2.8)
        total_width = left + columns * (wide + GAP) - GAP + right
        x_ticks, upright = _along(x, wide)
        under = TICK + (max(map(height, x_ticks.values())) if upright else _widest(x_ticks))
        heads = [fit(title, wide + GAP / 2, 3) for title in titles]
        over = max(map(height, heads)) + 0.14
        x_label = fit(x.label, min(total_width - left, total_width - right), 3)
        bottom = under + height(x_label) + 2 * EDGE
        keys = [fit(label, total_width - 0.8, 1) for label in legend]
        keys_abreast = _abreast(keys, total_width)
        span = rows * (tall + over) - over
        top = over + EDGE + math.ceil(len(keys) / keys_abreast) * LINE * 1.25
        self._size = (total_width, bottom + span + top)
        self._bar = (total_width - right + GAP, bottom + span - min(span, 3), BAR, min(span, 3))
        self._labels = [*y_ticks.values(), *x_ticks.values(), *heads, *keys, x_label, y.label]
        self.figure = NotebookFigure(self._size)
        FigureCanvasAgg(self.figure)
        self.panels: list[Axes] = []
        for index, head in enumerate(heads):
            row, column = divmod(index, columns)
            corner = (left + column * (wide + GAP), bottom + (rows - 1 - row) * (tall + over))
            panel = self._axes(*corner, wide, tall)
            panel.set(xscale=_kind(x), yscale=_kind(y), xlim=(x.low, x.high), ylim=(y.low, y.high))
            _mark(panel.xaxis, x_ticks, index + columns >= len(heads), "x" in grid, upright)
            _mark(panel.yaxis, y_ticks, column == 0, "y" in grid)
            panel.set_title(head)
            self.panels.append(panel)
        self._text((left + total_width - right) / 2, EDGE, x_label, ha="center", va="bottom")
        self._upward(EDGE, bottom + span / 2, y.label, span + 2 * min(top, bottom))
        if legend:
            samples = [Line2D([], [], **look) for look in legend.values()]
            place: dict[str, Any] = {"loc": "upper center", "borderaxespad": 0.2}
            self.figure.legend(samples, keys, ncols=keys_abreast, handlelength=2.6, **place)

    def colour_bar(self, image: ScalarMappable) -> None:
        assert self._colours
        bar = self.figure.colorbar(image, cax=self._axes(*self._bar))
        bar.set_ticks(list(self._bar_ticks), labels=list(self._bar_ticks.values()))
        bar.minorticks_off()
        _, bottom, _, tall = self._bar
        self._upward(
            self._size[0] - EDGE - LINE, bottom + tall / 2, self._colours.label, tall + 0.6
        )

    def chart(self, name: str, title: str, caption: str) -> Chart:
        if not all(label.isascii() or font_for(label) is font_for("") for label in self._labels):
            for text in self.figure.findobj(Text):
                text.set_fontproperties(font_for(text.get_text()) or text.get_fontproperties())
        unprintable = tuple(label for label in self._labels if not font_for(label))
        return Chart(name, title, caption, self.figure, unprintable)

    def _axes(self, left: float, bottom: float, wide: float, tall: float) -> Axes:
        across, up = self._size
        return self.figure.add_axes((left / across, bottom / up, wide / across, tall / up))

    def _text(self, x: float, y: float, text: str, **look: Any) -> None:
        self.figure.text(x / self._size[0], y / self._size[1], text, **look)

    def _upward(self, x: float, y: float, text: str, room: float) -> None:
        self._text(x, y, fit(text, room - 2 * EDGE, 1), rotation=90, ha="left", va="center")


def _kind(scale: Scale) -> str:
    return "log" if scale.log else "linear"


def _widest(ticks: dict[float, str]) -> float:
    return max(map(width, ticks.values()), default=0)


def _abreast(keys: Sequence[str], room: float) -> int:
    """How many columns of legend entries fit."""
    most = max(1, int(room / (max(map(width, keys), default=0) + 0.65)))
    return math.ceil(len(keys) / math.ceil(len(keys) / most)) if keys else 1


def _along(scale: Scale, room: float) -> tuple[dict[float, str], bool]:
    """Ticks whose labels do not touch, and whether the labels can stand upright."""
    for most in range(round(1.5 + 1.2 * room), 0, -1):
        ticks = {at: fit(text, 1.2, 1) for at, text in scale.ticks(most).items()}
        places = [(room * scale.fraction(at), width(text) / 2) for at, text in ticks.items()]
        apart = all(a + half + 0.06 < b - other for (a, half), (b, other) in pairwise(places))
        inside = all(half - GAP / 2 < at < room + GAP - half for at, half in places)
        if ticks and apart and inside:
            return ticks, True
    kept: dict[float, str] = {}
    for at, text in ticks.items():
        if not kept or room * (scale.fraction(at) - scale.fraction(max(kept))) > LINE:
            kept[at] = text
    return kept, False


def _mark(
    axis: Axis, ticks: dict[float, str], named: bool, grid: bool, upright: bool = True
) -> None:
    axis.set_minor_locator(NullLocator())
    axis.set_label_coords(0, 0)  # spares measuring the ticks to place an empty label
    axis.set_tick_params(gridOn=grid, label1On=named, labelrotation=0 if upright else 90)
    axis.set_ticks(list(ticks), list(ticks.values()), parse_math=False)
