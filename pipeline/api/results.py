"""A sweep that has run: its tables, figures, report and models."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import report
from pipeline.analysis import analyse
from pipeline.api.marking import write_summary
from pipeline.api.prediction import Prediction, predict, predict_by_id
from pipeline.compare.summary import VERDICT, load_comparison
from pipeline.errors import PipelineError
from pipeline.files import write_whole
from pipeline.tracking import Run, Store, open_store, sweeps
from pipeline.tracking.store import now_ms

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Sweep:
    """The runs of some sweeps as the MLflow store holds them, or the runs that pass a filter."""

    def __init__(
        self, store: Store, outputs: Path, ids: Sequence[str], filter: str | None = None
    ) -> None:
        self.store, self.ids = store, tuple(ids)
        self._sweeps = [sweeps.read_sweep(store, id_) for id_ in ids]
        runs = [run for sweep in self._sweeps for run in sweep.runs]
        self._runs = _in_order(runs if filter is None else sweeps.filtered_runs(store, filter))
        self.folder = (
            outputs / "sweeps" / ids[0] if len(ids) == 1 else outputs / "reports" / sweeps.new_id()
        )

    def __str__(self) -> str:
        """The table and the finding, as the command line prints them."""
        return report.render_text(report.make_document(self.results))

    def __repr__(self) -> str:
        return f"<Sweep {' '.join(self.ids)}: {len(self._runs)} runs>"

    @property
    def experiment_id(self) -> str:
        return self._runs[0].experiment_id

    @property
    def verdict(self) -> dict[str, Any] | None:
        """The content of a comparison's verdict.json. An ordinary sweep has none."""
        comparisons = self.results.comparisons
        return json.loads(comparisons[0].content) if len(comparisons) == 1 else None

    def runs(self) -> "DataFrame":
        """One row per run: `run_id`, `name`, `outcome`, every setting and every metric."""
        import pandas as pd

        labels = [{"run_id": r.id, "name": r.name, "outcome": r.outcome} for r in self._runs]
        params = pd.DataFrame([run.params for run in self._runs]).replace("null", None)
        for key in params:
            with suppress(ValueError):
                params[key] = params[key].map(_number, na_action="ignore")
        metrics = pd.DataFrame([run.metrics for run in self._runs])
        return pd.concat([pd.DataFrame(labels), params, metrics], axis=1)

    def histories(self) -> "DataFrame":
        """One row per run and epoch: `run_id`, `epoch`, `gradients` and each logged curve."""
        import pandas as pd

        curves = {run.id: pd.DataFrame(run.history()) for run in self._runs}
        return pd.concat(curves, names=["run_id", "epoch"]).reset_index()

    def figures(self) -> "dict[str, Figure]":
        """The report's figures, by name."""
        return {chart.name: chart.figure for chart in report.make_document(self.results).charts()}

    def write_runs(self) -> Path:
        """Write `runs.csv` into `folder`, and each comparison's `verdict.json`."""
        comparisons = self.results.comparisons
        for comparison in comparisons:
            name = VERDICT if len(comparisons) == 1 else f"{comparison.id}_{VERDICT}"
            write_whole(self.folder / name, comparison.content)
        write_whole(self.folder / "runs.csv", report.runs_csv(self._runs))
        return self.folder / "runs.csv"

    def write_report(self, formats: Sequence[str] = ("png",)) -> report.Report:
        """Write the report into `folder`. That of a single sweep is also attached in MLflow."""
        report.check_formats(formats)
        started, document = now_ms(), report.make_document(self.results)
        self.write_runs()
        written = report.write_page(document, self.folder, formats)
        if len(self.ids) == 1:
            files = {"report.html": written.path.read_bytes()}
            write_summary(self.store, self.results, document, files, started)
        return written

    def predict(
        self, data: "str | Path | DataFrame", run: str | None = None, **reading: Any
    ) -> Prediction:
        """Predict with the best run, never chosen on test error, or with the run of a given id.

        `sheet`, `encoding`, `separator` and `decimal` say how to read a file, where it differs
        from the training file.
        """
        if run is not None:
            return predict_by_id(self.store, run, data, **reading)
        chosen = report.chosen_run(self.results)
        return predict(chosen.run, chosen.reason, data, self.results.warnings, **reading)

    @cached_property
    def results(self) -> report.Results:
        """Each comparison keeps its own verdict. The runs of all other sweeps are pooled."""
        comparisons = [load_comparison(self.store, s) for s in self._sweeps if s.is_comparison]
        pooled = self._runs
        if comparisons:
            pooled = _in_order([r for s in self._sweeps if not s.is_comparison for r in s.runs])
        return report.Results(analyse(pooled) if pooled else None, comparisons, self._sweeps)


def load_sweep(
    *ids: str, filter: str | None = None, uri: str | None = None, outputs: str | Path = "outputs"
) -> Sweep:
    """The latest sweep, named sweeps together, or the runs that pass an MLflow filter."""
    store = open_store(uri, Path(outputs))
    if filter is None:
        ids = tuple(dict.fromkeys(Path(id_).name for id_ in ids)) or (sweeps.latest_sweep(store),)
        return Sweep(store, Path(outputs), ids)
    if ids:
        raise PipelineError("Give either sweep ids or a filter, not both.")
    return Sweep(store, Path(outputs), (), filter)


def _in_order(runs: Sequence[Run]) -> list[Run]:
    """Each run once, by name, so that it does not matter which finished first."""

    def name_with_numbers(run: Run) -> list[object]:
        parts = re.split(r"=(\d+(?:\.\d+)?(?:e[-+]\d+)?)(?= |$)", run.name)
        return [float(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted({run.id: run for run in runs}.values(), key=name_with_numbers)


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)
