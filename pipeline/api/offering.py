"""The model that a sweep offers: finds it in the store, or averages it from the sweep's runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pipeline import report
from pipeline.errors import PipelineError
from pipeline.report.offer import model_description
from pipeline.report.table import markdown_text
from pipeline.tracking import DESCRIPTION_TAG, MAX_NAME, MAX_TAG, Record, Run, Store, averages
from pipeline.tracking.sweeps import StoredSweep, one_run
from pipeline.training import Model


@dataclass(frozen=True)
class Offer:
    """A model, the run that holds it, and in `name` how it was chosen.

    The run has no id if it is an average that the store does not hold.
    """

    run: Run
    name: str
    warnings: Sequence[str] = ()

    @cached_property
    def model(self) -> Model:
        return self.run.model()


def offer_of_run(store: Store, run_id: str) -> Offer:
    run = one_run(store, run_id)
    if run.diverged:
        raise PipelineError(f"The run {run.name} diverged, so it has no model. Choose another.")
    return Offer(run, f"{run.name}, as asked")


def offer_of_results(store: Store, results: report.Results) -> Offer:
    """The one model of some sweeps. Nothing is written to the store."""
    candidates = report.candidates(results)
    if not candidates:
        raise PipelineError(
            "Every run diverged, so there is no model. Train again with a lower optimizer.lr."
        )
    if cause := report.why_no_single_model(results):
        choices = "".join(f"\n  {_choice(store, each)}".rstrip() for each in candidates)
        raise PipelineError(
            f"These runs {cause}, so they have no one model. Choose with --run ID:{choices}"
        )
    [candidate] = candidates
    run = stored_model(store, candidate) or _average(candidate).as_run()
    return Offer(run, f"{run.name}, {candidate.reason}", results.warnings)


def stored_model(store: Store, candidate: report.Candidate) -> Run | None:
    """The run that holds a candidate's model, if there is one yet."""
    first, *others = candidate.runs
    if not others:
        return first
    return averages.find(store, _identity(candidate), first.experiment_id, first.tags["data.hash"])


def keep_model(
    store: Store, sweep: StoredSweep, candidate: report.Candidate, may_create: bool
) -> Run | None:
    """The same, as a model of this sweep. With `may_create`, a missing average is stored."""
    run = stored_model(store, candidate)
    if run is None and may_create:
        run = averages.save(store, candidate.runs[0].experiment_id, _average(candidate))
    if run and run.is_average:
        averages.add_to_sweep(store, run, sweep.id, sweep.command)
    return run


def named_average(runs: Sequence[Run], identity: str, name: str) -> Record:
    """The record of the average of some runs' models, with its description."""
    record = replace(averages.make_average(runs, identity), name=name[:MAX_NAME])
    record.tags[DESCRIPTION_TAG] = description(record.as_run())
    return record


def description(run: Run) -> str:
    return markdown_text(model_description(run))[:MAX_TAG]


def _identity(candidate: report.Candidate) -> str:
    return averages.identity(run.id for run in candidate.runs)


def _average(candidate: report.Candidate) -> Record:
    name = f"Average of {len(candidate.runs):,} seeds of {candidate.setting}"
    return named_average(candidate.runs, _identity(candidate), name)


def _choice(store: Store, candidate: report.Candidate) -> str:
    if run := stored_model(store, candidate):
        return f"--run {run.id}  {candidate.label}"
    return f"--run {candidate.runs[0].id}  {candidate.label} (its first seed)"
