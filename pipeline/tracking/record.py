"""A run as it is written: the same record goes to every kind of store."""

import csv
import io
import json
import math
import platform
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import yaml

from pipeline.arrays import Array
from pipeline.passwords import redact
from pipeline.text import as_cell, storable
from pipeline.tracking.artifacts import checksum
from pipeline.tracking.run import (
    CHECKSUMS_TAG,
    DOCSTRING_TAG,
    MAX_NAME,
    MAX_PARAM,
    MAX_TAG,
    TRAINING_ROWS,
)
from pipeline.training import TRACES, Job, Model, Outcome, RunResult, pack

NAME_TAG, DESCRIPTION_TAG = "mlflow.runName", "mlflow.note.content"
DATASET_CONTEXT = ("mlflow.data.context", "training")
# MLflow's statuses of a run that is whole. A diverged one has failed.
FINISHED, FAILED = "FINISHED", "FAILED"


@dataclass
class Record:
    """`curves` maps a metric to its steps and values, all finite. `files` are the artifacts.

    `dataset` holds the fields of MLflow's `Dataset`. The times are in ms, and 0 stands for now.
    """

    name: str = ""
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    dataset: dict[str, str] = field(default_factory=dict)
    status: str = FINISHED
    started: int = 0
    ended: int = 0


def as_param(value: Any) -> str:
    """A setting as it is typed on the command line."""
    if isinstance(value, tuple):
        items = [as_param(item) for item in value]
        return items[0] if len(items) == 1 else f"[{','.join(items)}]"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return storable(redact(value)) if isinstance(value, str) else str(value)


def make_record(job: Job, result: RunResult, history_points: int | None) -> Record:
    """All that follows from the run itself. The sweep adds the name and its own tags."""
    preprocessor, (started, ended) = job.dataset.preprocessor, result.times
    columns = {"data.target": preprocessor.targets, "data.features": preprocessor.inputs}
    params = job.spec.params() | columns
    record = Record(
        params={key: as_param(value)[:MAX_PARAM] for key, value in params.items()},
        tags={"outcome": result.outcome.value, "data.hash": job.dataset.digest},
        metrics=dict(result.metrics),
        files={"history.npz": pack(result.history)},
        dataset=_dataset(job),
        status=FAILED if result.outcome is Outcome.DIVERGED else FINISHED,
        started=math.floor(1000 * started),
        ended=math.ceil(1000 * ended),
    )
    versions = job.spec.optimizer.rule.versions | job.spec.model.versions
    record.tags |= {f"version.{name}": version for name, version in versions.items()}
    if (rule := job.spec.optimizer.rule).digest and rule.docstring:
        record.tags[DOCSTRING_TAG] = storable(rule.docstring)[:MAX_TAG]
    for key in (job.dataset.task.curve, job.dataset.task.validation_curve, *TRACES):
        curve = result.history.get(key, np.empty(0))
        # MLflow shows a curve's last point as the run's metric, so that is the saved model's.
        if key in record.metrics:
            curve = np.append(curve, record.metrics.pop(key))
        if len(steps := _thin(curve, history_points)):
            record.curves[key] = (steps, curve[steps])
    if result.model is not None and result.predicted is not None:
        model = Model((result.model,))
        answers = model.columns(result.predicted[:0], prefix="").items()
        outputs = tuple((name, "string" if c.dtype == object else "double") for name, c in answers)
        model_files = model.to_files()
        inputs = () if preprocessor.takes_arrays else preprocessor.inputs
        model_files["MLmodel"] = _mlmodel_file(inputs, outputs)
        record.files |= {f"model/{name}": content for name, content in model_files.items()}
        record.files["predictions.csv"] = _predictions_csv(job, model, result.predicted)
        record.files[TRAINING_ROWS] = job.dataset.training_row_hashes
    checksums = {name: checksum(content) for name, content in record.files.items()}
    record.tags[CHECKSUMS_TAG] = json.dumps(checksums)
    return record


def _dataset(job: Job) -> dict[str, str]:
    data, dataset = job.spec.data, job.dataset
    rows = len(dataset.train) + len(dataset.validation or ()) + len(dataset.test)
    return {
        "name": as_param(data.name)[:MAX_NAME],
        "digest": dataset.digest,
        "source_type": "local",
        "source": json.dumps({"uri": as_param(data.train)}),
        "profile": json.dumps({"num_rows": rows}),
    }


def _thin(curve: Array, points: int | None) -> Array:
    """Evenly spaced steps, among them the first and the last."""
    steps = np.flatnonzero(np.isfinite(curve))
    if points is None or len(steps) <= points:
        return steps
    return steps[np.linspace(0, len(steps) - 1, points).round().astype(int)]


def _predictions_csv(job: Job, model: Model, predicted: Array) -> bytes:
    """Each target's measured and predicted column, and then any probabilities."""
    test, preprocessor = job.dataset.test, model.preprocessor
    columns, predictions = {"line": test.lines}, iter(model.columns(predicted).items())
    measured = preprocessor.task.answers(preprocessor.targets, preprocessor.outputs, test.measured)
    for target, values in measured.items():
        columns |= dict([(f"measured_{target}", values), next(predictions)])
    columns |= dict(predictions)
    header = [" ".join(name.splitlines()) for name in columns]
    cells = (map(as_cell, c) if c.dtype == object else c.tolist() for c in columns.values())
    rows = zip(*cells, strict=True)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue().encode()


@lru_cache(maxsize=32)
def _mlmodel_file(inputs: tuple[str, ...], outputs: tuple[tuple[str, str], ...]) -> bytes:
    """The file by which MLflow loads a model. `log_model` would take up to 2 s to write it.

    It lists no requirements: this project is not on PyPI, so its name there is a stranger's.

    MLflow passes on only the columns that a signature lists, and calls an array's columns 0, 1, …
    So each input is listed by its place and by its name, and either will do. Its type is `any`,
    since a cell may be a whole number or a mark such as `<0.1`, which MLflow refuses as a double.
    A model of arrays lists no inputs, since MLflow would insist on one number type.
    """
    names = (*range(len(inputs)), *inputs)
    columns = [{"type": "any", "name": name, "required": False} for name in names]
    results = [{"type": kind, "name": name, "required": True} for name, kind in outputs]
    content = {
        "flavors": {
            "python_function": {
                "loader_module": "pipeline.tracking.pyfunc",
                "data": "model.json",
                "python_version": platform.python_version(),
            }
        },
        "signature": {
            "inputs": json.dumps(columns) if inputs else None,
            "outputs": json.dumps(results),
        },
    }
    return yaml.safe_dump(content, sort_keys=False).encode()
