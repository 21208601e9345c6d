"""An axis: its label, its range and its ticks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Scale:
    """`marks` are named ticks; without them the ticks are round numbers."""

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

    def ticks(self, most: int) -> dict[float, str]:
        if self.marks is not None:
            return self.marks
        if self.log and self.high > 5 * self.low:
            return self._log_ticks(most)
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.whole)
        slack = 1e-9 * (self.high - self.low)
        ticks = locator.tick_values(self.low, self.high)
        return {at: _plain(at) for at in ticks if self.low - slack <= at <= self.high + slack}

    def _log_ticks(self, most: int) -> dict[float, str]:
        powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            ticks = [(d, p) for p in powers for d in digits if self.low <= d * 10.0**p <= self.high]
            if len(ticks) <= min(most + 1, 7):
                break
        stride = math.ceil(len(ticks) / (most + 1))
        ticks = [(digit, power) for digit, power in ticks if power % stride == 0]
        if all(-3 <= power <= 4 for _, power in ticks):
            return {digit * 10.0**power: _plain(digit * 10.0**power) for digit, power in ticks}
        return {
            digit * 10.0**power: f"{digit}×" * (digit > 1) + "10" + str(power).translate(_RAISED)
            for digit, power in ticks
        }


def _plain(value: float) -> str:
    if value and not 1e-5 <= abs(value) < 1e7:
        return f"{value:.8g}".replace("-", "−")
    return np.format_float_positional(value + 0.0, 10, fractional=False, trim="-").replace("-", "−")
