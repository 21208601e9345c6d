"""Trains a stack, then tests each of its runs."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from pipeline import refusals
from pipeline.arrays import Array
from pipeline.training.loop import train
from pipeline.training.model import Member
from pipeline.training.monitor import Outcome, Trained
from pipeline.training.spec import Job

_thread_pools = cache(ThreadpoolController)


class ProcessorTime(NamedTuple):
    """Seconds of processor time in training, without loading the network and without testing."""

    stack: float
    share: float  # this run's part of that, by the steps that it took


@dataclass(frozen=True)
class RunResult:
    """A diverged run keeps its history up to the divergence, and has no model and no errors."""

    outcome: Outcome
    history: dict[str, Array]
    metrics: dict[str, float]
    times: tuple[float, float]
    steps: int
    processor_time: ProcessorTime
    model: Member | None = None
    predicted: Array | None = None


def run_stack(
    jobs: Sequence[Job], progress: Callable[[float], None] | None = None
) -> list[RunResult]:
    """Train and test jobs that share a `stack_key`."""
    jobs[0].architecture.prepare(np.dtype(jobs[0].spec.train.dtype))
    # BLAS orders its sums by the number of threads, and results must not depend on that.
    with _thread_pools().limit(limits=1, user_api="blas"):
        started = time.process_time()
        trained = train(jobs, progress)
        seconds = time.process_time() - started
        if not jobs[0].spec.optimizer.rule.keeps_runs_apart and len(jobs) > 1:
            _require_independence(jobs, trained[-1])
        per_step = seconds / max(1, sum(run.steps for run in trained))
        return [
            _test(job, run, ProcessorTime(seconds, per_step * run.steps))
            for job, run in zip(jobs, trained, strict=True)
        ]


def _require_independence(jobs: Sequence[Job], last_run: Trained) -> None:
    """A plug-in can pass the short check and still mix runs later in training."""
    # NumPy may round otherwise in a stack of another size. So a run that differs alone gets a
    # second try, in a stack of the same size with other neighbours: copies of itself.
    curve = jobs[-1].dataset.task.curve
    for size in (1, len(jobs)):
        again = train([jobs[-1]] * size)[-1]
        if np.array_equal(again.history[curve], last_run.history[curve]):
            return
    raise refusals.runs_interfere(jobs[-1].spec.optimizer.name)


def _test(job: Job, trained: Trained, processor_time: ProcessorTime) -> RunResult:
    dataset = job.dataset
    task, curve = dataset.task, trained.history[dataset.task.curve]
    metrics = {"epochs": float(len(curve)), "gradient_evaluations": float(trained.gradients)}
    costs = trained.times, trained.steps, processor_time
    if trained.outcome is Outcome.DIVERGED:
        return RunResult(trained.outcome, trained.history, metrics, *costs)
    model = Member(job.architecture, trained.state, dataset.preprocessor)
    metrics[task.final_loss.key] = trained.final[task.curve]
    metrics[f"best_{task.curve}"] = float(curve.min())
    predicted = model.predict(dataset.test.x)
    trained_on = dataset.train.measured
    if dataset.test:
        test = task.score(dataset.test.measured, predicted, trained_on)
        metrics |= {f"test_{key}": value for key, value in test.items()}
    if dataset.validation:
        rows = dataset.validation
        validation = task.score(rows.measured, model.predict(rows.x), trained_on)
        # In scaled units, like the curve of that name.
        validation[task.curve] = trained.final[task.validation_curve]
        metrics |= {f"val_{key}": value for key, value in validation.items() if np.isfinite(value)}
    return RunResult(trained.outcome, trained.history, metrics, *costs, model, predicted)
