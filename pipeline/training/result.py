"""Trains a stack, then tests each of its runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from pipeline.errors import PipelineError
from pipeline.network import Array
from pipeline.training.loop import train
from pipeline.training.metrics import score
from pipeline.training.model import Model
from pipeline.training.monitor import Outcome, Trained
from pipeline.training.spec import Job

_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class RunResult:
    """A diverged run keeps its history up to the divergence, and has no model and no errors."""

    outcome: Outcome
    history: dict[str, Array]
    metrics: dict[str, float]
    model: Model | None = None
    predicted: Array | None = None


def run_stack(
    jobs: Sequence[Job], progress: Callable[[float], None] | None = None
) -> list[RunResult]:
    """Train and test jobs that share a `stack_key`."""
    # BLAS orders its sums by the number of threads, and results must not depend on that.
    with _thread_pools().limit(limits=1, user_api="blas"):
        trained = train(jobs, progress)
        if jobs[0].spec.optimizer.rule.digest and len(jobs) > 1:
            _require_same_alone(jobs[-1], trained[-1])
        return [_test(job, run) for job, run in zip(jobs, trained, strict=True)]


def _require_same_alone(job: Job, stacked: Trained) -> None:
    """A plug-in can pass the short check and still mix runs later in training."""
    [alone] = train([job])
    if not np.array_equal(alone.history["sse"], stacked.history["sse"]):
        raise PipelineError(
            f"{job.spec.optimizer.name} gives other numbers alone than beside other runs. Keep "
            "axis 0 in every sum and norm, and take random numbers from step.noise()."
        )


def _test(job: Job, trained: Trained) -> RunResult:
    spec, dataset = job
    sse = trained.history["sse"]
    metrics = {"epochs": float(len(sse)), "gradient_evaluations": float(trained.gradients)}
    if trained.outcome is Outcome.DIVERGED:
        return RunResult(trained.outcome, trained.history, metrics)
    model = Model(
        job.layout, spec.model.activation, spec.model.output, trained.weights, dataset.preprocessor
    )
    predicted = model.predict(dataset.test.x)
    metrics |= {"final_sse": float(sse[-1]), "best_sse": float(sse.min())}
    metrics |= {
        f"test_{key}": value for key, value in score(dataset.test.measured, predicted).items()
    }
    if dataset.validation:
        errors = score(dataset.validation.measured, model.predict(dataset.validation.x))
        # `val_sse` names the curve.
        metrics |= {f"val_{key}": value for key, value in errors.items() if key != "sse"}
    return RunResult(trained.outcome, trained.history, metrics, model, predicted)
