"""How a sweep is marked in a store, and found again."""

import json
import math
import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from pipeline.errors import PipelineError
from pipeline.text import program
from pipeline.tracking.artifacts import checksum
from pipeline.tracking.record import DESCRIPTION_TAG, NAME_TAG, Record
from pipeline.tracking.run import DATA_TAGS, MAX_NAME, MODEL_TAG, SWEEP_TAG, Run
from pipeline.tracking.store import IDENTITY_TAG, LATEST_TAG, RunUpdate, Store, now_ms

# Each of these is followed by a sweep's id.
SUMMARY_TAG = "summary."  # On the summary run, which has no SWEEP_TAG.
UNFINISHED_TAG = "unfinished."  # On the experiment, until the sweep ends: how many runs it plans.
RENAMED_TAG = "renamed."  # On a reused run: the names that this sweep has for the same data.
# On a summary run: the checksums of its name and description, which tell ours from a user's edit.
WORDING_TAG = "wording"


@dataclass(frozen=True)
class StoredSweep:
    """A sweep's runs. `planned` is None if a sweeper was choosing them as it went.

    `has_finished` is false while it trains, and for good if it was stopped or a run failed.
    `models` are the averages that it offers or has offered, oldest first.
    """

    id: str
    runs: list[Run]
    planned: int | None
    has_finished: bool = True
    models: Sequence[Run] = ()

    @property
    def command(self) -> str:
        """The command that trains whatever the sweep lacks."""
        return self.runs[0].origin(self.id).resuming_command

    @property
    def is_complete(self) -> bool:
        return self.planned is not None and len(self.runs) >= self.planned

    @property
    def is_comparison(self) -> bool:
        return self.runs[0].origin(self.id).is_comparison


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def mark_started(store: Store, experiment: str, sweep: str, planned: int | None) -> None:
    store.tag_experiment(experiment, UNFINISHED_TAG + sweep, json.dumps(planned))


def mark_finished(store: Store, experiment: str, sweep: str) -> None:
    store.tag_experiment(experiment, UNFINISHED_TAG + sweep, None)


def has_finished(store: Store, sweep: str) -> bool:
    return not store.experiment_tags(UNFINISHED_TAG + sweep)


def mark_latest(store: Store, experiment: str, sweep: str) -> None:
    store.tag_experiment(experiment, LATEST_TAG, f"{now_ms()} {sweep}")


def latest_sweep(store: Store) -> str:
    if not (marks := store.experiment_tags(LATEST_TAG)):
        raise PipelineError(f"The store {store.uri} holds no sweep. Run `{program()}` first.")
    return max(marks).partition(" ")[2]


def find_sweep(store: Store, sweep: str) -> StoredSweep | None:
    # Before the runs: a sweep that ends in between must not pass for whole with a part of them.
    planned = store.experiment_tags(UNFINISHED_TAG + sweep)
    runs = store.tagged(SWEEP_TAG + sweep) if sweep.replace("-", "").isalnum() else []
    if not runs:
        return None
    runs = [
        replace(run, params=run.params | run.json_tag(RENAMED_TAG + sweep))
        for run in _with_data_tags(runs)
    ]
    models = store.tagged(MODEL_TAG + sweep)
    if not planned:
        return StoredSweep(sweep, runs, len(runs), models=models)
    number = int(planned[0]) if planned[0].isdecimal() else None
    return StoredSweep(sweep, runs, number, has_finished=False, models=models)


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
    if not (runs := [run for run in store.with_id(run_id) if run.sweeps or run.is_average]):
        raise PipelineError(
            f"The store {store.uri} has no trained run '{run_id}'. Ids stand in a sweep's runs.csv."
        )
    return runs[0]


def in_order(runs: Iterable[Run]) -> list[Run]:
    """Each run once, by its settings, so that it does not matter which finished first."""
    distinct = {run.id: run for run in runs}.values()
    keys = sorted({key for run in distinct for key in run.params}, key=_place_of_key)
    varying = [key for key in keys if len({run.params.get(key) for run in distinct}) > 1]
    return sorted(
        distinct, key=lambda run: [_place_of_value(run.params.get(k, "")) for k in varying]
    )


def summary_run(store: Store, sweep: str) -> Run | None:
    return next(iter(store.tagged(SUMMARY_TAG + sweep)), None)


def attach_summary(
    store: Store, experiment: str, sweep: str, record: Record, tables: Sequence[str] = ()
) -> None:
    """Put a record's files, name and description on the sweep's one summary run.

    The files that are named in `tables` are MLflow tables.
    """
    name = f"{record.name[: MAX_NAME - 30]} ({sweep})"
    wording = {NAME_TAG: name, DESCRIPTION_TAG: record.tags[DESCRIPTION_TAG]}
    checksums = json.dumps({key: checksum(text.encode()) for key, text in wording.items()})
    if summary := summary_run(store, sweep):
        if record.files:
            store.attach(summary.id, record.files)
        unedited = {key: text for key, text in wording.items() if _is_unedited(summary, key)}
        store.update({summary.id: RunUpdate(unedited | {WORDING_TAG: checksums})})
        return
    tags = record.tags | {SUMMARY_TAG + sweep: "true", IDENTITY_TAG: SUMMARY_TAG + sweep}
    tags[WORDING_TAG] = checksums
    if tables:
        # What `log_table` sets, so that the UI and `load_table` find them.
        logged = [{"path": path, "type": "table"} for path in tables]
        tags |= {"mlflow.loggedArtifacts": json.dumps(logged), "comparison": "true"}
    store.write(experiment, [replace(record, name=name, tags=tags)])
    store.flush()


def _place_of_key(key: str) -> tuple[int, str]:
    """As in a run's name: the optimizer and its lr come first, and the seed last."""
    if key in ("optimizer", "optimizer.lr"):
        return 0, key
    if key.startswith("optimizer."):
        return 1, key
    # A run's inputs follow from its other data settings.
    return (3 if key in ("data.features", "seed") else 2), key


def _place_of_value(value: str) -> tuple[float, str]:
    """Numbers come first, by size."""
    try:
        return float(value), value
    except ValueError:
        return math.inf, value


def _is_unedited(summary: Run, key: str) -> bool:
    """Whether a summary's name or description is ours to replace."""
    if WORDING_TAG not in summary.tags:  # Formats 1 and 2
        return not summary.tags.get(DESCRIPTION_TAG)
    text = summary.tags.get(key, "")
    return not text or checksum(text.encode()) == summary.json_tag(WORDING_TAG).get(key)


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
