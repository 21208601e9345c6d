"""Takes the first steps of jobs, to see how long they will take and whether they fail."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from pipeline.grouping import grouped
from pipeline.models import ModuleSpec
from pipeline.sweep.stacks import step_microseconds
from pipeline.training import REPORTED_STEPS, Job, run_stack, with_working_copies

FEWEST_STEPS = 2
ENOUGH_SECONDS = 0.01


class _MeasuredError(Exception):
    """Ends the timed run."""


def seconds_by_kind(jobs: Sequence[Job], stacks: Sequence[Sequence[int]]) -> Iterator[float]:
    """The time on one core of each kind of stack, if no run stops early."""
    for alike in grouped(stacks, lambda stack: jobs[stack[0]].stack_key()).values():
        sample = [jobs[index] for index in alike[0]]
        first, runs = sample[0], sum(map(len, alike))
        if isinstance(first.spec.model, ModuleSpec):  # Timing one may take seconds and gigabytes.
            steps = first.spec.train.epochs * first.steps_per_epoch
            yield runs * steps * step_microseconds(first) / 1e6
        else:
            yield _stack_seconds(sample) * runs / len(sample)


def early_fault(job: Job) -> BaseException | None:
    """What the job raises in its first steps, if anything."""
    steps = itertools.count()

    def note(share: float) -> None:
        if next(steps) == FEWEST_STEPS:
            raise _MeasuredError

    try:
        run_stack(with_working_copies([job]), note)
    except (Exception, SystemExit) as error:
        return None if isinstance(error, _MeasuredError) else error
    return None


def _stack_seconds(jobs: Sequence[Job]) -> float:
    times: list[float] = []
    shares: list[float] = []

    def note(share: float) -> None:
        times.append(time.perf_counter())
        shares.append(share)
        has_enough = len(times) > FEWEST_STEPS and times[-1] - times[1] > ENOUGH_SECONDS
        if has_enough or len(times) == REPORTED_STEPS:
            raise _MeasuredError

    jobs[0].architecture.prepare(np.dtype(jobs[0].spec.train.dtype))  # This is no part of the pace.
    start = time.perf_counter()
    # A plug-in's own failure is reported when its runs are trained.
    with suppress(Exception, SystemExit):
        run_stack(with_working_copies(jobs), note)
    if len(times) <= FEWEST_STEPS or shares[-1] == shares[1]:
        return time.perf_counter() - start
    # The first step is left out: it fills caches, and some rules do other work in it.
    training = (times[-1] - times[1]) / (shares[-1] - shares[1])
    return training + 2 * (times[0] - start)  # Testing takes about as long as setting up.
