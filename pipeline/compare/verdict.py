"""What a comparison found. docs/compare.md explains each field.

Verdicts of format 1 lack the fields that have a default here, except those marked as theirs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pipeline.compare.spec import CompareSpec
from pipeline.tasks import Task

Status = Literal["worse", "equivalent", "undecided"]  # on error, beside the best
WithInterval = Sequence[float]  # A ratio, and the low and the high end of its interval.


@dataclass(frozen=True, kw_only=True)
class Pair:
    """The test between the entrant with the `lower` error and that with the `higher`."""

    lower: str
    higher: str
    difference: float
    margin: float
    significant: bool
    improvement: float
    ratio: WithInterval = ()
    p: float | None = None  # format 1
    p_holm: float | None = None  # format 1


@dataclass(frozen=True, kw_only=True)
class Standing:
    """How one entrant did. A cost of None is a miss."""

    error: float
    interval: Sequence[float]
    trials: int
    cost: float | None
    reached: Sequence[int]  # How many runs reached the target, and out of how many.
    fold_costs: Sequence[float | None]
    status: Status = "undecided"
    bound: float = 0.0  # By what share its error may be above the best.
    work_ratio: WithInterval = ()  # Its work to the target, over the recommended entrant's.


@dataclass(frozen=True, kw_only=True)
class DataSetStanding(Standing):
    settings: dict[str, Any]
    test_error: float | None
    search: dict[str, list[float]]
    edges: dict[str, str]
    fold_errors: list[float]
    diverged_trials: int
    diverged_retrains: int
    tuning_runs: int = 0
    speed_settings: dict[str, float] = field(default_factory=dict)
    batch_rows: int | None = None  # None: all rows
    rates: dict[str, list[float]] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)
    expected_errors: dict[str, float] | None = None  # format 1: by the number of trials


@dataclass(frozen=True, kw_only=True)
class OverallStanding(Standing):
    mean_rank: float
    wins: int
    ties: int
    losses: int
    iqm: float
    iqm_interval: Sequence[float]
    # Beside the baseline: the share by which its error is lower, how many times less work it
    # needs, and the tables that it wins, ties and loses.
    gain: WithInterval = ()
    speed_up: WithInterval = ()
    record: Sequence[int] = ()
    # On each table, as multiples of the least there.
    table_errors: Sequence[float] = ()
    table_costs: Sequence[float | None] = ()


@dataclass(frozen=True, kw_only=True)
class Contest:
    """The entrants, lowest error first, and the tests between them."""

    recommended: str = ""
    winner: str | None
    tied: list[str]
    slower: Sequence[str] = ()
    detectable_difference: float
    optimizers: Mapping[str, Standing]
    pairs: list[Pair]
    speed_ranking: list[str]


@dataclass(frozen=True, kw_only=True)
class DataSetVerdict(Contest):
    optimizers: Mapping[str, DataSetStanding]
    data: str
    task: Task
    targets: list[str]
    gradient_allowance: int
    baselines: dict[str, float]
    diverged_error: float
    speed_targets: list[float]  # by fold, as values of the training curve
    speed_target: float = 0.0  # as a training error
    # The recommended entrant's error over each baseline's.
    baseline_ratios: Mapping[str, WithInterval] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class OverallVerdict(Contest):
    """Errors are shares of the trivial baseline's, and costs are multiples of a fold's least."""

    optimizers: Mapping[str, OverallStanding]
    baseline: str = ""
    tied_groups: Sequence[Sequence[str]] = ()  # in the order of mean ranks


@dataclass(frozen=True)
class Verdict:
    """`overall` is None if there is one data set."""

    protocol: CompareSpec
    data_sets: dict[str, DataSetVerdict]
    overall: OverallVerdict | None

    @property
    def is_format_1(self) -> bool:
        return not next(iter(self.data_sets.values())).recommended
