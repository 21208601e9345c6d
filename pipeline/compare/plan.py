"""Each entrant's folds and runs. A comparison that cannot be run is refused here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pipeline.compare.entrants import check_weight_decay
from pipeline.compare.folds import make_folds
from pipeline.compare.spec import CompareSpec, SearchSpace
from pipeline.datasets import MAX_CELLS, Dataset, Source
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.sweep import check_jobs
from pipeline.tables import DataSpec
from pipeline.text import listing
from pipeline.training import Job, RunSpec

Settings = Mapping[str, float]  # the values of an optimizer's tuned settings

MAX_TRAININGS = 500_000
MAX_ALLOWANCE = 10_000_000  # It sets train.epochs, which has this limit.
FEWEST_EPOCHS = 4  # in a shortened run
PATIENCE = 1 / 4  # of the epochs, unless it is set


@dataclass(frozen=True, eq=False)
class Entry:
    """One entrant on one data set. `whole` has all non-test rows, and the test rows."""

    name: str
    spec: RunSpec
    space: SearchSpace
    folds: list[Dataset]
    whole: Dataset

    def job(self, settings: Settings, dataset: Dataset, seed: int, share: float = 1) -> Job:
        """A run that keeps its best epoch, with a `share` of the allowance.

        The allowance is one of gradient evaluations, so that a costly step buys no advantage.
        """
        spec, batches = self.spec, Job(self.spec, dataset).steps_per_epoch
        allowance = spec.train.max_gradients or spec.train.epochs * batches
        full_epochs = math.ceil(allowance / batches)
        patience = spec.train.patience or math.ceil(PATIENCE * full_epochs)
        epochs = min(full_epochs, max(FEWEST_EPOCHS, math.ceil(share * full_epochs)))
        train = replace(
            spec.train,
            epochs=epochs,
            max_gradients=min(allowance, epochs * batches),
            patience=patience,
        )
        tuned = tuple((dict(spec.optimizer.settings) | dict(settings)).items())
        optimizer = replace(spec.optimizer, settings=tuned)
        return Job(replace(spec, optimizer=optimizer, train=train, seed=seed), dataset)

    def final(self, settings: Settings) -> Job:
        return self.job(settings, self.whole, self.spec.seed)

    def seed(self, *purpose: int) -> int:
        """A seed that all entrants share, and that no other purpose has."""
        return int(np.random.SeedSequence([self.spec.seed, *purpose]).generate_state(1)[0])


def with_validation(spec: RunSpec, compare: CompareSpec) -> RunSpec:
    """A final run needs validation rows, on which to find its best epoch."""
    share = spec.data.validation or compare.inner_validation
    return replace(spec, data=replace(spec.data, validation=share))


def make_entries(
    names: Mapping[RunSpec, str],
    search: Mapping[str, SearchSpace],
    compare: CompareSpec,
    sources: Mapping[DataSpec, Source],
) -> list[Entry]:
    """`names` are the entrants', and `search` holds each optimizer's search space."""
    check_weight_decay(names, search)
    _check_count(list(names), compare)
    entries = []
    for (data, scaling), specs in grouped(names, lambda s: (s.data, s.model.scaling)).items():
        whole = sources[data].dataset(scaling)
        _check_memory(whole, compare)
        folds = make_folds(sources[data], scaling, compare, data.split_seed)
        entries += [Entry(names[s], s, search[s.optimizer.name], folds, whole) for s in specs]
    _check_rows_match(entries)
    # No fold has more inputs, and so more weights, than the whole table.
    check_jobs(Job(entry.spec, entry.whole) for entry in entries)
    return entries


def _check_rows_match(entries: Sequence[Entry]) -> None:
    """Entrants must be scored on the same rows, and no data set may be a copy of another."""

    def scored(entry: Entry) -> tuple[object, ...]:
        return entry.whole.preprocessor.outputs, *(f.test.lines_digest() for f in entry.folds)

    contests = grouped(entries, lambda entry: entry.spec.data.name)
    for data, entrants in contests.items():
        if len(set(map(scored, entrants))) > 1:
            raise PipelineError(
                f"On {data}, the entrants would be scored on different rows or targets. Give "
                "the keys that choose those, such as data.target or data.missing, one value."
            )
    for names in grouped(contests, lambda data: contests[data][0].folds[0].digest).values():
        if len(names) > 1:
            raise PipelineError(f"{listing(names)} hold the same rows. Leave all but one out.")
    if len({frozenset(entry.name for entry in each) for each in contests.values()}) > 1:
        raise PipelineError("The data sets have different entrants. Compare them one at a time.")


def _check_count(specs: Sequence[RunSpec], compare: CompareSpec) -> None:
    if any((spec.train.max_gradients or 0) > MAX_ALLOWANCE for spec in specs):
        raise PipelineError(f"Lower train.max_gradients: the limit is {MAX_ALLOWANCE:,}.")
    folds = compare.folds * compare.repeats
    runs = len(specs) * 2 * folds * (compare.trials + compare.seeds)
    if runs > MAX_TRAININGS:
        raise PipelineError(
            f"This comparison may need {runs:,} runs; the limit is {MAX_TRAININGS:,}. Lower "
            "compare.trials, compare.folds or compare.repeats, or compare fewer at once."
        )


def _check_memory(whole: Dataset, compare: CompareSpec) -> None:
    cells = compare.folds * compare.repeats * len(whole.train) * whole.preprocessor.input_width
    if cells > MAX_CELLS:
        raise PipelineError(
            f"The folds of {whole.name} would hold {cells:,} cells; the limit is {MAX_CELLS:,}. "
            "Lower compare.folds or compare.repeats, or use fewer rows."
        )
