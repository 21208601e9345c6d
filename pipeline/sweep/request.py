"""What the user asked for, checked and free of Hydra."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pipeline.errors import PipelineError
from pipeline.ranges import Range
from pipeline.tracking import TrackingSpec
from pipeline.training import RunSpec

MAX_RUNS = 100_000


@dataclass(frozen=True)
class EngineSpec:
    name: Literal["local", "dask"]
    workers: Annotated[int, Range(1, 1024, "[]")] | None = None
    address: str | None = None

    def __post_init__(self) -> None:
        if (self.name == "dask") != bool(self.address):
            raise PipelineError(
                "engine=dask and engine.address go together, as in "
                "engine=dask engine.address=tcp://scheduler:8786."
            )


@dataclass(frozen=True)
class SweepRequest:
    """`runs` maps each run to the overrides that select it alone."""

    runs: dict[RunSpec, tuple[str, ...]]
    planned_runs: int | None  # None if a sweeper chooses runs as it goes.
    tracking: TrackingSpec
    engine: EngineSpec
    report: bool
    config: dict[str, Any]
    notes: tuple[str, ...]
