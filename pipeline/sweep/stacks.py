"""Groups jobs into stacks that fit the processor's cache."""

import math
from collections.abc import Sequence

import numpy as np

from pipeline.training import Job

# A rule's arrays should stay in the cache. Whole tables and curves need only fit in memory.
CACHE_BYTES = 1_000_000
MEMORY_BYTES = 64_000_000
# With this many weights times rows in a step, Python's share of the time is already small.
ENOUGH_WORK = 8_000_000
MAX_STACK = 300
WORTH_SPLITTING = 50  # runs in each part


def make_stacks(jobs: Sequence[Job], workers: int = 1) -> list[list[int]]:
    """Indices into `jobs`, in stacks of even size, and enough of them to occupy the workers."""
    groups: dict[object, list[int]] = {}
    for index, job in enumerate(jobs):
        groups.setdefault(job.stack_key(), []).append(index)
    stacks = []
    for group in groups.values():
        count = math.ceil(
            len(group) / _largest_stack(max((jobs[i] for i in group), key=lambda job: job.rows))
        )
        # Workers finish together if each gets as many of the group's stacks. But a small stack
        # spends its time on calls, so it is split only to give an idle worker something to do.
        share = workers if count > 1 else min(workers, len(group) // WORTH_SPLITTING)
        share = max(share, math.ceil(workers / len(groups)))
        count = min(len(group), math.ceil(count / share) * share)
        stacks += [part.tolist() for part in np.array_split(group, count)]
    return stacks


def _largest_stack(job: Job) -> int:
    layout, itemsize = job.layout, np.dtype(job.spec.train.dtype).itemsize
    working = 8 * itemsize * layout.size
    held = 8 * (job.rows * (layout.widths[0] + 3 * layout.widths[-1]) + 4 * job.spec.train.epochs)
    rule = job.spec.optimizer.rule
    if rule.limit("max_weights") or rule.limit("max_width"):  # The rule keeps square matrices.
        side = layout.size if rule.limit("max_weights") else sum(layout.widths)
        held += 32 * side**2
    work = layout.size * job.batch_rows
    return max(1, min(MAX_STACK, CACHE_BYTES // working, MEMORY_BYTES // held, ENOUGH_WORK // work))
