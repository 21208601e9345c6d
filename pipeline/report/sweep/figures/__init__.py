"""The figures that a sweep can support. This imports Matplotlib."""

from pipeline.analysis import Group, Splits
from pipeline.report.drawing import Chart, house_style
from pipeline.report.sweep.figures.classes import calibration, confusion_matrix
from pipeline.report.sweep.figures.curves import curves, speeds
from pipeline.report.sweep.figures.errors import across_splits, errors
from pipeline.report.sweep.figures.quantities import bands, predictions
from pipeline.report.sweep.figures.sensitivity import heat_maps, sensitivities
from pipeline.report.sweep.figures.series import series_of
from pipeline.report.sweep.figures.traces import traces
from pipeline.tracking import Run

# The figures of predictions. A task names those that suit it.
TASK_FIGURES = {
    "predictions": predictions,
    "error_bands": bands,
    "confusion_matrix": confusion_matrix,
    "calibration": calibration,
}


def prediction_charts(run: Run) -> list[Chart]:
    """The first of the task's figures, for one run."""
    if not run.has_test_rows:
        return []
    group = Group(run.params["data"], [run])
    with house_style():
        return [
            c for name in run.task.figures[:1] for c in TASK_FIGURES[name](group, series_of(group))
        ]


def charts(part: Group | Splits, data_name: str = "") -> list[Chart]:
    """`data_name` goes on the curves, which are also shown beside those of other data sets."""
    with house_style():
        if isinstance(part, Splits):
            seed, first = next(iter(part.groups.items()))
            where = f"{data_name} data.split_seed={seed}".strip()
            series = series_of(first)
            return [*curves(first, series, where), *traces(first, series), *across_splits(part)]
        series = series_of(part)
        of_test_rows = part.task.figures if part.has_test_rows else ()
        return [
            *curves(part, series, data_name),
            *traces(part, series),
            *errors(part, series),
            *sensitivities(part),
            *heat_maps(part),
            *(chart for name in of_test_rows for chart in TASK_FIGURES[name](part, series)),
            *speeds(part, series),
        ]
