"""The `compare.*` settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pipeline.ranges import Range

SearchSpace = Mapping[str, tuple[float, float]]  # The lowest and highest value of each setting.


@dataclass(frozen=True)
class CompareSpec:
    folds: Annotated[int, Range(2, 100, "[]")]
    repeats: Annotated[int, Range(1, 100, "[]")]
    trials: Annotated[int, Range(1, 4096, "[]")]
    seeds: Annotated[int, Range(1, 100, "[]")]
    inner_validation: Annotated[float, Range(0, 1, "()")]
    alpha: Annotated[float, Range(1e-6, 0.5, "[]")]
