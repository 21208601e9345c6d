"""The one training loop. A single run is a stack of one."""

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from pipeline.training.monitor import Monitor, Trained
from pipeline.training.spec import Job
from pipeline.training.stack import Stack

REPORTED_STEPS = 16  # Enough for a caller to measure the pace.
REPORT_SECONDS = 0.2


@np.errstate(all="ignore")  # Overflow is an outcome here: the monitor reports it as divergence.
def train(jobs: Sequence[Job], progress: Callable[[float], None] | None = None) -> list[Trained]:
    """Train jobs that share a `stack_key`. `progress` is told the share that is done."""
    stack = Stack(jobs)
    monitor = Monitor(jobs, stack.saved, stack.tracer)
    report_progress = _progress_reporter(jobs, stack, monitor, progress)
    while True:
        # Runs with more rows have more steps in an epoch, so their epochs start at other steps.
        for steps_per_epoch in stack.epoch_lengths:
            epoch, batch = divmod(stack.step.t, steps_per_epoch)
            if batch == 0:
                ended = monitor.record(epoch, stack.measure(steps_per_epoch))
                if len(monitor.trained) == len(jobs):
                    return monitor.results(stack.final_losses)
                stack.drop(ended)
                stack.start_epoch(epoch, steps_per_epoch)
        report_progress()
        stack.update()


def _progress_reporter(
    jobs: Sequence[Job], stack: Stack, monitor: Monitor, progress: Callable[[float], None] | None
) -> Callable[[], None]:
    """A function to call before each step. It reports the first steps, and then now and again."""
    settings, step = jobs[0].spec.train, stack.step
    steps = settings.epochs * max(stack.epoch_lengths)
    allowance, due = settings.max_gradients or math.inf, 0.0

    def report() -> None:
        nonlocal due
        if progress and (step.t < REPORTED_STEPS or time.monotonic() > due):
            due = time.monotonic() + REPORT_SECONDS
            share = min(1, max(step.t / steps, step.spent.mean() / allowance))
            # A run that has ended is wholly done. In the first steps, that would distort the pace.
            ended = len(monitor.trained) / len(jobs) if step.t >= REPORTED_STEPS else 0
            progress(ended + (1 - ended) * share)

    return report
