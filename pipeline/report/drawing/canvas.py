"""A figure of panels that share both axes."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.text import Text

from pipeline.report.drawing.fonts import families_for
from pipeline.report.drawing.labels import LETTERS_PER_INCH, ROW_LABEL, wrapped
from pipeline.report.drawing.scale import Scale
from pipeline.report.drawing.style import LINE, house_style

WIDTH = 6.5  # inches: the text width of a one-column paper
COLUMN_WIDTH = 3.05  # one of two columns on A4
MARGIN = 0.8  # About what the ticks and the label of an axis take.
Legend = Mapping[str, dict[str, Any]]  # The Line2D properties of each label's sample.


class NotebookFigure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a plain Figure only once pyplot has been used."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=130)
        return image.getvalue()


@dataclass(frozen=True, eq=False)
class Chart:
    """A finished figure. An overview also goes into the one image beside the page."""

    name: str
    title: str
    caption: str
    figure: Figure
    has_fallback_font: bool
    missing_letters: frozenset[str]
    is_overview: bool = False

    def image(self, kind: str) -> bytes:
        image = io.BytesIO()
        options: dict[str, Any] = {"pil_kwargs": {"compress_level": 1}} if kind == "png" else {}
        # Journals prefer Type 42 fonts, but Matplotlib embeds OpenType ones wrongly as that type.
        with house_style(), rc_context({"pdf.fonttype": 3 if self.has_fallback_font else 42}):
            self.figure.savefig(image, format=kind, **options)
        return image.getvalue()


class Canvas:
    """Make one inside `house_style()`, draw on its `panels`, then call `chart`.

    There is a panel for each of `titles`, about `tall` inches high, or else square.
    """

    def __init__(
        self,
        x: Scale,
        y: Scale,
        titles: Sequence[str] = ("",),
        *,
        tall: float | None = None,
        legend: Legend | None = None,
        grid: str = "xy",
        width: float = WIDTH,
    ) -> None:
        most_abreast = 3 if len(titles) < 10 else 4 if len(titles) < 25 else 5
        rows = math.ceil(len(titles) / most_abreast)
        columns = math.ceil(len(titles) / rows)
        for_names = min(ROW_LABEL, 0.55 * width)
        left = max(MARGIN, min(for_names, y.longest_name / LETTERS_PER_INCH))
        wide = (width - left) / columns
        if tall is None:
            wide = tall = min(wide, 2.8 if rows == 1 else 2)
        titles = [wrapped(title, wide, 3) for title in titles]
        title_lines = max(len(title.splitlines()) for title in titles)
        x_label = wrapped(x.label, columns * wide, 3)
        height = rows * (tall + LINE * (title_lines + 1)) + x.room_below(wide)
        height += LINE * x_label.count("\n")
        self.figure = NotebookFigure((left + columns * wide, height))
        FigureCanvasAgg(self.figure)
        cells = self.figure.add_gridspec(rows, columns)
        self.panels = [self.figure.add_subplot(cells[index]) for index in range(len(titles))]
        for index, (panel, title) in enumerate(zip(self.panels, titles, strict=True)):
            panel.set(xscale=x.kind, yscale=y.kind, xlim=(x.low, x.high), ylim=(y.low, y.high))
            x.place_ticks(panel.xaxis, wide, is_labelled=index + columns >= len(titles))
            y.place_ticks(panel.yaxis, tall, index % columns == 0, for_names)
            panel.xaxis.grid("x" in grid)
            panel.yaxis.grid("y" in grid)
            panel.set_title(title)
        self._label_axes(x_label, wrapped(y.label, height, 2))
        if legend:
            self._add_legend(legend)

    def colour_bar(self, image: ScalarMappable, colours: Scale) -> None:
        tall = min(self.figure.get_figheight() - MARGIN, 3)
        shrink = tall / (self.figure.get_figheight() - MARGIN)
        bar = self.figure.colorbar(image, ax=self.panels, shrink=shrink, aspect=8 * tall, pad=0.02)
        colours.place_ticks(bar.ax.yaxis, tall)
        bar.set_label(wrapped(colours.label, tall + 0.5, 2))
        self.figure.set_figwidth(min(WIDTH, self.figure.get_figwidth() + MARGIN))

    def chart(self, name: str, title: str, caption: str, is_overview: bool = False) -> Chart:
        letters = frozenset(letter for text in self._texts() for letter in text.get_text())
        special = frozenset(letter for letter in letters if not letter.isascii())
        families, missing = families_for(special) if special else ([], special)
        if len(families) > 1:
            for text in self._texts():
                text.set_fontfamily(families)
        # Laid out once, here. As the figure's own engine it would draw twice for each image.
        ConstrainedLayoutEngine(wspace=0.04).execute(self.figure)
        return Chart(name, title, caption, self.figure, len(families) > 1, missing, is_overview)

    def _texts(self) -> list[Text]:
        return self.figure.findobj(Text)

    def _label_axes(self, x_label: str, y_label: str) -> None:
        if len(self.panels) == 1:
            self.panels[0].set(xlabel=x_label, ylabel=y_label)
        else:
            self.figure.supxlabel(x_label)
            self.figure.supylabel(y_label)

    def _add_legend(self, legend: Legend) -> None:
        width, height = self.figure.get_size_inches()
        labels = [wrapped(label, width - MARGIN, 1) for label in legend]

        def fits(rows: int) -> bool:
            columns = np.array_split(
                [len(label) for label in labels], math.ceil(len(labels) / rows)
            )
            return sum(column.max() / LETTERS_PER_INCH + 0.6 for column in columns) <= width

        rows = next(filter(fits, range(1, len(labels))), len(labels))
        samples = [Line2D([], [], **look) for look in legend.values()]
        self.figure.legend(
            samples,
            labels,
            loc="outside upper center",
            ncols=math.ceil(len(labels) / rows),
            handlelength=1 if all(line.get_linestyle() == "None" for line in samples) else 2.6,
        )
        self.figure.set_figheight(height + 1.3 * LINE * rows)
