"""How a sweep is marked in a store, and found again."""

import secrets
import time
from collections.abc import Mapping, Sequence

from pipeline.errors import PipelineError
from pipeline.tracking.record import Record
from pipeline.tracking.run import SWEEP_TAG, Run
from pipeline.tracking.store import IDENTITY_TAG, LATEST_TAG, Store, now_ms

SUMMARY_TAG = "summary."  # Followed by a sweep's id. The summary run has no SWEEP_TAG.


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def mark_latest(store: Store, experiment: str, sweep: str) -> None:
    store.tag_experiment(experiment, LATEST_TAG, f"{now_ms()} {sweep}")


def latest_sweep(store: Store) -> str:
    if not (marks := store.experiment_tags(LATEST_TAG)):
        raise PipelineError(
            f"The store {store.uri} holds no sweep. Run `python -m pipeline` first."
        )
    return max(marks).partition(" ")[2]


def sweep_runs(store: Store, sweeps: Sequence[str]) -> list[Run]:
    runs = {}
    for sweep in sweeps:
        found = store.tagged(SWEEP_TAG + sweep) if sweep.replace("-", "").isalnum() else []
        if not found:
            raise PipelineError(
                f"The store {store.uri} has no run of the sweep '{sweep}'. "
                "A sweep's id is the name of its folder in outputs/sweeps."
            )
        runs.update({run.id: run for run in found})
    return list(runs.values())


def filtered_runs(store: Store, filter_string: str) -> list[Run]:
    if not (runs := [run for run in store.search(filter_string) if run.sweeps]):
        raise PipelineError(f"No run passes the filter {filter_string}. Widen it.")
    return runs


def one_run(store: Store, run_id: str) -> Run:
    if not (runs := [run for run in store.with_id(run_id) if run.sweeps]):
        raise PipelineError(
            f"The store {store.uri} has no trained run '{run_id}'. Ids stand in a sweep's runs.csv."
        )
    return runs[0]


def summary_run(store: Store, sweep: str) -> Run | None:
    return next(iter(store.tagged(SUMMARY_TAG + sweep)), None)


def attach_summary(
    store: Store,
    experiment: str,
    sweep: str,
    files: Mapping[str, bytes],
    tags: Mapping[str, str] | None = None,
) -> None:
    """Put files on the sweep's one summary run, which is created with `tags` if it is new."""
    if summary := summary_run(store, sweep):
        store.attach(summary.id, files)
        return
    marks = {SUMMARY_TAG + sweep: "true", IDENTITY_TAG: SUMMARY_TAG + sweep, **(tags or {})}
    store.write(experiment, [Record(f"summary {sweep}", tags=marks, files=dict(files))])
    store.flush()
