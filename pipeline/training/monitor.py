"""Records a stack's curves and decides when each run ends."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.optimizers.step import BLOW_UP
from pipeline.training.spec import Job
from pipeline.training.stack import Measurement
from pipeline.training.traces import Tracer


class Outcome(StrEnum):
    REACHED_TARGET = "reached_target"
    OUT_OF_EPOCHS = "out_of_epochs"
    OUT_OF_GRADIENTS = "out_of_gradients"
    STOPPED_EARLY = "stopped_early"
    DIVERGED = "diverged"


@dataclass(frozen=True)
class Trained:
    """`history` has the task's curves, any traces, and in `gradients` the cost up to each point.

    `final` has the same errors for `state`, which may be a later, an earlier or an averaged one.
    """

    state: Array
    history: dict[str, Array]
    outcome: Outcome
    gradients: int
    times: tuple[float, float]  # when its stack began, and when it ended, as Unix times
    steps: int
    final: dict[str, float] = field(default_factory=dict)


class Monitor:
    """`trained` holds the runs that have ended, by their place among the jobs."""

    def __init__(self, jobs: Sequence[Job], states: Array, tracer: Tracer | None) -> None:
        task, self._spec, self._tracer = jobs[0].dataset.task, jobs[0].spec.train, tracer
        self._curve, self._validation_curve = task.curve, task.validation_curve
        shape = (self._spec.epochs, len(jobs))
        self._history = {self._curve: np.empty(shape), "gradients": np.empty(shape, np.int64)}
        if jobs[0].dataset.validation:
            self._history[self._validation_curve] = np.empty(shape)
        self._target = np.array([job.spec.train.target_sse for job in jobs])
        self._ceiling = BLOW_UP * np.array([job.rows for job in jobs], float)
        self._best_states = states.copy()
        self._best_loss = np.full(len(jobs), np.inf)
        self._best_epoch = np.zeros(len(jobs), int)
        self._steps_per_epoch = [job.steps_per_epoch for job in jobs]
        self._started = time.time()
        self.trained: dict[int, Trained] = {}

    def record(self, epoch: int, now: Measurement) -> list[int]:
        """Note the state before this epoch's updates. Returns the runs that end here."""
        # A slice is much quicker than an index.
        runs: Any = slice(None) if len(now.runs) == len(self._target) else now.runs
        spec, loss = self._spec, now.loss.astype(float, copy=False)
        if spec.patience:
            self._keep_best(epoch, now)
        if epoch == spec.epochs:
            return self._end(now, epoch, {Outcome.OUT_OF_EPOCHS: np.ones(len(loss), bool)})
        self._history[self._curve][epoch, runs] = now.recorded_loss
        self._history["gradients"][epoch, runs] = now.spent
        if now.validation_loss is not None:
            self._history[self._validation_curve][epoch, runs] = now.validation_loss
        if epoch == 0:
            self._ceiling[runs] = np.maximum(self._ceiling[runs], BLOW_UP * loss)
        reasons = {
            Outcome.DIVERGED: ~(loss <= self._ceiling[runs]),
            Outcome.REACHED_TARGET: loss < self._target[runs],
        }
        if spec.patience:
            reasons[Outcome.STOPPED_EARLY] = self._best_epoch[runs] <= epoch - spec.patience
        if spec.max_gradients:
            reasons[Outcome.OUT_OF_GRADIENTS] = now.spent >= spec.max_gradients
        return (
            self._end(now, epoch, reasons) if any(map(np.count_nonzero, reasons.values())) else []
        )

    def results(self, losses_of: Callable[[Array], tuple[Array, Array | None]]) -> list[Trained]:
        """All runs, with the losses of their saved weights. The last update may have diverged."""
        trained = [self.trained[run] for run in range(len(self._target))]
        loss, validation_loss = losses_of(np.array([run.state for run in trained]))
        curves = {self._curve: loss, self._validation_curve: validation_loss}
        return [
            replace(
                each,
                final={
                    key: float(curve[run]) for key, curve in curves.items() if curve is not None
                },
                outcome=each.outcome if loss[run] <= self._ceiling[run] else Outcome.DIVERGED,
            )
            for run, each in enumerate(trained)
        ]

    def _keep_best(self, epoch: int, now: Measurement) -> None:
        assert now.validation_loss is not None
        is_better = now.validation_loss < self._best_loss[now.runs]
        runs = now.runs[is_better]
        self._best_loss[runs], self._best_epoch[runs] = now.validation_loss[is_better], epoch
        self._best_states[runs] = now.states[is_better]

    def _end(self, now: Measurement, epoch: int, reasons: dict[Outcome, Array]) -> list[int]:
        """End each run for the first of the reasons that holds for it."""
        rows = np.flatnonzero(np.any(list(reasons.values()), axis=0))
        is_sound = np.abs(now.states[rows]).max(axis=1) < BLOW_UP
        for row, run, sound in zip(rows, now.runs[rows].tolist(), is_sound, strict=True):
            outcome = next(outcome for outcome, holds in reasons.items() if holds[row])
            points = epoch if outcome is Outcome.DIVERGED else epoch + 1
            state = self._best_states[run] if self._spec.patience else now.states[row]
            history = {key: curve[:points, run].copy() for key, curve in self._history.items()}
            if self._tracer:
                history |= self._tracer.curves(run, points)
            self.trained[run] = Trained(
                state=state.copy(),
                history=history,
                outcome=outcome if sound else Outcome.DIVERGED,
                gradients=int(now.spent[row]),
                times=(self._started, time.time()),
                steps=epoch * self._steps_per_epoch[run],
            )
        return now.runs[rows].tolist()
