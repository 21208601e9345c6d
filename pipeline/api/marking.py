"""Writes into MLflow what only the analysis of a whole sweep can tell."""

from collections.abc import Sequence

from pipeline import report
from pipeline.report.document import Document
from pipeline.report.for_mlflow import description, headline_metrics
from pipeline.tracking import DESCRIPTION_TAG, Record, RunUpdate, Store
from pipeline.tracking.logged_model import ListedModel
from pipeline.tracking.sweeps import BEST_TAG, attach_summary


def mark_best_runs(store: Store, sweep: str, results: report.Results) -> None:
    """Tag the best run of each data set with the reason, and put its model on the Models page."""
    best, updates = report.best_runs(results), {}
    for run, _, reason in best:
        updates[run.id] = RunUpdate({BEST_TAG + sweep: reason})
        if not run.tags.get(DESCRIPTION_TAG):  # It may be the user's own.
            text = f"Chosen in the sweep {sweep}, as {reason}. Test rows had no say."
            updates[run.id].tags[DESCRIPTION_TAG] = text
    store.update({run.id: updates[run.id] for run, *_ in best if updates[run.id].changes(run)})
    for run, *_ in best:
        metrics = [key for key in headline_metrics(run.task) if key in run.metrics]
        store.list_model(ListedModel(run, metrics))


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
    attach_summary(store, sweep.runs[0].experiment_id, sweep.id, record, tables)
