"""The `compare.*` settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pipeline.ranges import POSITIVE, Range

SearchSpace = Mapping[str, tuple[float, float]]  # The lowest and highest value of each setting.

# A rate that the user has not limited is searched for, and may be found anywhere in this range.
ANY_RATE = (1e-12, 1e8)
# Settings of the same name get the same range, whichever rule has them.
COMMON_RANGES: SearchSpace = {"lr": ANY_RATE, "momentum": (0.5, 0.99), "decay": (0.8, 0.9999)}


@dataclass(frozen=True)
class CompareSpec:
    folds: Annotated[int, Range(2, 100, "[]")]
    repeats: Annotated[int, Range(1, 100, "[]")]
    trials: Annotated[int, Range(1, 4096, "[]")]
    seeds: Annotated[int, Range(1, 100, "[]")]
    inner_validation: Annotated[float, Range(0, 1, "()")]
    alpha: Annotated[float, Range(1e-6, 0.5, "[]")]
    margin: Annotated[float, Range(0, 1, "(]")] = 0.05
    target: Annotated[float, POSITIVE] | None = None
    baseline: str | None = None
