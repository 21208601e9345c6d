"""The one training loop. A single run is a stack of one."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from pipeline.arrays import Array
from pipeline.network import Loss, Network, draw_start, stack_inputs, stack_targets
from pipeline.optimizers import Step
from pipeline.training.monitor import Monitor, Trained
from pipeline.training.spec import Job, RunSpec

REPORTED_STEPS = 16  # Enough for a caller to measure the pace.
REPORT_SECONDS = 0.2


@np.errstate(all="ignore")  # Overflow is an outcome here: the monitor reports it as divergence.
def train(jobs: Sequence[Job], progress: Callable[[float], None] | None = None) -> list[Trained]:
    """Train jobs that share a `stack_key`. `progress` is told the share that is done."""
    first, specs = jobs[0], [job.spec for job in jobs]
    rule, model, settings = first.spec.optimizer.rule, first.spec.model, first.spec.train
    dtype = np.dtype(settings.dtype)

    def column(values: list[float | None]) -> Array | None:
        return None if values[0] is None else np.array(values, dtype)[:, None]

    network = Network(first.layout, model.activation, model.output)
    w, x, y = _start(jobs, dtype)
    l2 = column([spec.optimizer.l2 or None for spec in specs])
    clip = column([spec.train.clip_norm for spec in specs])
    loss = Loss(network, x, y, model.loss == "mse", l2, clip)
    step = Step(loss, first.layout, w, [spec.seed for spec in specs])
    knobs = rule.bind([dict(spec.optimizer.settings) for spec in specs], dtype)
    learning_rate = _scheduled(specs, knobs.get("lr"))
    validate = _validator(jobs, network, dtype)
    next_epoch = _batches(jobs, loss, x, y)
    ema = column([spec.train.ema for spec in specs])
    monitor = Monitor(jobs, w)

    report_progress = _progress_reporter(first, step, progress)
    kept = w  # What is validated and saved: the weights, or their moving average.
    for epoch in range(settings.epochs):
        spent = step.spent
        monitor.record(epoch, kept, loss.sse(w), validate(kept), spent)
        if len(monitor.trained) == len(jobs):
            break
        if learning_rate:
            knobs["lr"] = learning_rate(epoch, spent)
        for _ in next_epoch():
            report_progress()
            step.t += 1
            w = rule.function(w, step, **knobs).astype(dtype, copy=False)
            kept = w if ema is None or step.t == 1 else ema * kept + (1 - ema) * w
    monitor.finish(kept, validate(kept), step.spent)
    trained = [monitor.trained[run] for run in range(len(jobs))]
    saved = np.array([run.weights for run in trained])
    return monitor.with_final_errors(trained, loss.sse(saved), validate(saved))


def _progress_reporter(
    job: Job, step: Step, progress: Callable[[float], None] | None
) -> Callable[[], None]:
    """A function to call before each step. It reports the first steps, and then now and again."""
    steps = job.spec.train.epochs * job.steps_per_epoch
    allowance, due = job.spec.train.max_gradients or math.inf, 0.0

    def report() -> None:
        nonlocal due
        if progress and (step.t < REPORTED_STEPS or time.monotonic() > due):
            due = time.monotonic() + REPORT_SECONDS
            progress(min(1, max(step.t / steps, step.spent.mean() / allowance)))

    return report


def _start(jobs: Sequence[Job], dtype: np.dtype) -> tuple[Array, Array, Array]:
    """First weights, inputs and noisy targets. Each run draws from its own seed."""
    rng, layout = np.random.RandomState(0), jobs[0].layout
    weights, targets = [], []
    for spec, dataset in jobs:
        rng.seed(spec.seed)  # Much cheaper than a new generator.
        y = dataset.train.y
        targets.append(y + spec.model.label_noise * rng.rand(*y.T.shape).T)
        weights.append(draw_start(spec.model, layout, rng))
    x = stack_inputs([job.dataset.train.x for job in jobs], dtype)
    return np.array(weights, dtype), x, stack_targets(targets, dtype)


def _batches(jobs: Sequence[Job], loss: Loss, x: Array, y: Array) -> Callable[[], Iterator[None]]:
    """A function that takes `loss` through one epoch's batches, then back to all the rows."""
    rows, size = jobs[0].rows, jobs[0].batch_rows
    if size == rows:
        return lambda: iter((None,))
    rngs = [np.random.default_rng(job.spec.seed) for job in jobs]
    flat_x, flat_y = x.reshape(len(x), -1), y.reshape(len(y), -1)

    def epoch() -> Iterator[None]:
        order = np.array([rng.permutation(rows) + run * rows for run, rng in enumerate(rngs)])
        for start in range(0, rows, size):
            batch = order[:, start : start + size]
            loss.use_batch(flat_x.take(batch, axis=1), flat_y.take(batch, axis=1))
            yield
        loss.use_batch(x, y)

    return epoch


def _scheduled(specs: Sequence[RunSpec], lr: Array | None) -> Callable[[int, Array], Array] | None:
    """A function that gives an epoch's lr column, or None if it never changes."""
    schedules = [spec.schedule for spec in specs]
    if lr is None or all(each.name == "constant" and not each.warmup for each in schedules):
        return None
    epochs, allowance = specs[0].train.epochs, specs[0].train.max_gradients
    rates = lr * np.array([schedule.factors(epochs) for schedule in schedules], lr.dtype)
    runs = np.arange(len(specs))

    def at(epoch: int, spent: Array) -> Array:
        if not allowance:
            return rates[:, epoch, None]
        # A rule that spends its allowance in fewer epochs still sees the whole schedule.
        return rates[runs, np.clip(spent * epochs // allowance, epoch, epochs - 1), None]

    return at


def _validator(
    jobs: Sequence[Job], network: Network, dtype: np.dtype
) -> Callable[[Array], Array | None]:
    splits = [job.dataset.validation for job in jobs if job.dataset.validation]
    if not splits:
        return lambda w: None
    x = stack_inputs([split.x for split in splits], dtype)
    y = stack_targets([split.y for split in splits], dtype)
    return lambda w: network.evaluate(w, x, y, gradient=False)[0]
