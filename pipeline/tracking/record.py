"""A run as it is written: the same record goes to every kind of store."""

import csv
import io
import json
import platform
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.errors import redact
from pipeline.network import Array
from pipeline.training import Job, RunResult, pack

MAX_NAME, MAX_PARAM, MAX_TAG = 250, 6000, 8000  # MLflow's limits, in characters

# `mlflow.pyfunc.log_model` would take up to 2 s to write this. It lists no requirements: this
# project is not on PyPI, so its name there could only be a stranger's package.
MLMODEL = f"""\
flavors:
  python_function:
    loader_module: pipeline.tracking.pyfunc
    data: model.json
    python_version: {platform.python_version()}
""".encode()


@dataclass
class Record:
    """`curves` maps a metric to its steps and values, all finite. `files` are the artifacts."""

    name: str = ""
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)


def as_param(value: Any) -> str:
    """A setting as it is typed on the command line."""
    if isinstance(value, tuple):
        items = [as_param(item) for item in value]
        return items[0] if len(items) == 1 else f"[{','.join(items)}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return redact(value) if isinstance(value, str) else str(value)


def make_record(job: Job, result: RunResult, history_points: int | None) -> Record:
    """All that follows from the run itself. The sweep adds the name and its own tags."""
    record = Record(
        params={key: as_param(value)[:MAX_PARAM] for key, value in job.spec.params().items()},
        tags={"outcome": result.outcome.value, "data.hash": job.dataset.digest},
        metrics=result.metrics,
        files={"history.npz": pack(result.history)},
    )
    for key in ("sse", "val_sse"):
        if key in result.history and len(steps := _thin(result.history[key], history_points)):
            record.curves[key] = (steps, result.history[key][steps])
    if result.model is not None and result.predicted is not None:
        model_files = {"MLmodel": MLMODEL, **result.model.to_files()}
        record.files |= {f"model/{name}": content for name, content in model_files.items()}
        record.files["predictions.csv"] = _predictions_csv(job, result.predicted)
    return record


def _thin(curve: Array, points: int | None) -> Array:
    """Evenly spaced steps, among them the first and the last."""
    steps = np.flatnonzero(np.isfinite(curve))
    if points is None or len(steps) <= points:
        return steps
    return steps[np.linspace(0, len(steps) - 1, points).round().astype(int)]


def _predictions_csv(job: Job, predicted: Array) -> bytes:
    test = job.dataset.test
    columns = [["line", *test.lines.tolist()]]
    for index, target in enumerate(job.dataset.preprocessor.targets):
        columns.append([f"measured_{target}", *test.measured[:, index].tolist()])
        columns.append([f"predicted_{target}", *predicted[:, index].tolist()])
    for column in columns:
        column[0] = " ".join(column[0].splitlines())
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue().encode()
