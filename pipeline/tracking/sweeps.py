"""How a sweep is marked in a store, and found again."""

import json
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipeline.errors import PipelineError
from pipeline.text import program
from pipeline.tracking.record import DESCRIPTION_TAG, MAX_NAME, NAME_TAG, Record
from pipeline.tracking.run import DATA_TAGS, SWEEP_TAG, Run, resuming_command
from pipeline.tracking.store import IDENTITY_TAG, LATEST_TAG, RunUpdate, Store, now_ms

# Each of these is followed by a sweep's id.
SUMMARY_TAG = "summary."  # On the summary run, which has no SWEEP_TAG.
UNFINISHED_TAG = "unfinished."  # On the experiment, until the sweep ends: how many runs it plans.
BEST_TAG = "best."  # On the best run of each data set: why it is the best.
RENAMED_TAG = "renamed."  # On a reused run: the names that this sweep has for the same data.

_COMPARE_COMMAND = re.compile(
    r"(python -m pipeline|optimizer-pipeline)( -m| --multirun)* compare( |$)|pipeline\.run_compare"
)


@dataclass(frozen=True)
class StoredSweep:
    """A sweep's runs. `planned` is None if a sweeper was choosing them as it went."""

    id: str
    runs: list[Run]
    planned: int | None

    @property
    def command(self) -> str:
        """The command that trains whatever the sweep lacks."""
        return resuming_command(self.runs[0].sweeps[self.id])

    @property
    def is_complete(self) -> bool:
        return self.planned is not None and len(self.runs) >= self.planned

    @property
    def is_comparison(self) -> bool:
        return is_compare_command(self.command)


def is_compare_command(command: str) -> bool:
    return bool(_COMPARE_COMMAND.match(command))


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def mark_started(store: Store, experiment: str, sweep: str, planned: int | None) -> None:
    store.tag_experiment(experiment, UNFINISHED_TAG + sweep, json.dumps(planned))


def mark_finished(store: Store, experiment: str, sweep: str) -> None:
    store.tag_experiment(experiment, UNFINISHED_TAG + sweep, None)


def mark_latest(store: Store, experiment: str, sweep: str) -> None:
    store.tag_experiment(experiment, LATEST_TAG, f"{now_ms()} {sweep}")


def latest_sweep(store: Store) -> str:
    if not (marks := store.experiment_tags(LATEST_TAG)):
        raise PipelineError(f"The store {store.uri} holds no sweep. Run `{program()}` first.")
    return max(marks).partition(" ")[2]


def find_sweep(store: Store, sweep: str) -> StoredSweep | None:
    runs = store.tagged(SWEEP_TAG + sweep) if sweep.replace("-", "").isalnum() else []
    if not runs:
        return None
    runs = [
        replace(run, params=run.params | run.json_tag(RENAMED_TAG + sweep))
        for run in _with_data_tags(runs)
    ]
    planned = store.experiment_tags(UNFINISHED_TAG + sweep)
    if not planned:
        return StoredSweep(sweep, runs, len(runs))
    return StoredSweep(sweep, runs, int(planned[0]) if planned[0].isdecimal() else None)


def read_sweep(store: Store, sweep: str) -> StoredSweep:
    if (found := find_sweep(store, sweep)) is None:
        raise PipelineError(
            f"The store {store.uri} has no run of the sweep '{sweep}'. "
            "A sweep's id is the name of its folder in outputs/sweeps."
        )
    return found


def filtered_runs(store: Store, filter_string: str) -> list[Run]:
    if not (runs := [run for run in store.search(filter_string) if run.sweeps]):
        raise PipelineError(f"No run passes the filter {filter_string}. Widen it.")
    return _with_data_tags(runs)


def one_run(store: Store, run_id: str) -> Run:
    if not (runs := [run for run in store.with_id(run_id) if run.sweeps]):
        raise PipelineError(
            f"The store {store.uri} has no trained run '{run_id}'. Ids stand in a sweep's runs.csv."
        )
    return runs[0]


def summary_run(store: Store, sweep: str) -> Run | None:
    return next(iter(store.tagged(SUMMARY_TAG + sweep)), None)


def attach_summary(
    store: Store, experiment: str, sweep: str, record: Record, tables: Sequence[str] = ()
) -> None:
    """Put a record's files, name and tags on the sweep's one summary run.

    The files that are named in `tables` are MLflow tables.
    """
    name = f"{record.name[: MAX_NAME - 30]} ({sweep})"
    if summary := summary_run(store, sweep):
        store.attach(summary.id, record.files)
        if not summary.tags.get(DESCRIPTION_TAG):  # Once it has one, the user may have edited it.
            store.update({summary.id: RunUpdate(record.tags | {NAME_TAG: name})})
        return
    tags = record.tags | {SUMMARY_TAG + sweep: "true", IDENTITY_TAG: SUMMARY_TAG + sweep}
    if tables:
        # What `log_table` sets, so that the UI and `load_table` find them.
        logged = [{"path": path, "type": "table"} for path in tables]
        tags |= {"mlflow.loggedArtifacts": json.dumps(logged), "comparison": "true"}
    store.write(experiment, [replace(record, name=name, tags=tags)])
    store.flush()


def _with_data_tags(runs: list[Run]) -> list[Run]:
    """Give a run whose data tags were removed in the UI those of a run on the same data."""

    def data_of(run: Run) -> frozenset[tuple[str, str]]:
        settings = {item for item in run.params.items() if item[0].startswith("data")}
        return frozenset({*settings, ("sweep", min(run.sweeps))})

    damaged = [run for run in runs if not all(map(run.tags.get, DATA_TAGS))]
    if not damaged:
        return runs
    donors = {data_of(run): run for run in runs if run not in damaged}
    repaired = {}
    for run in damaged:
        if (donor := donors.get(data_of(run))) is None:
            raise run.damaged(f"one of its tags {' and '.join(DATA_TAGS)} was removed")
        repaired[run] = replace(run, tags=run.tags | {key: donor.tags[key] for key in DATA_TAGS})
    return [repaired.get(run, run) for run in runs]
