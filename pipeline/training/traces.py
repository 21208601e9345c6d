"""What `train.trace=true` records. It needs only weights and gradients, so it suits any rule."""

from collections.abc import Sequence

import numpy as np

from pipeline.arrays import Array
from pipeline.training.spec import Job

TRACES = {
    "grad_norm": "Gradient norm",
    "step_norm": "Step length",
    "weight_norm": "Weight norm",
    "step_cosine": "Cosine between steps",
}


class Tracer:
    """Averages each trace over the steps of each epoch. Runs go by their place among the jobs."""

    def __init__(self, jobs: Sequence[Job], w: Array) -> None:
        self._steps_per_epoch = np.array([job.steps_per_epoch for job in jobs])
        shape = (len(jobs), jobs[0].spec.train.epochs, len(TRACES))
        self._sums, self._counts = np.zeros(shape), np.zeros(shape, np.int32)
        self._last_changes = np.zeros_like(w)

    def record(self, step: int, runs: Array, w: Array, gradient: Array, change: Array) -> None:
        """Note the step of this number, counted from 0, which added `change` to `w`."""
        last = self._last_changes[runs]
        self._last_changes[runs] = change
        # This is NaN for the first step, and next to a step of no length.
        cosine = np.clip(np.vecdot(change, last) / (_norm(change) * _norm(last)), -1, 1)
        values = np.column_stack([_norm(gradient), _norm(change), _norm(w), cosine])
        is_known, epochs = ~np.isnan(values), step // self._steps_per_epoch[runs]
        self._sums[runs, epochs] += np.where(is_known, values, 0)
        self._counts[runs, epochs] += is_known

    def curves(self, run: int, epochs: int) -> dict[str, Array]:
        """A run's traces. They are NaN for the epoch before whose steps it was stopped."""
        means = self._sums[run, :epochs] / self._counts[run, :epochs]
        return dict(zip(TRACES, means.T, strict=True))


def _norm(rows: Array) -> Array:
    return np.sqrt(np.vecdot(rows, rows))
