"""The one loop, with its schedules, stop rules and test metrics."""

from pipeline.training.metrics import BANDS, baselines, score
from pipeline.training.model import Model, pack
from pipeline.training.monitor import Outcome
from pipeline.training.result import RunResult, run_stack
from pipeline.training.schedules import SCHEDULES, Schedule
from pipeline.training.spec import Job, OptimizerSpec, RunSpec, Seed, TrainSpec

__all__ = [
    "BANDS",
    "SCHEDULES",
    "Job",
    "Model",
    "OptimizerSpec",
    "Outcome",
    "RunResult",
    "RunSpec",
    "Schedule",
    "Seed",
    "TrainSpec",
    "baselines",
    "pack",
    "run_stack",
    "score",
]
