"""Each entrant's folds and runs. A comparison that cannot be run is refused here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pipeline.compare.entrants import Entrant, Field, check_baseline, check_weight_decay
from pipeline.compare.sizing import sized
from pipeline.compare.space import Settings
from pipeline.compare.spec import CompareSpec
from pipeline.datasets import MAX_CELLS, Dataset, Source
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.sweep import check_jobs, why_unfit
from pipeline.tables import DataSpec
from pipeline.text import listing
from pipeline.training import Job, RunSpec

MAX_TRAININGS = 500_000
MAX_ALLOWANCE = 10_000_000  # It sets train.epochs, which has this limit.
FEWEST_TRAINING, FEWEST_HELD_OUT = 4, 2  # rows of a fold

# At a tuned rate, most tables gain nothing from more patience than this.
STEPS_OF_PATIENCE, FEWEST_EPOCHS_OF_PATIENCE = 400, 4
STEPS_OF_A_SHORT_RUN, FEWEST_EPOCHS = 256, 2
LONGEST_SHARE = 1 / 4  # of the epochs, for patience that is not set and for a short run


@dataclass(frozen=True, eq=False)
class Entry:
    """One entrant with its rows. `whole` has all non-test rows, and the test rows."""

    entrant: Entrant
    spec: RunSpec  # the entrant's, with validation rows
    folds: list[Dataset]
    fold_sources: list[Source]  # from which they were scaled
    whole: Dataset
    is_patient: bool  # whether its runs have the patience that they would have in a sweep

    @property
    def name(self) -> str:
        return self.entrant.name

    @property
    def data(self) -> str:
        return self.entrant.data

    @property
    def patience(self) -> int:
        """In epochs. It is the same in every fold and in the final run."""
        job = Job(self.spec, self.whole)
        usual = self.spec.train.patience or math.ceil(LONGEST_SHARE * _full_epochs(job))
        short = max(FEWEST_EPOCHS_OF_PATIENCE, round(STEPS_OF_PATIENCE / job.steps_per_epoch))
        return usual if self.is_patient else min(usual, short)

    def job(self, settings: Settings, dataset: Dataset, seed: int, is_short: bool = False) -> Job:
        """A run that keeps its best epoch.

        Its allowance is one of gradient evaluations, so that a costly step buys no advantage.
        """
        spec, given = self.spec, Job(self.spec, dataset)
        epochs, batches = _full_epochs(given), given.steps_per_epoch
        if is_short:
            short = min(STEPS_OF_A_SHORT_RUN / batches, LONGEST_SHARE * epochs)
            epochs = min(epochs, max(FEWEST_EPOCHS, math.ceil(short)))
        allowance = min(spec.train.max_gradients or math.inf, epochs * batches)
        train = replace(
            spec.train,
            epochs=epochs,
            max_gradients=int(allowance),
            patience=self.patience,
            trace=False,
        )
        tuned = tuple((dict(spec.optimizer.settings) | dict(settings)).items())
        optimizer = replace(spec.optimizer, settings=tuned)
        spec = replace(spec, optimizer=optimizer, train=train, seed=seed, curve_of_saved=True)
        return Job(spec, dataset)

    def seed(self, *purpose: int) -> int:
        """A seed that all entrants share, and that no other purpose has."""
        return int(np.random.SeedSequence([self.spec.seed, *purpose]).generate_state(1)[0])


@dataclass(frozen=True, eq=False)
class Plan:
    """`references` has untuned Adam's entry on each data set. `skipped` holds reasons, by name."""

    protocol: CompareSpec
    entries: list[Entry]
    references: dict[str, Entry]
    skipped: dict[str, str]


def with_validation(spec: RunSpec, protocol: CompareSpec) -> RunSpec:
    """A final run needs validation rows, on which to find its best epoch."""
    share = spec.data.validation or protocol.inner_validation
    return replace(spec, data=replace(spec.data, validation=share))


def make_plan(field: Field, protocol: CompareSpec, sources: Mapping[DataSpec, Source]) -> Plan:
    check_baseline(protocol.baseline, field.entrants)
    check_weight_decay(field.entrants)
    whole = cache(lambda data, scaling, tokens: sources[data].dataset(scaling, tokens))

    def final_job(entrant: Entrant) -> Job:
        spec = with_validation(entrant.spec, protocol)
        return Job(spec, whole(spec.data, spec.model.scaling, spec.model.takes_tokens))

    skipped = {e.name: reason for e in field.entrants if (reason := why_unfit(final_job(e)))}
    entrants = [entrant for entrant in field.entrants if entrant.name not in skipped]
    if len({entrant.name for entrant in entrants}) < 2 or protocol.baseline in skipped:
        raise PipelineError("\n".join(dict.fromkeys(skipped.values())))
    # No fold has more inputs, and so more weights, than the whole table.
    check_jobs(map(final_job, [*entrants, *field.references]))
    if "trials" in field.auto_keys:  # Of swept budgets, the first may be another.
        protocol = replace(protocol, trials=CompareSpec.trials)
    protocol = sized(protocol, field.auto_keys, map(final_job, field.references))
    entrants = [replace(e, trials=protocol.trials) if e.are_trials_auto else e for e in entrants]
    _check_count(entrants, protocol)
    # A schedule acts late in a run, which a short patience would cut off.
    is_scheduled = any(entrant.spec.schedule.name != "constant" for entrant in entrants)
    folds = cache(lambda data, dataset: _folds(sources[data], dataset, protocol))

    def entry(entrant: Entrant) -> Entry:
        spec, dataset = final_job(entrant)
        is_patient = entrant.is_patience_given or is_scheduled
        return Entry(entrant, spec, *folds(spec.data, dataset), dataset, is_patient)

    entries = list(map(entry, entrants))
    _check_rows_match(entries)
    return Plan(protocol, entries, {each.data: entry(each) for each in field.references}, skipped)


def _full_epochs(job: Job) -> int:
    train = job.spec.train
    return (
        math.ceil(train.max_gradients / job.steps_per_epoch)
        if train.max_gradients
        else train.epochs
    )


def _folds(
    source: Source, whole: Dataset, protocol: CompareSpec
) -> tuple[list[Dataset], list[Source]]:
    """A fold's `test` rows are its held-out rows. The table's own test rows are in no fold."""
    _check_memory(whole, protocol)
    _check_fold_rows(source, protocol)
    scaled = whole.preprocessor
    try:
        cuts = source.splitter.folds(protocol.folds, protocol.repeats, source.split_seed)
        sources = [source.fold(*cut, protocol.inner_validation) for cut in cuts]
        return [each.dataset(scaled.scaling, scaled.keeps_tokens) for each in sources], sources
    except PipelineError as error:
        raise PipelineError(f"In a fold of {source.name}: {error}") from error


def _check_fold_rows(source: Source, protocol: CompareSpec) -> None:
    held_out = source.rows // protocol.folds
    training = int((source.rows - held_out) * (1 - protocol.inner_validation))
    if held_out < FEWEST_HELD_OUT or training < FEWEST_TRAINING:
        raise PipelineError(
            f"{source.name}: too few rows to compare. Of its {source.rows} non-test rows, a fold "
            f"would hold out {held_out} and train on {training}; they need {FEWEST_HELD_OUT} and "
            f"{FEWEST_TRAINING}. Add rows, or change compare.folds or compare.inner_validation."
        )


def _check_rows_match(entries: Sequence[Entry]) -> None:
    """Entrants must be scored on the same rows, and no problem may be a copy of another."""

    def scored(entry: Entry) -> tuple[object, ...]:
        return entry.whole.preprocessor.outputs, *(f.test.lines_digest() for f in entry.folds)

    contests = grouped(entries, lambda entry: entry.data)
    for data, entrants in contests.items():
        if len(set(map(scored, entrants))) > 1:
            raise PipelineError(
                f"On {data}, the entrants would be scored on different rows or targets. Give "
                "the keys that choose those, such as data.target or data.missing, one value."
            )
    firsts = {data: entrants[0] for data, entrants in contests.items()}
    for names in grouped(
        firsts, lambda d: (firsts[d].folds[0].digest, firsts[d].spec.model)
    ).values():
        if len(names) > 1:
            raise PipelineError(f"{listing(names)} hold the same rows. Leave all but one out.")
    if len({frozenset(entry.name for entry in each) for each in contests.values()}) > 1:
        raise PipelineError("The data sets have different entrants. Compare them one at a time.")


def _check_count(entrants: Sequence[Entrant], protocol: CompareSpec) -> None:
    if any((entrant.spec.train.max_gradients or 0) > MAX_ALLOWANCE for entrant in entrants):
        raise PipelineError(f"Lower train.max_gradients: the limit is {MAX_ALLOWANCE:,}.")
    folds = protocol.folds * protocol.repeats
    runs = sum(folds * (entrant.trials + protocol.seeds) for entrant in entrants)
    if runs > MAX_TRAININGS:
        raise PipelineError(
            f"This comparison may need {runs:,} runs; the limit is {MAX_TRAININGS:,}. Lower "
            "compare.trials, compare.folds or compare.repeats, or compare fewer at once."
        )


def _check_memory(whole: Dataset, protocol: CompareSpec) -> None:
    columns = whole.preprocessor.input_width + len(whole.preprocessor.outputs)
    cells = protocol.folds * protocol.repeats * len(whole.train) * columns
    if cells > MAX_CELLS:
        raise PipelineError(
            f"The folds of {whole.name} would hold {cells:,} cells; the limit is {MAX_CELLS:,}. "
            "Lower compare.folds or compare.repeats, or use fewer rows."
        )
