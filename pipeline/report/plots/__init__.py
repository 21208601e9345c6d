"""The figures that a sweep can support. This imports Matplotlib."""

from pipeline.report.drawing import Chart, house_style
from pipeline.report.groups import Group, Splits
from pipeline.report.plots.curves import curves, speeds
from pipeline.report.plots.errors import across_splits, bands, errors, predictions
from pipeline.report.plots.sensitivity import heat_maps, sensitivities
from pipeline.report.plots.series import series_of


def charts(part: Group | Splits, data_name: str = "") -> list[Chart]:
    """`data_name` goes on the curves, which `sse.png` shows beside those of other data sets."""
    with house_style():
        if isinstance(part, Splits):
            seed, first = next(iter(part.groups.items()))
            where = f"{data_name} data.split_seed={seed}".strip()
            return [*curves(first, series_of(first), where), *across_splits(part)]
        series = series_of(part)
        return [
            *curves(part, series, data_name),
            *errors(part, series),
            *sensitivities(part),
            *heat_maps(part),
            *predictions(part, series),
            *bands(part, series),
            *speeds(part, series),
        ]
