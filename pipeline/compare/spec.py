"""The `compare.*` settings."""

from dataclasses import dataclass
from typing import Annotated

from pipeline.ranges import POSITIVE, Range

ABOUT_EQUAL = 0.025  # Errors within this share of each other are as good, to any user.


@dataclass(frozen=True)
class CompareSpec:
    """`trials` is the first entrant's, as it alone may be swept."""

    folds: Annotated[int, Range(2, 100, "[]")]
    repeats: Annotated[int, Range(1, 100, "[]")]
    trials: Annotated[int, Range(0, 4096, "[]")]
    seeds: Annotated[int, Range(1, 100, "[]")]
    inner_validation: Annotated[float, Range(0, 1, "()")]
    alpha: Annotated[float, Range(1e-6, 0.5, "[]")]
    margin: Annotated[float, Range(0, 1, "(]")] = 0.05
    target: Annotated[float, POSITIVE] | None = None
    baseline: str | None = None
