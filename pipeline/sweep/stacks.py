"""Counts what a job costs, and groups jobs into stacks that fit the processor's cache."""

import math
from collections.abc import Sequence

import numpy as np

from pipeline.grouping import grouped
from pipeline.models import SAMPLE_ROWS, ModuleSpec
from pipeline.training import Job

# A rule's arrays should stay in the cache. Whole tables and curves need only fit in memory.
CACHE_BYTES = 1_000_000
MEMORY_BYTES = 64_000_000
ARRAYS_OF_A_RULE = 8  # each as large as the weights
# With this many multiplications in a step, Python's share of the time is already small.
ENOUGH_WORK = 8_000_000
MAX_STACK = 300
WORTH_SPLITTING = 50  # runs in each part
ENOUGH_MICROSECONDS = 8000  # The same, for a step of a stack of modules.
MOST_MODULES = 16  # in a stack. With more, their signals leave the cache.
RULE_CALLS, RULE_PER_WEIGHT = 25.0, 0.004  # microseconds for Adam's step and the moving average


def step_microseconds(job: Job) -> float:
    """About what a step of this job takes alone on one core. It is counted, and never timed.

    It has one gradient, an update like Adam's, and its share of the epoch's measurements.
    """
    cost, weights = job.architecture.cost, job.architecture.layout.size
    curve_rows = min(job.rows, SAMPLE_ROWS) if job.estimates_curve else job.rows
    measured_rows = (curve_rows + len(job.dataset.validation or ())) / job.steps_per_epoch
    rows = job.batch_rows + measured_rows / 3  # Measuring needs no backward pass.
    return cost.calls + rows * cost.per_row + RULE_CALLS + RULE_PER_WEIGHT * weights


def make_stacks(jobs: Sequence[Job], workers: int = 1) -> list[list[int]]:
    """Indices into `jobs`, in stacks of even size, and enough of them to occupy the workers."""
    groups = grouped(range(len(jobs)), lambda index: jobs[index].stack_key())
    stacks = []
    for group in groups.values():
        longest = max((jobs[index] for index in group), key=lambda job: job.rows)
        count = math.ceil(len(group) / _largest_stack(longest))
        # Workers finish together if each gets as many of the group's stacks. But a small stack
        # spends its time on calls, so it is split only to give an idle worker something to do.
        share = workers if count > 1 else min(workers, len(group) // WORTH_SPLITTING)
        share = max(share, math.ceil(workers / len(groups)))
        count = min(len(group), math.ceil(count / share) * share)
        stacks += [part.tolist() for part in np.array_split(group, count)]
    return stacks


def _largest_stack(job: Job) -> int:
    """How many runs like this one a stack may hold."""
    layout, rule = job.architecture.layout, job.spec.optimizer.rule
    preprocessor, train = job.dataset.preprocessor, job.spec.train
    cached_bytes = ARRAYS_OF_A_RULE * np.dtype(train.dtype).itemsize * layout.size
    numbers_in_a_row = preprocessor.input_width + 3 * len(preprocessor.outputs)
    held_bytes = 8 * (job.rows * numbers_in_a_row + (10 if train.trace else 4) * train.epochs)
    if rule.limit("max_weights"):  # The rule keeps a few square matrices over all weights.
        held_bytes += 32 * layout.size**2
    elif rule.limit("max_width"):  # It keeps a few for each side of each tensor.
        held_bytes += 32 * sum(side**2 for tensor in layout.tensors for side in tensor.matrix_shape)
    if isinstance(job.spec.model, ModuleSpec):
        in_memory = MEMORY_BYTES // (held_bytes + cached_bytes)
        return max(1, min(_largest_stack_of_modules(job), in_memory))
    work = job.architecture.work_per_row * job.batch_rows
    limits = CACHE_BYTES // cached_bytes, MEMORY_BYTES // held_bytes, ENOUGH_WORK // work
    return max(1, min(MAX_STACK, *limits))


def _largest_stack_of_modules(job: Job) -> int:
    # A stacked pass rounds otherwise than a single one, which would hide a plug-in that mixes runs.
    if not job.spec.optimizer.rule.keeps_runs_apart:
        return 1
    return min(MOST_MODULES, int(ENOUGH_MICROSECONDS / step_microseconds(job)))
