"""Records a stack's curves and decides when each run ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from pipeline.arrays import Array
from pipeline.training.spec import Job

# Data is scaled to about 1, so a weight this large, or an SSE grown this much, is beyond return.
BLOW_UP = 1e8


class Outcome(StrEnum):
    REACHED_TARGET = "reached_target"
    OUT_OF_EPOCHS = "out_of_epochs"
    OUT_OF_GRADIENTS = "out_of_gradients"
    STOPPED_EARLY = "stopped_early"
    DIVERGED = "diverged"


@dataclass(frozen=True)
class Trained:
    """`history` has `sse`, `gradients` (the cost up to that SSE) and perhaps `val_sse`.

    `final` has the same errors for `weights`, which may be later, earlier or averaged ones.
    """

    weights: Array
    history: dict[str, Array]
    outcome: Outcome
    gradients: int
    final: dict[str, float] = field(default_factory=dict)


class Monitor:
    """A run that ends is set aside as it stands. Its row goes on being computed, unread."""

    def __init__(self, jobs: Sequence[Job], w: Array) -> None:
        specs, task = [job.spec.train for job in jobs], jobs[0].dataset.task
        self._spec, self._rows = specs[0], jobs[0].rows
        self._curve, self._val_curve = task.curve, task.validation_curve
        shape = (self._spec.epochs, len(specs))
        self._history = {self._curve: np.empty(shape), "gradients": np.empty(shape, np.int64)}
        if jobs[0].dataset.validation:
            self._history[self._val_curve] = np.empty(shape)
        self._target = np.array([spec.target_sse for spec in specs])
        self._best_w = w.copy()
        self._best_val = np.full(len(specs), np.inf)
        self._best_epoch = np.zeros(len(specs), int)
        self._ended = np.zeros(len(specs), bool)
        self.trained: dict[int, Trained] = {}

    def record(self, epoch: int, w: Array, sse: Array, val_sse: Array | None, spent: Array) -> None:
        """Note the state before this epoch's updates, and end the runs that are done."""
        self._history[self._curve][epoch] = sse
        self._history["gradients"][epoch] = spent
        sse = self._history[self._curve][epoch]
        if epoch == 0:
            self._ceiling = BLOW_UP * np.maximum(sse, self._rows)
        if val_sse is not None:
            self._history[self._val_curve][epoch] = val_sse
            self._keep_best(epoch, w, val_sse)
        sound = sse <= self._ceiling
        going = sound & (sse >= self._target)
        if np.count_nonzero(going | self._ended) < len(sse):
            self._end(~sound, Outcome.DIVERGED, epoch, w, spent)
            self._end(~going, Outcome.REACHED_TARGET, epoch + 1, w, spent)
        if self._spec.patience:
            stale = epoch - self._best_epoch >= self._spec.patience
            self._end(stale, Outcome.STOPPED_EARLY, epoch + 1, w, spent)
        if self._spec.max_gradients:
            exhausted = spent >= self._spec.max_gradients
            self._end(exhausted, Outcome.OUT_OF_GRADIENTS, epoch + 1, w, spent)

    def finish(self, w: Array, val_sse: Array | None, spent: Array) -> None:
        """End the runs that lasted to the final update."""
        if val_sse is not None:
            self._keep_best(self._spec.epochs, w, val_sse)
        self._end(~self._ended, Outcome.OUT_OF_EPOCHS, self._spec.epochs, w, spent)

    def with_final_errors(
        self, trained: Sequence[Trained], sse: Array, val_sse: Array | None
    ) -> list[Trained]:
        """Add the errors of the saved weights. A run may diverge in its very last update."""
        errors = (
            {self._curve: sse} if val_sse is None else {self._curve: sse, self._val_curve: val_sse}
        )
        return [
            replace(
                each,
                final={key: float(values[run]) for key, values in errors.items()},
                outcome=each.outcome if sse[run] <= self._ceiling[run] else Outcome.DIVERGED,
            )
            for run, each in enumerate(trained)
        ]

    def _keep_best(self, epoch: int, w: Array, val_sse: Array) -> None:
        if self._spec.patience:
            better = val_sse < self._best_val
            self._best_val[better], self._best_epoch[better] = val_sse[better], epoch
            self._best_w[better] = w[better]

    def _end(self, runs: Array, outcome: Outcome, points: int, w: Array, spent: Array) -> None:
        for run in np.flatnonzero(runs & ~self._ended):
            self._ended[run] = True
            self.trained[int(run)] = Trained(
                weights=(self._best_w if self._spec.patience else w)[run].copy(),
                history={key: curve[:points, run].copy() for key, curve in self._history.items()},
                outcome=outcome if np.abs(w[run]).max() < BLOW_UP else Outcome.DIVERGED,
                gradients=int(spent[run]),
            )
