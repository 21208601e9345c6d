"""How long a comparison will take, and how long each entrant's steps do."""

from collections.abc import Sequence

from pipeline.compare.plan import Entry
from pipeline.compare.spec import CompareSpec
from pipeline.sweep.pace import seconds_by_kind
from pipeline.sweep.stacks import make_stacks
from pipeline.text import count
from pipeline.training import Job

TIMINGS = 3
TUNING_COST = 25  # About what tuning an entrant for both goals costs, in full runs.


def seconds_for_all_folds(entries: Sequence[Entry]) -> list[float]:
    """For each entry, the time on one core of a run on each fold that uses its whole allowance."""
    # The least of a few timings, since a first call or a busy moment can take several times longer.
    return [
        min(sum(seconds_by_kind(jobs, make_stacks(jobs))) for _ in range(TIMINGS))
        for jobs in map(_jobs, entries)
    ]


def rows_in_all_folds(entry: Entry) -> int:
    """How many rows those runs take gradients of."""
    return sum((job.spec.train.max_gradients or 1) * job.batch_rows for job in _jobs(entry))


def announcement(entries: Sequence[Entry], compare: CompareSpec, seconds: float) -> str:
    seconds *= compare.seeds + TUNING_COST / (compare.folds * compare.repeats)
    size, unit = (
        (3600, "hour") if seconds > 7200 else (60, "minute") if seconds > 120 else (1, "second")
    )
    return (
        f"Tuning {count(len({entry.name for entry in entries}), 'entrant')} for error and for "
        f"speed: about {count(max(1, round(seconds / size)), unit)} of training, or less if runs "
        "stop early."
    )


def _jobs(entry: Entry) -> list[Job]:
    """One fold stands for all, so that the jobs are of one kind and are timed together."""
    return [entry.job({}, entry.folds[-1], seed) for seed in range(len(entry.folds))]
