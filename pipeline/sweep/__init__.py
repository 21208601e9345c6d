"""From checked settings to recorded runs: reuse, stack, spread over workers, record."""

from pipeline.sweep.console import Console
from pipeline.sweep.identity import identity
from pipeline.sweep.plan import check_jobs, load_sources, make_jobs, why_unfit, without_unfit
from pipeline.sweep.recorder import Recorder, config_text
from pipeline.sweep.request import MAX_RUNS, EngineSpec, SweepRequest
from pipeline.sweep.reuse import train_missing
from pipeline.sweep.runner import Runner
from pipeline.sweep.stacks import step_microseconds

__all__ = [
    "MAX_RUNS",
    "Console",
    "EngineSpec",
    "Recorder",
    "Runner",
    "SweepRequest",
    "check_jobs",
    "config_text",
    "identity",
    "load_sources",
    "make_jobs",
    "step_microseconds",
    "train_missing",
    "why_unfit",
    "without_unfit",
]
