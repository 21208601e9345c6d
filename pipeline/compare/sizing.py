"""Fits a comparison to its network's cost. That is counted, so every machine chooses alike."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from pipeline.compare.spec import CompareSpec
from pipeline.sweep import step_microseconds
from pipeline.training import Job

USUAL_STEPS = 5000  # of a run that stops early
# From so many counted seconds of a run upwards, the usual protocol gives way to these.
SMALLER = {
    3: {"repeats": 1, "trials": 8},
    15: {"repeats": 1, "trials": 4},
    120: {"folds": 3, "repeats": 1, "trials": 4},
}
# The seeds of a network with so few weights differ widely, and with so few microseconds in a step
# more of them cost little.
TINY_WEIGHTS, TINY_STEP, SEEDS_IF_TINY = 200, 100, 5


def sized(protocol: CompareSpec, auto_keys: Collection[str], jobs: Iterable[Job]) -> CompareSpec:
    """The protocol with its `auto` keys fitted to the costliest job, whatever its optimizer."""
    job = max(jobs, key=_seconds)
    size: dict[str, Any] = {}
    for least_seconds, smaller in SMALLER.items():
        if _seconds(job) >= least_seconds:
            size = smaller
    if job.architecture.layout.size < TINY_WEIGHTS and step_microseconds(job) < TINY_STEP:
        size = {"seeds": SEEDS_IF_TINY}
    return replace(protocol, **{key: size[key] for key in size if key in auto_keys})


def is_costly(job: Job) -> bool:
    return _seconds(job) >= min(SMALLER)


def _seconds(job: Job) -> float:
    train = job.spec.train
    steps = train.max_gradients or train.epochs * job.steps_per_epoch
    return 1e-6 * step_microseconds(job) * min(steps, USUAL_STEPS if train.patience else math.inf)
