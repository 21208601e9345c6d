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
class CompareSpec:
    folds: Annotated[int, Range(2, 100, "[]")]
    repeats: Annotated[int, Range(1, 100, "[]")]
    trials: Annotated[int, Range(1, 4096, "[]")]
    seeds: Annotated[int, Range(1, 100, "[]")]
    inner_validation: Annotated[float, Range(0, 1, "()")]
    alpha: Annotated[float, Range(1e-6, 0.5, "[]")]


@dataclass(frozen=True)
class Request:
    """`runs` maps each run to the overrides that select it alone.

    `search` holds each optimizer's search space, less the settings that the user fixed.
    """

    runs: dict[RunSpec, tuple[str, ...]]
    tracking: TrackingSpec
    engine: EngineSpec
    compare: CompareSpec
    report: bool
    search: dict[str, dict[str, tuple[float, float]]]
    config: dict[str, Any]
    notes: tuple[str, ...]
