"""Applies a stored model to a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets import row_hashes
from pipeline.errors import PipelineError
from pipeline.paths import data_file
from pipeline.tables import Dialect, Prepared, prepare
from pipeline.text import count
from pipeline.tracking import Run, Store, sweeps

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True)
class Prediction:
    """The table's own rows, with the columns of the predictions. See docs/api.md."""

    table: "DataFrame"
    run_id: str
    model: str
    metrics: dict[str, float]  # on the `scored` rows of the table
    outside: int  # rows with an input outside the training range
    skipped: int  # rows that could not be predicted
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    scored: int  # rows that have a target and that the model has not seen
    trained: int | None  # rows that the model was trained or chosen on, if that is known
    run_metrics: dict[str, float]  # on the run's own test rows
    dialect: Dialect


def predict_by_id(
    store: Store, run_id: str, data: "str | Path | DataFrame", **reading: Any
) -> Prediction:
    return predict(sweeps.one_run(store, run_id), "as asked", data, (), **reading)


def predict(
    run: Run, reason: str, data: "str | Path | DataFrame", warnings: Sequence[str], **reading: Any
) -> Prediction:
    if run.diverged:
        raise PipelineError(f"The run {run.name} diverged, so it has no model. Choose another.")
    model = run.model()
    preprocessor, task = model.preprocessor, model.preprocessor.task
    prepared = prepare(preprocessor, data_file(data) if isinstance(data, str) else data, **reading)
    predicted, table, notes = model.predict_table(prepared), prepared.frame(), prepared.notes
    is_predicted = np.isfinite(predicted).all(axis=1)
    if too_large := (~is_predicted & ~prepared.is_dropped).sum():
        notes += (
            f"no prediction for {count(too_large, 'row')} so far outside the training range that "
            "the result is too large for a number. Check the inputs and their units.",
        )
    for name, values in model.columns(predicted).items():
        while name in table.columns:  # The table may hold an earlier model's predictions.
            name += "_new"
        table[name] = values

    is_trained = _training_rows(run, prepared)
    is_scored, metrics = is_predicted & _has_targets(prepared), {}
    if is_trained is not None:
        is_scored &= ~is_trained
    if prepared.measured is not None and is_scored.any():
        scores = task.score(prepared.measured[is_scored], predicted[is_scored])
        # A figure is called "test" only where the model is known not to have seen the rows.
        prefix = "file" if is_trained is None else "test"
        metrics = {f"{prefix}_{key}": value for key, value in scores.items()}
    return Prediction(
        table=table,
        run_id=run.id,
        model=f"{run.name}, {reason}",
        metrics=metrics,
        outside=int(prepared.is_outside.sum()),
        skipped=int((~is_predicted).sum()),
        notes=notes,
        warnings=tuple(warnings),
        scored=int(is_scored.sum()),
        trained=None if is_trained is None else int(is_trained.sum()),
        run_metrics={m.key: run.metrics[m.key] for m in task.test_metrics if m.key in run.metrics},
        dialect=prepared.dialect,
    )


def _has_targets(prepared: Prepared) -> Array:
    if prepared.measured is None:
        return np.zeros(len(prepared.x), bool)
    return np.asarray(np.isfinite(prepared.measured).all(axis=1))


def _training_rows(run: Run, prepared: Prepared) -> Array | None:
    """Which rows the run has seen. One without targets is recognised by its inputs alone."""
    import pandas as pd

    if (seen := run.training_row_hashes()) is None:
        return None
    measured = np.empty((len(prepared.x), 0)) if prepared.measured is None else prepared.measured
    of_inputs, of_all = row_hashes(prepared.x, measured).T
    hashes = np.where(_has_targets(prepared), of_all, of_inputs)
    return pd.Index(hashes).isin(seen.ravel())
