"""What a comparison found. docs/compare.md explains each field."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.compare.spec import CompareSpec
from pipeline.tasks import Task


@dataclass(frozen=True)
class Pair:
    """The test between the optimizer with the `lower` error and that with the `higher`."""

    lower: str
    higher: str
    difference: float
    margin: float
    p: float
    p_holm: float
    significant: bool
    improvement: float


@dataclass(frozen=True)
class Standing:
    """How one optimizer did. A cost of None is a miss."""

    error: float
    interval: Sequence[float]
    trials: int
    cost: float | None
    reached: Sequence[int]  # How many runs reached the target, and out of how many.
    fold_costs: Sequence[float | None]


@dataclass(frozen=True)
class DataSetStanding(Standing):
    settings: dict[str, Any]
    test_error: float | None
    search: dict[str, list[float]]
    edges: dict[str, str]
    fold_errors: list[float]
    expected_errors: dict[str, float]  # by the number of trials
    diverged_trials: int
    diverged_retrains: int


@dataclass(frozen=True)
class OverallStanding(Standing):
    mean_rank: float
    wins: int
    ties: int
    losses: int
    iqm: float
    iqm_interval: Sequence[float]


@dataclass(frozen=True)
class Contest:
    """The optimizers, lowest error first, and the tests between them."""

    winner: str | None
    tied: list[str]
    detectable_difference: float
    optimizers: Mapping[str, Standing]
    pairs: list[Pair]
    speed_ranking: list[str]


@dataclass(frozen=True)
class DataSetVerdict(Contest):
    optimizers: Mapping[str, DataSetStanding]
    data: str
    task: Task
    targets: list[str]
    gradient_allowance: int
    baselines: dict[str, float]
    diverged_error: float
    speed_targets: list[float]


@dataclass(frozen=True)
class OverallVerdict(Contest):
    """Errors are shares of the trivial baseline's, and costs are multiples of a fold's least."""

    optimizers: Mapping[str, OverallStanding]


@dataclass(frozen=True)
class Verdict:
    """`overall` is None if there is one data set."""

    protocol: CompareSpec
    data_sets: dict[str, DataSetVerdict]
    overall: OverallVerdict | None
