"""The one loop, with its schedules, stop rules and test metrics."""

from pipeline.training.loop import REPORTED_STEPS
from pipeline.training.members import member_jobs
from pipeline.training.model import (
    Member,
    Model,
    averaged_files,
    pack,
    prediction_columns,
    saved_preprocessor,
)
from pipeline.training.monitor import Outcome
from pipeline.training.result import RunResult, run_stack
from pipeline.training.schedules import SCHEDULES, Schedule
from pipeline.training.spec import Job, OptimizerSpec, RunSpec, Seed, TrainSpec, with_working_copies
from pipeline.training.traces import TRACES

__all__ = [
    "REPORTED_STEPS",
    "SCHEDULES",
    "TRACES",
    "Job",
    "Member",
    "Model",
    "OptimizerSpec",
    "Outcome",
    "RunResult",
    "RunSpec",
    "Schedule",
    "Seed",
    "TrainSpec",
    "averaged_files",
    "member_jobs",
    "pack",
    "prediction_columns",
    "run_stack",
    "saved_preprocessor",
    "with_working_copies",
]
