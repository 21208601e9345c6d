"""Writes into MLflow what only the analysis of a whole sweep can tell, and keeps it true."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pipeline import report
from pipeline.analysis import analyse
from pipeline.api import offering
from pipeline.compare.summary import load_comparison
from pipeline.errors import PipelineError
from pipeline.report.document import Document
from pipeline.report.for_mlflow import (
    description,
    headline_metrics,
    marked_reason,
    sweep_view,
    unfinished_note,
)
from pipeline.tracking import DESCRIPTION_TAG, DamagedRunError, Record, Run, Store, marks, sweeps
from pipeline.tracking.store import LATEST_TAG, ListedModel


def sweep_links(store: Store, sweep_id: str | None) -> Callable[[str], str]:
    """Save a sweep's view. Returns a function from the UI's address to the lines to print."""
    if sweep_id is None:
        # There may be no sweep yet, or its runs may have been deleted.
        latest = store.experiment_tags(LATEST_TAG) and sweeps.latest_sweep(store)
        if not (latest and sweeps.find_sweep(store, latest)):
            return lambda address: (
                f"There is no latest sweep. The experiments: {marks.link(address)}"
            )
        sweep_id = latest
    name = Path(sweep_id).name
    results = update_marks(store, name, with_view=True)
    [sweep], view = results.sweeps, sweep_view(store, results)
    heading = f"{'Comparison' if sweep.is_comparison else 'Sweep'} {name}"
    if lack := unfinished_note(sweep):
        heading += f" ({lack}). If it is still training, repeat `ui` later."
    with_page = _run_with_page(store, name)
    if not (with_page or lack):
        heading += ". It has no report yet: `report` with this id writes one."
    return lambda address: "\n".join([heading, *marks.links(address, sweep, view, with_page)])


def update_marks(store: Store, sweep_id: str, with_view: bool = False) -> report.Results:
    """Mark a sweep as the store holds it now, and return what the marks rest on."""
    while True:
        sweep = sweeps.read_sweep(store, sweep_id)
        results = _results(store, sweep)
        mark(store, results, with_view=with_view)
        # If the sweep has ended meanwhile, these marks may have replaced its final ones.
        if sweep.has_finished or not sweeps.has_finished(store, sweep_id):
            return results


def mark(
    store: Store, results: report.Results, with_view: bool = False, has_ended: bool = False
) -> None:
    """Mark one sweep that was just read, and any others whose marks prove to be out of date.

    A sweep that lacks runs lists no model, unless it `has_ended` and so will get no more.
    """
    [sweep] = results.sweeps
    outdated = _mark_one(store, results, with_view, has_ended)
    deleted = marks.deleted_with_marks(store, sweep.runs[0].experiment_id)
    for changed_id in sorted(marks.sweeps_marking([*outdated, *deleted])):
        with suppress(DamagedRunError):
            if changed_id == sweep.id:
                _reword_summary(store, results)
            elif other := sweeps.find_sweep(store, changed_id):
                other_results = _results(store, other)
                _mark_one(store, other_results)
                _reword_summary(store, other_results)
    for run in deleted:
        marks.unmark_deleted(store, run)


def write_summary(
    store: Store,
    results: report.Results,
    document: Document,
    files: dict[str, bytes],
    started: int,
    tables: Sequence[str] = (),
) -> None:
    """Put files on the summary run of one sweep, with its finding as the description."""
    [sweep] = results.sweeps
    record = Record(
        f"{'Verdict' if sweep.is_comparison else 'Report'}: {document.title}",
        tags={DESCRIPTION_TAG: description(document, sweep.command)},
        files=files,
        started=started,
    )
    sweeps.attach_summary(store, sweep.runs[0].experiment_id, sweep.id, record, tables)


def _run_with_page(store: Store, sweep_id: str) -> Run | None:
    """The summary run, if the report is attached to it."""
    summary = sweeps.summary_run(store, sweep_id)
    with suppress(DamagedRunError):
        return summary if summary and summary.read("report.html") else None
    return None


def _results(store: Store, sweep: sweeps.StoredSweep) -> report.Results:
    """A comparison without its verdict still has runs to look at."""
    if sweep.is_comparison:
        with suppress(PipelineError):
            return report.Results(None, [load_comparison(store, sweep)], [sweep])
    return report.Results(analyse(sweeps.in_order(sweep.runs)), [], [sweep])


def _lacks_verdict(results: report.Results) -> bool:
    return results.sweeps[0].is_comparison and not results.comparisons


def _mark_one(
    store: Store, results: report.Results, with_view: bool = False, has_ended: bool = False
) -> list[Run]:
    """Returns the runs whose marks were out of date."""
    [sweep] = results.sweeps
    is_final, best = sweep.is_complete or has_ended, {}
    for candidate in [] if _lacks_verdict(results) else report.candidates(results):
        with suppress(DamagedRunError):
            if run := offering.keep_model(store, sweep, candidate, may_create=is_final):
                best[run] = marked_reason(sweep, candidate.reason)
    outdated = marks.mark_best(store, sweep, best)
    for run in best if is_final else ():
        metrics = [key for key in headline_metrics(run.task) if key in run.metrics]
        with suppress(DamagedRunError):
            store.list_model(ListedModel(run, metrics, offering.description(run)))
    if with_view or marks.has_view(store, sweep.id):
        outdated += marks.save_view(store, sweep, sweep_view(store, results))
    return outdated


def _reword_summary(store: Store, results: report.Results) -> None:
    if not _lacks_verdict(results) and sweeps.summary_run(store, results.sweeps[0].id):
        write_summary(store, results, report.make_document(results), files={}, started=0)
