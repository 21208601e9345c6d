"""From checked settings to recorded runs: reuse, stack, spread over workers, record."""

from pipeline.sweep.console import Console
from pipeline.sweep.identity import identity
from pipeline.sweep.plan import check_jobs, load_sources, make_jobs
from pipeline.sweep.recorder import Recorder, config_text
from pipeline.sweep.request import MAX_RUNS, CompareSpec, EngineSpec, Request
from pipeline.sweep.runner import Runner

__all__ = [
    "MAX_RUNS",
    "CompareSpec",
    "Console",
    "EngineSpec",
    "Recorder",
    "Request",
    "Runner",
    "check_jobs",
    "config_text",
    "identity",
    "load_sources",
    "make_jobs",
]
