"""The `compare.*` settings."""

from dataclasses import dataclass
from typing import Annotated

from pipeline.ranges import POSITIVE, Range

SIZED_KEYS = ("folds", "repeats", "trials", "seeds")  # Each of these may be `auto`.
ABOUT_EQUAL = 0.025  # Errors within this share of each other are as good, to any user.


@dataclass(frozen=True)
class CompareSpec:
    """`trials` may be swept, so each entrant has its own. `sizing` may move the first four."""

    folds: Annotated[int, Range(2, 100, "[]")] = 5
    repeats: Annotated[int, Range(1, 100, "[]")] = 2
    trials: Annotated[int, Range(0, 4096, "[]")] = 16
    seeds: Annotated[int, Range(1, 100, "[]")] = 1
    inner_validation: Annotated[float, Range(0, 1, "()")] = 0.15
    alpha: Annotated[float, Range(1e-6, 0.5, "[]")] = 0.05
    margin: Annotated[float, Range(0, 1, "(]")] = 0.05
    target: Annotated[float, POSITIVE] | None = None
    baseline: str | None = None
    names: tuple[str, ...] = ()
