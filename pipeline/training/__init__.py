"""The one loop, with its schedules, stop rules and test metrics."""

from pipeline.training.loop import REPORTED_STEPS
from pipeline.training.members import member_jobs
from pipeline.training.model import Member, Model, pack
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
    "member_jobs",
    "pack",
    "run_stack",
    "with_working_copies",
]
