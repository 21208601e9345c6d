"""Allowed ranges of numeric settings, attached to their types with `Annotated`."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`; `ends` says, as in mathematics, which ends belong."""

    low: float
    high: float = math.inf
    ends: str = "[)"

    def __contains__(self, value: float) -> bool:
        above = value >= self.low if self.ends[0] == "[" else value > self.low
        below = value <= self.high if self.ends[1] == "]" else value < self.high
        return above and below

    def __str__(self) -> str:
        lower = f"{'at least' if self.ends[0] == '[' else 'above'} {self.low:,}"
        if self.high == math.inf:
            return lower
        return f"{lower} and {'at most' if self.ends[1] == ']' else 'below'} {self.high:,}"


POSITIVE = Range(0, ends="()")
NOT_NEGATIVE = Range(0)
FRACTION = Range(0, 1)
