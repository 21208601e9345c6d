"""Where a figure's panels and labels go, in inches, worked out from measured text.

Matplotlib's layout engines would do this by drawing each figure twice.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

from pipeline.report.drawing.lettering import LINE, fit, height, width
from pipeline.report.drawing.scale import Scale

WIDTH = 6.5  # the text width of a one-column paper
EDGE, GAP, TICK, BAR = 0.08, 0.2, 0.11, 0.12
ROW_LABEL = 2.3
Box = tuple[float, float, float, float]  # left, bottom, width, height


class Frame:
    """A grid of equal panels, with a legend above and perhaps a colour bar on the right."""

    def __init__(
        self,
        x: Scale,
        y: Scale,
        titles: Sequence[str],
        tall: float | None,
        keys: Sequence[str],
        colours: Scale | None,
    ) -> None:
        most_abreast = 3 if len(titles) < 10 else 4 if len(titles) < 25 else 5
        self.rows = math.ceil(len(titles) / most_abreast)
        self.columns = math.ceil(len(titles) / self.rows)
        self._fit_width(y, tall, colours)
        self._fit_height(x, titles, keys)
        room = self._span + 2 * (min(self._top, self._bottom) - EDGE)
        self.y_label = fit(y.label, room, 1)
        self.bar_label = fit(colours.label, self.bar[3] + 0.5, 1) if colours else ""

    def _fit_width(self, y: Scale, tall: float | None, colours: Scale | None) -> None:
        ticks = y.ticks(round(2.5 + 1.6 * (tall or 2)))
        self.y_ticks = {at: fit(text, ROW_LABEL) for at, text in ticks.items()}
        self.bar_ticks = colours.ticks(5) if colours else {}
        self._left = EDGE + (LINE + EDGE) * bool(y.label) + _widest(self.y_ticks) + TICK
        bar = BAR + TICK + _widest(self.bar_ticks) + LINE + 2 * EDGE
        self._right = GAP + (bar if colours else 0.1)
        gaps = GAP * (self.columns - 1)
        wide = (WIDTH - self._left - self._right - gaps) / self.columns
        self._wide = wide if tall else min(wide, 2.8 if self.rows == 1 else 2)
        self._tall = tall or self._wide
        self.width = self._left + self.columns * self._wide + gaps + self._right

    def _fit_height(self, x: Scale, titles: Sequence[str], keys: Sequence[str]) -> None:
        self.x_ticks, self.level = _along(x, self._wide, self.columns > 1)
        self.x_label = fit(x.label, self.width - max(self._left, self._right), 3)
        under = TICK + (LINE if self.level else _widest(self.x_ticks))
        self._bottom = under + height(self.x_label) + 2 * EDGE
        self.titles = [fit(title, self._wide + GAP / 2, 3) for title in titles]
        self._over = max(map(height, self.titles)) + 0.14
        self._span = self.rows * (self._tall + self._over) - self._over
        self.keys = [fit(key, self.width - 0.8, 1) for key in keys]
        most_abreast = max(1, int(self.width / (max(map(width, self.keys), default=0) + 0.65)))
        key_rows = math.ceil(len(keys) / most_abreast)
        self.key_columns = math.ceil(len(keys) / max(key_rows, 1))
        self._top = self._over + EDGE + key_rows * LINE * 1.3
        self.height = self._bottom + self._span + self._top

    def panel(self, index: int) -> Box:
        row, column = divmod(index, self.columns)
        left = self._left + column * (self._wide + GAP)
        bottom = self._bottom + (self.rows - 1 - row) * (self._tall + self._over)
        return left, bottom, self._wide, self._tall

    @property
    def bar(self) -> Box:
        tall = min(self._span, 3)
        return self.width - self._right + GAP, self.middle[1] - tall / 2, BAR, tall

    @property
    def middle(self) -> tuple[float, float]:
        """The centre of the panels, with which the axis labels line up."""
        return (self._left + self.width - self._right) / 2, self._bottom + self._span / 2


def _widest(ticks: dict[float, str]) -> float:
    return max(map(width, ticks.values()), default=0)


def _along(scale: Scale, room: float, abreast: bool) -> tuple[dict[float, str], bool]:
    """Ticks whose labels do not touch, and whether the labels can stay level."""
    tries = [
        {at: fit(text, 1.2, 1) for at, text in scale.ticks(most).items()}
        for most in range(round(2.5 + 1.1 * room), 0, -1)
    ]
    if scale.marks is None:  # round numbers can spare their last
        tries += [dict(list(ticks.items())[:-1]) for ticks in tries]
    for ticks in tries:
        spans = [(room * scale.fraction(at), width(text) / 2) for at, text in ticks.items()]
        # The first label of the next panel is a neighbour too.
        row = spans + [(at + room + GAP, half) for at, half in spans[:1] if abreast]
        apart = all(a + half + 0.08 < b - other for (a, half), (b, other) in pairwise(row))
        inside = all(half - GAP < at < room + GAP - half for at, half in spans)
        if len(ticks) > 1 and apart and inside:
            return ticks, True
    kept: dict[float, str] = {}
    for at, text in tries[0].items():
        if not kept or room * (scale.fraction(at) - scale.fraction(max(kept))) > LINE:
            kept[at] = text
    return kept, False
