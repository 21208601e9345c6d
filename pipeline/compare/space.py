"""The values that tuning may give an optimizer's settings."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Settings = Mapping[str, Any]  # the values of an optimizer's tuned settings
Spacing = Literal["log", "linear", "near_one"]

EDGE = 0.1  # The share of a range, at each end, that counts as its edge.
EVEN_RATES = 9  # how many rates a range has that is not logarithmic


def rounded(value: float) -> float:
    """Two digits: no table can tell finer settings apart."""
    return float(f"{value:.2g}")


# Each rate is twice the last. All rules and seeds choose among the same ones.
LADDER = [rounded(0.001 * 2.0**rung) for rung in range(-30, 37)]


@dataclass(frozen=True)
class Span:
    """The numbers from `low` to `high`. `near_one` spaces them by the logarithm of 1 − x."""

    low: float
    high: float
    spacing: Spacing = "log"

    @property
    def limits(self) -> list[Any]:
        return [self.low, self.high]

    def at(self, share: float) -> float:
        """The value that lies a share of the way along."""
        if self.spacing == "linear":
            # Two digits of the width, so that a narrow range still has many values.
            digits = 1 - math.floor(math.log10(self.high - self.low))
            value = round(self.low + share * (self.high - self.low), digits)
        elif self.spacing == "log":
            value = rounded(self.low ** (1 - share) * self.high**share)
        else:
            value = round(1 - rounded((1 - self.low) ** (1 - share) * (1 - self.high) ** share), 15)
        return self.nearest(round(value) if isinstance(self.low, int) else value)

    def nearest(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def rates(self) -> list[float]:
        if self.spacing == "log":
            return [self.low, *(rate for rate in LADDER if self.low < rate < self.high), self.high]
        return sorted(
            {rate for at in np.linspace(0, 1, EVEN_RATES).tolist() if (rate := self.at(at))}
        )

    def edge(self, value: float) -> str | None:
        return "low" if value <= self.at(EDGE) else "high" if value >= self.at(1 - EDGE) else None


@dataclass(frozen=True)
class Choices:
    """A list of values, of any type."""

    values: tuple[Any, ...]

    @property
    def limits(self) -> list[Any]:
        return list(self.values)

    def at(self, share: float) -> Any:
        return self.values[round(share * (len(self.values) - 1))]

    def nearest(self, value: Any) -> Any:
        return value if value in self.values else self.values[0]

    def rates(self) -> list[float]:
        return sorted(set(self.values))

    def edge(self, value: Any) -> str | None:
        return None


SearchSpace = Mapping[str, Span | Choices]

# Settings of these names are searched over the same values, whichever rule has them.
USUAL_SEARCH: Mapping[str, Span] = {
    "lr": Span(LADDER[0], LADDER[-1]),
    "momentum": Span(0.5, 0.99, "near_one"),
    "decay": Span(0.8, 0.9999, "near_one"),
}


def given_ranges(space: SearchSpace) -> SearchSpace:
    """Those that a config or the user has set."""
    return {key: values for key, values in space.items() if values != USUAL_SEARCH.get(key)}


def starting_point(space: SearchSpace, defaults: Settings) -> dict[str, Any]:
    """The defaults, moved into any range that was given for them."""
    moved = {key: values.nearest(defaults[key]) for key, values in given_ranges(space).items()}
    return {key: defaults[key] for key in space} | moved


def single_changes(space: SearchSpace, trials: int) -> list[dict[str, Any]]:
    """Each changes one setting, so that none which makes no difference is ever moved.

    The settings take turns, and each one's values are spread evenly. No seed is involved.
    """
    changes = []
    for turn, (key, values) in enumerate(space.items()):
        count = len(range(turn, trials, len(space)))
        shares = [0.5] if count == 1 else np.linspace(0, 1, count).tolist()
        changes += [{key: value} for value in dict.fromkeys(map(values.at, shares))]
    return changes
