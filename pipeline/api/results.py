"""A sweep that has run: its tables, figures, report and models."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import report
from pipeline.api.prediction import Prediction, predict, predict_by_id
from pipeline.compare import document
from pipeline.compare.summary import VERDICT, Comparison
from pipeline.errors import PipelineError
from pipeline.tracking import Run, Store, open_store, sweeps

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Sweep:
    """Runs as the MLflow store holds them. `ids` is empty if a filter chose them."""

    def __init__(
        self, store: Store, outputs: Path, ids: Sequence[str], runs: Sequence[Run]
    ) -> None:
        self.store, self.ids, self._runs = store, tuple(ids), sorted(runs, key=_order)
        self.folder = (
            outputs / "sweeps" / ids[0] if len(ids) == 1 else outputs / "reports" / sweeps.new_id()
        )

    def __str__(self) -> str:
        """The table and the finding, as the command line prints them."""
        if self._comparison:
            return document.text_summary(self._comparison)
        return report.text_summary(self._analysis)

    def __repr__(self) -> str:
        return f"<Sweep {' '.join(self.ids)}: {len(self._runs)} runs>"

    @property
    def experiment_id(self) -> str:
        return self._runs[0].experiment_id

    @property
    def verdict(self) -> dict[str, Any] | None:
        """The content of a comparison's verdict.json. An ordinary sweep has none."""
        return self._comparison.verdict if self._comparison else None

    def runs(self) -> "DataFrame":
        """One row per run: `run_id`, `name`, `outcome`, every setting and every metric."""
        import pandas as pd

        labels = [
            {"run_id": r.id, "name": r.name, "outcome": r.tags["outcome"]} for r in self._runs
        ]
        params = pd.DataFrame([run.params for run in self._runs]).replace("null", None)
        for key in params:
            with suppress(ValueError):
                params[key] = params[key].map(_number, na_action="ignore")
        metrics = pd.DataFrame([run.metrics for run in self._runs])
        return pd.concat([pd.DataFrame(labels), params, metrics], axis=1)

    def histories(self) -> "DataFrame":
        """One row per run and epoch: `run_id`, `epoch`, `sse`, `gradients`, perhaps `val_sse`."""
        import pandas as pd

        curves = {run.id: pd.DataFrame(run.history()) for run in self._runs}
        return pd.concat(curves, names=["run_id", "epoch"]).reset_index()

    def figures(self) -> "dict[str, Figure]":
        """The report's figures, by name."""
        if self._comparison:
            return document.figures(self._comparison)
        return report.figures(self._analysis)

    def write_runs(self) -> Path:
        """Write `runs.csv` into `folder`, and a comparison's `verdict.json`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._comparison:
            (self.folder / VERDICT).write_bytes(self._comparison.verdict_json())
        (path := self.folder / "runs.csv").write_bytes(report.runs_csv(self._runs))
        return path

    def write_report(self, formats: Sequence[str] = ("png",)) -> report.Report:
        """Write the report into `folder`. That of a single sweep is also attached in MLflow."""
        report.check_formats(formats)
        self.write_runs()
        if self._comparison:
            written = document.write_report(self._comparison, self._analysis, self.folder, formats)
        else:
            written = report.write_report(self._analysis, self.folder, formats)
        if len(self.ids) == 1:
            sweeps.attach_summary(
                self.store,
                self.experiment_id,
                self.ids[0],
                {"report.html": written.path.read_bytes()},
            )
        return written

    def predict(
        self, data: "str | Path | DataFrame", run: str | None = None, **reading: Any
    ) -> Prediction:
        """Predict with the best run, never chosen on test error, or with the run of a given id.

        `sheet`, `encoding` and `decimal` say how to read a file, if unlike the training file.
        """
        if run is not None:
            return predict_by_id(self.store, run, data, **reading)
        if self._comparison:
            return predict(*self._comparison.best_run(self._runs), data, **reading)
        return predict(*self._analysis.best_run(), data, **reading)

    @cached_property
    def _comparison(self) -> Comparison | None:
        return Comparison.load(self.store, self.ids[0]) if len(self.ids) == 1 else None

    @cached_property
    def _analysis(self) -> report.Analysis:
        return report.analyse(self._runs, self.ids)


def load_sweep(
    *ids: str, filter: str | None = None, uri: str | None = None, outputs: str | Path = "outputs"
) -> Sweep:
    """The latest sweep, named sweeps together, or the runs that pass an MLflow filter."""
    store = open_store(uri, Path(outputs))
    if filter is None:
        ids = tuple(dict.fromkeys(Path(id_).name for id_ in ids)) or (sweeps.latest_sweep(store),)
        return Sweep(store, Path(outputs), ids, sweeps.sweep_runs(store, ids))
    if ids:
        raise PipelineError("Give either sweep ids or a filter, not both.")
    return Sweep(store, Path(outputs), (), sweeps.filtered_runs(store, filter))


def _order(run: Run) -> list[object]:
    """By name, with numbers in their order, so that it does not matter which finished first."""
    parts = re.split(r"=(\d+(?:\.\d+)?(?:e[-+]\d+)?)(?= |$)", run.name)
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)
