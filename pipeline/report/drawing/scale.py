"""An axis: its label, its range and its ticks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from matplotlib import ticker
from matplotlib.axis import Axis

from pipeline.report.drawing.labels import LETTERS_PER_INCH, ROW_LABEL, wrapped
from pipeline.report.drawing.style import LINE

UPRIGHT_LABEL = 1.6  # inches
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Scale:
    """`marks` are named ticks; without them the ticks are round numbers, `whole` ones if asked."""

    label: str
    low: float
    high: float
    log: bool = False
    marks: dict[float, str] | None = None
    whole: bool = False

    @classmethod
    def around(
        cls, label: str, values: Iterable[float], log: bool | None = None, pad: float = 0.06
    ) -> "Scale":
        """A range with a margin. Unless told, it is logarithmic if the values differ 20-fold."""
        finite = [value for value in values if math.isfinite(value) and (value > 0 or not log)]
        low, high = min(finite, default=1), max(finite, default=1)
        if log or (log is None and 0 < 20 * low < high):
            margin = math.exp(pad * (math.log(high) - math.log(low))) if low < high else 1.5
            return cls(label, low / margin, high * margin, log=True)
        margin = pad * (max(high - low, 1e-4 * abs(high)) or 1)
        return cls(label, low - margin, high + margin)

    @classmethod
    def of_names(cls, label: str, names: Sequence[str], downward: bool = False) -> "Scale":
        """The names stand at 0, 1, 2 and so on."""
        ends = (-0.5, len(names) - 0.5)
        low, high = ends[::-1] if downward else ends
        return cls(label, low, high, marks=dict(enumerate(names)))

    def fraction(self, value: float) -> float:
        """How far along the axis a value lies."""
        low, high, at = map(math.log if self.log else float, (self.low, self.high, value))
        return (at - low) / (high - low)

    @property
    def kind(self) -> str:
        return "log" if self.log else "linear"

    @property
    def longest_name(self) -> int:
        return max(map(len, (self.marks or {}).values()), default=0)

    def room_below(self, inches: float) -> float:
        """About the height of the ticks and the label, as the x axis of a panel that wide."""
        if self._stands_upright(inches):
            return 2.5 * LINE + min(UPRIGHT_LABEL, self.longest_name / LETTERS_PER_INCH)
        return 3.5 * LINE

    def place_ticks(
        self, axis: Axis, inches: float, is_labelled: bool = True, for_names: float = ROW_LABEL
    ) -> None:
        """Give an axis of that length as many ticks as it has room for."""
        is_across = axis.axis_name == "x"  # type: ignore[attr-defined]
        axis.set_minor_locator(ticker.NullLocator())
        if not is_labelled:
            axis.set_tick_params(label1On=False)
        if self.marks is None:
            most = round(2 + 1.2 * inches if is_across else 3 + 2 * inches)
            axis.set_major_locator(self._locator(most))
            axis.set_major_formatter(self._tick_label)
            return
        marks = list(self.marks.items())[:: math.ceil(0.9 * len(self.marks) * LINE / inches)]
        room, lines = (UPRIGHT_LABEL, 1) if is_across else (for_names, 2)
        names = [wrapped(name, room, lines) for _, name in marks]
        axis.set_ticks([at for at, _ in marks], names, parse_math=False)
        if is_across and self._stands_upright(inches):
            axis.set_tick_params(labelrotation=90)

    def _tick_label(self, value: float, position: float) -> str:
        """Plain text, since parsing formulas would be slow and would touch users' names."""
        if self.log and self.high > 5 * self.low and not (self.low > 1e-5 and self.high < 1e5):
            digit, power = f"{value:.0e}".split("e")
            return f"{digit}×10".removeprefix("1×") + str(int(power)).translate(_RAISED)
        return f"{value:.7g}".replace("-", "−")

    def _locator(self, most: int) -> ticker.Locator:
        decades = math.log10(self.high / self.low) if self.log else 0
        if decades < 0.7:
            return ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.whole)
        digits = (1, 2, 5) if 3 * decades <= most + 1 else (1, 3) if 2 * decades <= most else (1,)
        return ticker.LogLocator(subs=digits, numticks=most + 1 if len(digits) == 1 else 99)

    def _stands_upright(self, inches: float) -> bool:
        """Whether named ticks would touch if their labels lay level."""
        places = sorted(map(self.fraction, self.marks or ()))
        closest = min((b - a for a, b in pairwise(places)), default=1)
        return (self.longest_name + 1) / LETTERS_PER_INCH > 0.9 * inches * closest
