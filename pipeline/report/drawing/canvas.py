"""A figure of panels that share both axes."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import NullLocator

from pipeline.report.drawing.frame import EDGE, Box, Frame
from pipeline.report.drawing.lettering import LINE, font_for
from pipeline.report.drawing.scale import Scale
from pipeline.report.drawing.style import house_style


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a plain Figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


@dataclass(frozen=True, eq=False)
class Chart:
    """`foreign` holds the labels that the usual font cannot draw."""

    name: str
    title: str
    caption: str
    figure: Figure
    foreign: tuple[str, ...]

    @property
    def unprintable(self) -> list[str]:
        """The labels that no installed font can draw."""
        return [label for label in self.foreign if not font_for(label)]

    def image(self, kind: str) -> bytes:
        image = io.BytesIO()
        options: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
        # Journals prefer Type 42 fonts, but Matplotlib embeds OpenType ones wrongly as that type.
        with house_style(), rc_context({"pdf.fonttype": 3 if self.foreign else 42}):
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
        frame = self._frame = Frame(x, y, titles, tall, list(legend), colours)
        self.figure = NotebookFigure((frame.width, frame.height))
        FigureCanvasAgg(self.figure)
        self.panels = [self._axes(frame.panel(index)) for index in range(len(titles))]
        for index, panel in enumerate(self.panels):
            panel.set(xscale=_kind(x), yscale=_kind(y), xlim=(x.low, x.high), ylim=(y.low, y.high))
            lowest = index + frame.columns >= len(titles)
            _mark(panel.xaxis, frame.x_ticks, lowest, "x" in grid, 0 if frame.level else 90)
            _mark(panel.yaxis, frame.y_ticks, index % frame.columns == 0, "y" in grid, 0)
            panel.set_title(frame.titles[index])
        across, up = frame.middle
        self._text(across, EDGE, frame.x_label, ha="center", va="bottom")
        self._text(EDGE, up, frame.y_label, rotation=90, va="center")
        self._text(frame.width - EDGE - LINE, up, frame.bar_label, rotation=90, va="center")
        if legend:
            samples = [Line2D([], [], **look) for look in legend.values()]
            self.figure.legend(
                samples,
                frame.keys,
                loc="upper center",
                ncols=frame.key_columns,
                handlelength=1 if all(s.get_linestyle() == "None" for s in samples) else 2.6,
            )

    def colour_bar(self, image: ScalarMappable) -> None:
        bar = self.figure.colorbar(image, cax=self._axes(self._frame.bar))
        bar.set_ticks(list(self._frame.bar_ticks), labels=list(self._frame.bar_ticks.values()))
        bar.minorticks_off()

    def chart(self, name: str, title: str, caption: str) -> Chart:
        frame = self._frame
        labels = [frame.x_label, frame.y_label, frame.bar_label, *frame.titles, *frame.keys]
        labels += [*frame.x_ticks.values(), *frame.y_ticks.values()]
        foreign = tuple(label for label in labels if font_for(label) is not font_for(""))
        if foreign:
            for text in self.figure.findobj(Text):
                text.set_fontproperties(font_for(text.get_text()) or text.get_fontproperties())
        return Chart(name, title, caption, self.figure, foreign)

    def _axes(self, box: Box) -> Axes:
        left, bottom, wide, tall = box
        across, up = self._frame.width, self._frame.height
        return self.figure.add_axes((left / across, bottom / up, wide / across, tall / up))

    def _text(self, x: float, y: float, text: str, **look: Any) -> None:
        self.figure.text(x / self._frame.width, y / self._frame.height, text, **look)


def _kind(scale: Scale) -> str:
    return "log" if scale.log else "linear"


def _mark(axis: Axis, ticks: dict[float, str], named: bool, grid: bool, turn: int) -> None:
    axis.set_minor_locator(NullLocator())
    axis.set_label_coords(0, 0)  # spares measuring the ticks to place an empty label
    axis.set_tick_params(gridOn=grid, label1On=named, labelrotation=turn)
    axis.set_ticks(list(ticks), list(ticks.values()), parse_math=False)
