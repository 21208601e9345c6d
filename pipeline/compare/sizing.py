"""Fits a comparison to its network's cost. That is counted, so every machine chooses alike."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from pipeline.compare.spec import CompareSpec
from pipeline.sweep.stacks import step_microseconds
from pipeline.training import Job

SIZED_KEYS = ("folds", "repeats", "trials", "seeds")  # Each of these may be `auto`.
USUAL_STEPS = 5000  # of a run that stops early
# From so many counted seconds of a run upwards, the usual protocol gives way to these.
SMALLER = {
    3: {"repeats": 1, "trials": 8},
    15: {"repeats": 1, "trials": 4},
    120: {"folds": 3, "repeats": 1, "trials": 4},
}
# With so few multiplications in a step, seeds differ widely and more of them cost next to nothing.
TINY_STEP, SEEDS_IF_TINY = 30_000, 5


def sized(protocol: CompareSpec, auto_keys: Collection[str], jobs: Iterable[Job]) -> CompareSpec:
    """The protocol with its `auto` keys fitted to the costliest job, whatever its optimizer."""
    job = max(jobs, key=_seconds)
    size: dict[str, int] = {}
    for least_seconds, smaller in SMALLER.items():
        if _seconds(job) >= least_seconds:
            size = smaller
    is_tiny = job.batch_rows * job.architecture.work_per_row < TINY_STEP
    if is_tiny and step_microseconds(job) < 100:
        size = {"seeds": SEEDS_IF_TINY}
    return replace(protocol, **{key: size[key] for key in size if key in auto_keys})  # type: ignore[arg-type]


def is_costly(job: Job) -> bool:
    return _seconds(job) >= min(SMALLER)


def _seconds(job: Job) -> float:
    train = job.spec.train
    steps = train.max_gradients or train.epochs * job.steps_per_epoch
    return 1e-6 * step_microseconds(job) * min(steps, USUAL_STEPS if train.patience else math.inf)
