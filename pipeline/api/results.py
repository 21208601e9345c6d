"""A sweep that has run: its tables, figures, report and models."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import report
from pipeline.analysis import analyse
from pipeline.api.marking import update_marks, write_summary
from pipeline.api.prediction import Prediction, predict, predict_by_id
from pipeline.compare.summary import VERDICT, Comparison, load_comparison
from pipeline.errors import PipelineError
from pipeline.files import write_whole
from pipeline.tracking import Store, open_store, sweeps
from pipeline.tracking.store import now_ms

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Sweep:
    """The runs of some sweeps, or those that pass a filter, as MLflow held them when loaded.

    `run_sweep`, `run_compare` and `load_sweep` make one. Printing it gives the table and the
    finding.

    Attributes:
        ids: The sweeps' ids. There are none if a filter chose the runs.
        folder: Where its report, tables and figures are written.

    Example:
        >>> sweep = pipeline.run_sweep("optimizer=adam,lion", "seed=range(5)")
        >>> print(sweep)
        >>> sweep.runs().groupby("optimizer").test_rmse.mean()
    """

    def __init__(
        self, store: Store, outputs: Path, ids: Sequence[str], filter: str | None = None
    ) -> None:
        self.store, self.ids = store, tuple(ids)
        self._sweeps = [sweeps.read_sweep(store, id_) for id_ in ids]
        runs = [run for sweep in self._sweeps for run in sweep.runs]
        self._runs = sweeps.in_order(
            runs if filter is None else sweeps.filtered_runs(store, filter)
        )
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
        """The id of the MLflow experiment that holds the first run."""
        return self._runs[0].experiment_id

    @property
    def verdict(self) -> dict[str, Any] | None:
        """The content of a comparison's verdict.json, or None unless this is one comparison.

        Example:
            >>> pipeline.run_compare("optimizer=adam,sgd").verdict["recommended"]
        """
        comparisons = self.results.comparisons
        return json.loads(comparisons[0].content) if len(comparisons) == 1 else None

    def runs(self) -> "DataFrame":
        """The runs as a table, in the order of their settings.

        Returns:
            One row a run: `run_id`, `name`, `outcome`, each setting under its key, and each
            metric. A run that diverged has NaN for its errors.

        Example:
            >>> sweep.runs()[["optimizer", "optimizer.lr", "seed", "test_rmse"]]
        """
        import pandas as pd

        labels = [{"run_id": r.id, "name": r.name, "outcome": r.outcome} for r in self._runs]
        params = pd.DataFrame([run.params for run in self._runs]).replace("null", None)
        for key in params:
            with suppress(ValueError):
                params[key] = params[key].map(_number, na_action="ignore")
        metrics = pd.DataFrame([run.metrics for run in self._runs])
        return pd.concat([pd.DataFrame(labels), params, metrics], axis=1)

    def histories(self) -> "DataFrame":
        """The training curves, with every epoch even where MLflow shows fewer.

        Returns:
            One row a run and epoch: `run_id`, `epoch`, the cost so far in `gradients`, `sse` and
            any `val_sse`. For classes, the last two are `loss` and `val_loss`. `train.trace=true`
            adds `grad_norm`, `step_norm`, `weight_norm` and `step_cosine`.

        Example:
            >>> sweep.histories().merge(sweep.runs()[["run_id", "optimizer"]])
        """
        import pandas as pd

        curves = {run.id: pd.DataFrame(run.history()) for run in self._runs}
        return pd.concat(curves, names=["run_id", "epoch"]).reset_index()

    def figures(self) -> "dict[str, Figure]":
        """Draw the report's figures, without writing a file.

        Returns:
            Matplotlib figures by name. docs/reports.md lists the names.

        Example:
            >>> sweep.figures()["sse"].savefig("curves.pdf")
        """
        return {chart.name: chart.figure for chart in report.make_document(self.results).charts()}

    def write_runs(self) -> Path:
        """Write `runs.csv` into `folder`, and each comparison's `verdict.json`.

        Returns:
            The path of `runs.csv`.

        Example:
            >>> pandas.read_csv(sweep.write_runs())
        """
        comparisons = self.results.comparisons
        for comparison in comparisons:
            name = VERDICT if len(comparisons) == 1 else f"{comparison.id}_{VERDICT}"
            write_whole(self.folder / name, comparison.content)
        write_whole(self.folder / "runs.csv", report.runs_csv(self._runs))
        return self.folder / "runs.csv"

    def write_report(self, formats: Sequence[str] = ("png",)) -> report.Report:
        """Write the report into `folder`, and bring the sweep's marks in MLflow up to date.

        The report of a single sweep is also attached to its summary run.

        Args:
            formats: The figures' file types: any of "png", "pdf" and "svg".

        Returns:
            The written report. Its `path` is the HTML page, and its `notes` say what, if
            anything, was left out.

        Example:
            >>> sweep.write_report(["pdf"]).path
        """
        written = write_files(self, formats)
        for id_ in self.ids:
            update_marks(self.store, id_)
        return written

    def predict(
        self, data: "str | Path | DataFrame", run: str | None = None, **reading: Any
    ) -> Prediction:
        """Predict the rows of a table with a trained model.

        Args:
            data: A DataFrame or a file's path, with the model's input columns.
            run: A run's id. By default the best run is used, which test rows never choose.
            **reading: `sheet`, `encoding`, `separator` or `decimal`, where the file differs from
                the training file.

        Returns:
            A `Prediction`. Its `table` has the rows with a `predicted_<target>` column.

        Raises:
            PipelineError: If the table does not suit the model, or no single run is the best.

        Example:
            >>> sweep.predict("new_samples.csv").table
        """
        if run is not None:
            return predict_by_id(self.store, run, data, **reading)
        chosen = report.chosen_run(self.results)
        return predict(chosen.run, chosen.reason, data, self.results.warnings, **reading)

    @cached_property
    def results(self) -> report.Results:
        """Each comparison keeps its own verdict. The runs of all other sweeps are pooled."""
        comparisons = [_comparison(self.store, s) for s in self._sweeps if s.is_comparison]
        pooled = self._runs
        if comparisons:
            pooled = sweeps.in_order(r for s in self._sweeps if not s.is_comparison for r in s.runs)
        return report.Results(analyse(pooled) if pooled else None, comparisons, self._sweeps)


def load_sweep(
    *ids: str, filter: str | None = None, uri: str | None = None, outputs: str | Path = "outputs"
) -> Sweep:
    """Load stored runs: the latest sweep, named sweeps together, or those that pass a filter.

    Args:
        *ids: The ids of sweeps, or the paths of their folders. By default, the latest sweep.
        filter: An MLflow search filter, in place of `ids`.
        uri: The store. By default MLFLOW_TRACKING_URI, or else `mlflow.db` in `outputs`.
        outputs: The folder of the default store, and for reports.

    Returns:
        A `Sweep`. Nothing is trained.

    Raises:
        PipelineError: If there is no such store, sweep or run.

    Example:
        >>> pipeline.load_sweep().runs()
        >>> print(pipeline.load_sweep(filter="params.optimizer = 'adam'"))
    """
    store = open_store(uri, Path(outputs))
    if filter is None:
        ids = tuple(dict.fromkeys(Path(id_).name for id_ in ids)) or (sweeps.latest_sweep(store),)
        return Sweep(store, Path(outputs), ids)
    if ids:
        raise PipelineError("Give either sweep ids or a filter, not both.")
    return Sweep(store, Path(outputs), (), filter)


def write_files(sweep: Sweep, formats: Sequence[str] = ("png",)) -> report.Report:
    """Write the table of runs and the report. That of a single sweep is attached in MLflow."""
    report.check_formats(formats)
    started, document = now_ms(), report.make_document(sweep.results)
    sweep.write_runs()
    written = report.write_page(document, sweep.folder, formats)
    if len(sweep.ids) == 1:
        files = {"report.html": written.path.read_bytes()}
        write_summary(sweep.store, sweep.results, document, files, started)
    return written


def _comparison(store: Store, sweep: sweeps.StoredSweep) -> Comparison:
    if sweep.has_finished or sweeps.summary_run(store, sweep.id):
        return load_comparison(store, sweep)
    if sweep.is_complete and all(run.diverged for run in sweep.runs):
        raise PipelineError(
            f"Every final run of the comparison {sweep.id} diverged, so it has no verdict and no "
            "model. Compare again with a lower optimizer.lr, or without one."
        )
    raise PipelineError(
        f"The store has no verdict for the comparison {sweep.id}, which is still running, was "
        "stopped or ended with an error. Repeat it, which reuses what it has trained:\n"
        f"  {sweep.command}"
    )


def _number(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)
