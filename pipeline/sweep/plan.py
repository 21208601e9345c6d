"""Reads the data, and refuses a sweep that cannot work before anything trains."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.datasets import Dataset, Source
from pipeline.errors import PipelineError
from pipeline.models import ModuleSpec
from pipeline.optimizers import check_stacking
from pipeline.sweep.console import Console
from pipeline.sweep.pace import early_fault
from pipeline.tables import DataSpec, Loader
from pipeline.training import TRACES, Job, RunSpec

MAX_WEIGHTS = 20_000_000
USUAL_EPOCHS = 1000  # What is assumed of a run that may reach its target at any time.


def load_sources(
    specs: Iterable[RunSpec], loader: Loader, console: Console
) -> dict[DataSpec, Source]:
    """Split each table once, and say what was read."""
    sources = {data: loader.load(data) for data in dict.fromkeys(spec.data for spec in specs)}
    # Twenty splits of one table need one line, not twenty.
    tables = {replace(data, split_seed=0): source for data, source in reversed(sources.items())}
    for source in reversed(tables.values()):
        console.say(source.summary)
    notes = (note for source in tables.values() for note in source.notes)
    for note in dict.fromkeys(notes):
        console.say(f"Note: {note}")
    return sources


def make_jobs(specs: Iterable[RunSpec], sources: Mapping[DataSpec, Source]) -> list[Job]:
    datasets: dict[tuple[DataSpec, str, bool], Dataset] = {}
    jobs = []
    for spec in specs:
        scaling, takes_tokens = spec.model.scaling, spec.model.takes_tokens
        if (key := (spec.data, scaling, takes_tokens)) not in datasets:
            datasets[key] = sources[spec.data].dataset(scaling, takes_tokens)
        jobs.append(Job(spec, datasets[key]))
    return jobs


def check_jobs(jobs: Iterable[Job]) -> None:
    """Refuse networks and plug-ins that cannot be trained."""
    checked = set()
    for job in {job.stack_key(): job for job in jobs}.values():
        if (size := job.architecture.layout.size) > MAX_WEIGHTS:
            raise PipelineError(
                f"The network has {size:,} weights; the limit is {MAX_WEIGHTS:,}. "
                f"{how_to_shrink(job)}."
            )
        if reason := why_unfit(job):
            raise PipelineError(reason)
        rule, settings = job.spec.optimizer.rule, dict(job.spec.optimizer.settings)
        dtype = job.spec.train.dtype
        if rule.digest and (key := (*job.stack_key()[:2], dtype)) not in checked:
            check_stacking(rule, settings, dtype)
            checked.add(key)


def check_disk(jobs: Sequence[Job], history_points: int | None, outputs: Path) -> None:
    """Refuse a sweep that would not fit even if its runs stopped as early as they may."""
    needed = 0
    for job in jobs:
        train, dataset = job.spec.train, job.dataset
        limits = (train.epochs, train.patience, train.max_gradients)
        epochs = min(filter(None, (*limits, USUAL_EPOCHS if train.target_sse else None)))
        curves, seen_rows = 2 if dataset.validation else 1, job.rows + len(dataset.validation or ())
        curves += len(TRACES) if train.trace else 0
        database = 250 * curves * min(epochs, history_points or epochs) + 15_000
        predictions = 40 * len(dataset.test) * len(dataset.preprocessor.outputs)
        model = 8 * (job.architecture.layout.size + job.architecture.buffers.size)
        files = 8 * (curves + 1) * epochs + model + predictions + 16 * seen_rows
        needed += database + files + 25_000
    free = shutil.disk_usage(next(p for p in (outputs, *outputs.parents) if p.exists())).free
    if needed > free:
        raise PipelineError(
            f"These {len(jobs):,} runs need about {needed / 1e6:,.0f} MB, but the disk that holds "
            f"{outputs} has {free / 1e6:,.0f} MB free. Make room, run fewer, or log shorter curves "
            "with tracking.history_points=100."
        )


def without_unfit(jobs: Sequence[Job], console: Console) -> list[Job]:
    """Skip the jobs whose optimizer cannot train their network, and say why. One must be left."""
    reasons = {key: why_unfit(job) for key, job in {job.stack_key(): job for job in jobs}.items()}
    if not (said := dict.fromkeys(filter(None, reasons.values()))):
        return list(jobs)
    if all(reasons.values()):
        raise PipelineError("\n".join(said))
    for reason in said:
        console.say(f"Skipped: {reason}")
    return [job for job in jobs if not reasons[job.stack_key()]]


def why_unfit(job: Job) -> str | None:
    """Why the job's optimizer cannot train its network, with the remedy. None if it can."""
    optimizer, layout = job.spec.optimizer, job.architecture.layout
    rule = optimizer.rule
    for key, need in (("batch_size", "all rows in every step"), ("clip_norm", "the true gradient")):
        if rule.limit("full_batch") and getattr(job.spec.train, key) is not None:
            return (
                f"{optimizer.name} needs {need}. Set train.{key}=null, or leave this optimizer out."
            )
    widest = max(side for tensor in layout.tensors for side in tensor.matrix_shape)
    for what, size, limit in (
        ("weights", layout.size, rule.limit("max_weights")),
        ("units in a layer", widest, rule.limit("max_width")),
    ):
        if limit and size > limit:
            return (
                f"{optimizer.name} handles up to {limit:,} {what}, and this network has {size:,}. "
                f"{how_to_shrink(job)}, or leave this optimizer out."
            )
    return _why_module_is_unfit(job) if isinstance(job.spec.model, ModuleSpec) else None


def _why_module_is_unfit(job: Job) -> str | None:
    network: Any = job.architecture
    name, optimizer, dtype = job.spec.model.name, job.spec.optimizer, job.spec.train.dtype
    if job.dataset.preprocessor.classes and network.gives_probabilities:
        return (
            f"{name} returns probabilities, and the loss would take a second softmax of them. "
            "Return the logits: leave out its last softmax."
        )
    if job.batch_rows > (most := network.most_batch_rows):
        return (
            f"{optimizer.name} would train {name} on {job.batch_rows:,} rows at once. They do not "
            "fit in one pass, and its BatchNorm or buffers need a batch whole. Set "
            f"train.batch_size={most} or less, with an optimizer that takes batches."
        )
    # The checks of a plug-in use a small network, which has only matrices and biases.
    # And a module is first tried in float32, which some rules do not use.
    if (optimizer.rule.digest or dtype != "float32") and (error := early_fault(job)):
        from pipeline.user_code import describe_error

        reason = f"{optimizer.name} cannot train {name}: {describe_error(error)}"
        if dtype != "float32" and "double" in str(error).lower():
            reason += " If it needs float32, add train.dtype=float32."
        return reason
    return None


def how_to_shrink(job: Job) -> str:
    is_module = isinstance(job.spec.model, ModuleSpec)
    return "Lower the module's size" if is_module else "Lower model.hidden"
