"""Applies a stored model to a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.errors import PipelineError
from pipeline.paths import data_file
from pipeline.tracking import Run, Store, sweeps
from pipeline.training import score

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Prediction:
    """The table's own rows with a `predicted_<target>` column for each target.

    `metrics` is empty unless the table has the targets. `outside` counts the rows with an input
    outside the training range, and `skipped` those that could not be predicted.
    """

    table: "DataFrame"
    run_id: str
    model: str
    metrics: dict[str, float]
    outside: int
    skipped: int
    notes: tuple[str, ...]


def predict_by_id(
    store: Store, run_id: str, data: "str | Path | DataFrame", **reading: Any
) -> Prediction:
    return predict(sweeps.one_run(store, run_id), "as asked", data, **reading)


def predict(run: Run, why: str, data: "str | Path | DataFrame", **reading: Any) -> Prediction:
    if run.diverged:
        raise PipelineError(f"The run {run.name} diverged, so it has no model. Choose another.")
    model = run.model()
    prepared = model.preprocessor.read(
        data_file(data) if isinstance(data, str) else data, **reading
    )
    predicted = model.predict(prepared.x)
    table = prepared.frame()
    for target, values in zip(model.preprocessor.targets, predicted.T, strict=True):
        name = f"predicted_{target}"
        while name in table.columns:  # The table may hold an earlier model's predictions.
            name += "_new"
        table[name] = values
    known, metrics = np.isfinite(predicted).all(axis=1), {}
    if prepared.measured is not None:
        scored = known & np.isfinite(prepared.measured).all(axis=1)
        if scored.any():
            errors = score(prepared.measured[scored], predicted[scored])
            metrics = {f"test_{key}": value for key, value in errors.items()}
    skipped = int((~known).sum())
    label = f"{run.name}, {why}"
    return Prediction(
        table, run.id, label, metrics, prepared.outside, skipped, tuple(prepared.notes)
    )
