"""Who is compared on what. A comparison that cannot be fair, or cannot run, is refused here."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline.compare.folds import Fold, make_folds
from pipeline.compare.space import sample
from pipeline.compare.spec import CompareSpec, SearchSpace
from pipeline.datasets import Dataset, DataSpec, Source
from pipeline.datasets.spec import MAX_CELLS
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.sweep import check_jobs
from pipeline.text import listing
from pipeline.training import Job, OptimizerSpec, RunSpec

MAX_TRAININGS = 500_000
MAX_ALLOWANCE = 10_000_000  # It sets train.epochs, which has this limit.


@dataclass(frozen=True, eq=False)
class Entry:
    """One optimizer on one data set. `whole` has all non-test rows, and the test rows."""

    spec: RunSpec
    space: SearchSpace
    tried: list[dict[str, float]]
    folds: list[Fold]
    whole: Dataset

    @property
    def name(self) -> str:
        return self.spec.optimizer.name

    @cached_property
    def candidates(self) -> list[OptimizerSpec]:
        base = self.spec.optimizer
        merged = (dict(base.settings) | trial for trial in self.tried)
        return [replace(base, settings=tuple(settings.items())) for settings in merged]

    def seeds(self, fold: int, retrains: int) -> list[int]:
        """The seed of the fold's trials, then a fresh one for each retraining."""
        return np.random.SeedSequence([self.spec.seed, fold]).generate_state(1 + retrains).tolist()

    def trials(self) -> list[Job]:
        """Fold by fold."""
        jobs = []
        for number, fold in enumerate(self.folds):
            [seed] = self.seeds(number, 0)
            spec = _with_allowance(self.spec, fold.inner)
            jobs += [
                Job(replace(spec, optimizer=candidate, seed=seed), fold.inner)
                for candidate in self.candidates
            ]
        return jobs

    def retrains(self, chosen: Sequence[int], seeds: int) -> list[Job]:
        """Each fold's chosen trial, on all of the fold's training rows."""
        jobs = []
        for number, (fold, trial) in enumerate(zip(self.folds, chosen, strict=True)):
            spec = replace(_with_allowance(self.spec, fold.outer), optimizer=self.candidates[trial])
            jobs += [Job(replace(spec, seed=s), fold.outer) for s in self.seeds(number, seeds)[1:]]
        return jobs

    def final(self, trial: int) -> Job:
        spec = _with_allowance(self.spec, self.whole)
        return Job(replace(spec, optimizer=self.candidates[trial]), self.whole)


def make_entries(
    runs: Collection[RunSpec],
    search: Mapping[str, SearchSpace],
    compare: CompareSpec,
    sources: Mapping[DataSpec, Source],
) -> list[Entry]:
    """`search` holds each optimizer's search space."""
    contests, entries = grouped(runs, lambda spec: spec.data.name).values(), []
    for specs in contests:
        _check_fair(specs)
    _check_count(runs, search, compare)
    for specs in contests:
        data, scaling = specs[0].data, specs[0].model.scaling
        whole = sources[data].dataset(scaling)
        _check_memory(whole, compare)
        folds = make_folds(sources[data], scaling, compare, data.split_seed)
        for spec in specs:
            space = search[spec.optimizer.name]
            entries.append(
                Entry(spec, space, sample(space, compare.trials, spec.seed), folds, whole)
            )
    _check_distinct(entries)
    # No fold has more inputs, and so more weights, than the whole table.
    check_jobs(Job(entry.spec, entry.whole) for entry in entries)
    return entries


def _with_allowance(spec: RunSpec, dataset: Dataset) -> RunSpec:
    """Limit a run by its gradient evaluations, so that a costly step buys no advantage."""
    batches = Job(spec, dataset).steps_per_epoch
    allowance = spec.train.max_gradients or spec.train.epochs * batches
    epochs = math.ceil(allowance / batches)
    return replace(spec, train=replace(spec.train, epochs=epochs, max_gradients=allowance))


def _check_fair(specs: Sequence[RunSpec]) -> None:
    """`specs` are those of one data set."""
    by_name = grouped(specs, lambda spec: spec.optimizer.name)
    of_one_rule = {key for alike in by_name.values() for key in _differences(alike)}
    swept = of_one_rule | {
        key for key in _differences(specs) if not key.startswith(("optimizer", "seed"))
    }
    if specs[0].model.name == "auto":  # The recipe fits these to each rule.
        swept -= {
            "model.hidden",
            "train.batch_size",
            "train.ema",
            "train.epochs",
            "train.patience",
        } - of_one_rule
    if "data.train" in swept:
        raise PipelineError(f"Two data sets are called {specs[0].data.name}. Rename one file.")
    if swept:
        hints = {
            "seed": " compare.seeds sets the number of seeds.",
            "data.split_seed": " compare.repeats sets the number of splits.",
            "optimizer.": " To tune a setting, give its range: optimizer.search.lr=[0.001,0.1].",
        }
        shown = sorted(key for key in swept if "." not in key or key.split(".")[0] not in swept)
        raise PipelineError(
            f"compare varies only the optimizer and the data set. Give {listing(shown)} one value."
            + "".join(text for key, text in hints.items() if any(k.startswith(key) for k in swept))
        )
    if len(by_name) < 2:
        raise PipelineError(
            "compare needs two or more optimizers, as in optimizer=rmsprop,adamax,nadam."
        )


def _check_distinct(entries: Sequence[Entry]) -> None:
    """The test across data sets would take a copy for more evidence."""
    for same in grouped(entries, lambda entry: entry.folds[0].outer.digest).values():
        if len(names := dict.fromkeys(entry.spec.data.name for entry in same)) > 1:
            raise PipelineError(f"{listing(names)} hold the same rows. Leave all but one out.")


def _differences(specs: Sequence[RunSpec]) -> set[str]:
    first, *others = (spec.params() for spec in specs)
    return {key for run in others for key in first | run if first.get(key) != run.get(key)}


def _check_count(
    specs: Collection[RunSpec], search: Mapping[str, SearchSpace], compare: CompareSpec
) -> None:
    if any((spec.train.max_gradients or 0) > MAX_ALLOWANCE for spec in specs):
        raise PipelineError(f"Lower train.max_gradients: the limit is {MAX_ALLOWANCE:,}.")
    trials = (compare.trials if search[spec.optimizer.name] else 1 for spec in specs)
    runs = sum(compare.folds * compare.repeats * (each + compare.seeds) + 1 for each in trials)
    if runs > MAX_TRAININGS:
        raise PipelineError(
            f"This comparison needs {runs:,} runs; the limit is {MAX_TRAININGS:,}. Lower "
            "compare.trials, compare.folds or compare.repeats, or compare fewer at once."
        )


def _check_memory(whole: Dataset, compare: CompareSpec) -> None:
    cells = compare.folds * compare.repeats * len(whole.train) * whole.preprocessor.input_width
    if cells > MAX_CELLS:
        raise PipelineError(
            f"The folds of {whole.name} would hold {cells:,} cells; the limit is {MAX_CELLS:,}. "
            "Lower compare.folds or compare.repeats, or use fewer rows."
        )
