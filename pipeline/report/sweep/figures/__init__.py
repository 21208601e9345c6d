"""The figures that a sweep can support. This imports Matplotlib."""

from collections.abc import Iterator, Sequence

from pipeline.analysis import Group, Splits
from pipeline.report.drawing import Chart, house_style, pen
from pipeline.report.sweep.figures.classes import calibration, confusion_matrix
from pipeline.report.sweep.figures.curves import curves, speeds
from pipeline.report.sweep.figures.errors import across_splits, errors
from pipeline.report.sweep.figures.quantities import bands, predictions
from pipeline.report.sweep.figures.sensitivity import heat_maps, sensitivities
from pipeline.report.sweep.figures.series import Predicted, Series, predictions_to_show, series_of
from pipeline.report.sweep.figures.traces import traces
from pipeline.tracking import Run

# A task's `figures` name those of these that suit it, and `error_bands`.
OF_PREDICTIONS = {
    "predictions": predictions,
    "confusion_matrix": confusion_matrix,
    "calibration": calibration,
}
MOST_PANELS, MOST_MATRICES = 6, 3
MOST_CLASSES_ABREAST = 5  # A larger confusion matrix stands alone.


def model_charts(run: Run) -> list[Chart]:
    """The first of the task's figures, for the model that a run holds."""
    if not (run.has_test_rows and run.task.figures):
        return []
    panel = Predicted(run.name, pen(0), *run.predictions())
    with house_style():
        return list(OF_PREDICTIONS[run.task.figures[0]](run.data, [panel], ""))


def charts(part: Group | Splits, data_name: str = "") -> list[Chart]:
    """`data_name` goes on the curves, which are also shown beside those of other data sets."""
    with house_style():
        if isinstance(part, Splits):
            seed, first = next(iter(part.groups.items()))
            where = f"{data_name} data.split_seed={seed}".strip()
            series = series_of(first)
            return [*curves(first, series, where), *traces(first, series), *across_splits(part)]
        series = series_of(part)
        return [
            *curves(part, series, data_name),
            *traces(part, series),
            *errors(part, series),
            *sensitivities(part),
            *heat_maps(part),
            *(_of_test_rows(part, series) if part.has_test_rows else ()),
            *speeds(part, series),
        ]


def _of_test_rows(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    for name in group.task.figures:
        if name == "error_bands":
            yield from bands(group, series)
            continue
        most = MOST_PANELS
        if name == "confusion_matrix":
            most = 1 if len(group.data["classes"]) > MOST_CLASSES_ABREAST else MOST_MATRICES
        shown, note = predictions_to_show(group, series, most)
        if shown:
            yield from OF_PREDICTIONS[name](group.data, shown, note)
