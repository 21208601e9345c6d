"""A run's model on MLflow's Models page, from where it can be registered."""

import re
import sqlite3
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pipeline.tracking.run import Run
from pipeline.tracking.store import now_ms

READY = 2  # as MLflow stores that status
FILES = ("MLmodel", "model.json", "weights.npz")
WriteFiles = Callable[[str, Mapping[str, bytes]], None]  # to an artifact location


class ListedModel(NamedTuple):
    """`metrics` names those of the run's that the page shows."""

    run: Run
    metrics: list[str]

    @property
    def name(self) -> str:
        words = (self.run.params["optimizer"], "on", self.run.params["data"])
        return re.sub(r"""[/:.%"']""", "_", " ".join(words))[:250]  # MLflow refuses these signs.

    def files(self) -> dict[str, bytes]:
        return {name: self.run.read(f"model/{name}") for name in FILES}


def list_in_sqlite(db: sqlite3.Connection, model: ListedModel, write: WriteFiles) -> None:
    """Call this within a transaction."""
    run, now, model_id = model.run, now_ms(), f"m-{uuid.uuid4().hex}"
    listed = "SELECT 1 FROM logged_models WHERE source_run_id = ? AND lifecycle_stage = 'active'"
    if db.execute(listed, [run.id]).fetchone():
        return
    experiment = int(run.experiment_id)
    find = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
    [root] = db.execute(find, [experiment]).fetchone()
    location = f"{root.rstrip('/')}/models/{model_id}/artifacts"
    write(location, model.files())
    db.execute(
        "INSERT INTO logged_models VALUES (?, ?, ?, ?, ?, ?, ?, 'active', NULL, ?, NULL)",
        [model_id, experiment, model.name, location, now, now, READY, run.id],
    )
    db.executemany(
        "INSERT INTO logged_model_params VALUES (?, ?, ?, ?)",
        [(model_id, experiment, *item) for item in run.params.items()],
    )
    db.executemany(
        "INSERT INTO logged_model_metrics SELECT ?, key, timestamp, step, value, ?, run_uuid, "
        "NULL, NULL, NULL FROM latest_metrics WHERE run_uuid = ? AND key = ?",
        [(model_id, experiment, run.id, key) for key in model.metrics],
    )
    db.execute(
        "INSERT INTO inputs VALUES (?, 'RUN_OUTPUT', ?, 'MODEL_OUTPUT', ?, 0)",
        [uuid.uuid4().hex, run.id, model_id],
    )


def list_by_client(client: Any, model: ListedModel, write: WriteFiles) -> None:
    from mlflow.entities import LoggedModelOutput, Metric

    run = model.run
    listed = client.search_logged_models([run.experiment_id], f"source_run_id = '{run.id}'")
    if any(each.status == "READY" for each in listed):
        return
    files = model.files()
    created = client.create_logged_model(run.experiment_id, model.name, run.id, params=run.params)
    write(created.artifact_location, files)
    # At the run's own times, so that its history gains no second point.
    histories = (client.get_metric_history(run.id, key) for key in model.metrics)
    last = (max(points, key=lambda point: (point.step, point.timestamp)) for points in histories)
    metrics = [Metric(m.key, m.value, m.timestamp, m.step, created.model_id) for m in last]
    client.log_batch(run.id, metrics, synchronous=True)
    client.log_outputs(run.id, [LoggedModelOutput(created.model_id, 0)])
    client.finalize_logged_model(created.model_id, "READY")
