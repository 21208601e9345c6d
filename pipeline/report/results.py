"""The tables of results."""

from collections.abc import Callable, Sequence

from pipeline.errors import count
from pipeline.report.findings import split_means
from pipeline.report.groups import BASELINE_NAMES, METRIC_NAMES, Group, Splits
from pipeline.report.settings import Setting, short
from pipeline.report.stats import deviation, mean, standard_error
from pipeline.report.table import Cell, Share, Spread, Table, csv_bytes
from pipeline.tracking.run import Run

HEADINGS = {
    "final_sse": "final SSE",
    "val_rmse": "val. RMSE",
    "test_rmse": "test RMSE",
    "test_mae": "MAE",
    "test_mape": "MAPE %",
    "test_r2": "R²",
}
MOST_ROWS = 36


def runs_csv(runs: Sequence[Run]) -> bytes:
    """One row for each run, with exact numbers."""
    params = sorted({key for run in runs for key in run.params}, key=lambda k: ("." in k, k))
    metrics = sorted({key for run in runs for key in run.metrics})
    rows = (
        [
            *(run.id, run.name, run.tags["outcome"]),
            *map(run.params.get, params),
            *map(run.metrics.get, metrics),
        ]
        for run in runs
    )
    return csv_bytes([["run_id", "name", "outcome", *params, *metrics], *rows])


def tables(part: Group | Splits) -> tuple[list[Table], list[Table]]:
    """The tables to show, and those that are too long to show unasked."""
    if isinstance(part, Splits):
        short_enough = len(part.settings) <= MOST_ROWS
        across = _across_splits(part, "across_splits", part.settings, part.swept)
        if short_enough:
            return [_by_split(part), across], []
        best = _across_splits(part, "best", list(part.contenders.values()), [])
        return [_by_split(part), best], [across]
    every = _on_one_split(part, "settings", [s for ranking in part.rankings for s in ranking])
    if len(part.settings) <= max(MOST_ROWS, len(part.best)):
        return [every], []
    return [_on_one_split(part, "best", part.best)], [every]


def _on_one_split(group: Group, name: str, settings: Sequence[Setting]) -> Table:
    keys, metrics = group.columns, _metrics([group])
    marked = group.tuned and name != "best"
    rows: list[list[Cell]] = [
        [
            setting.optimizer
            + " *" * (marked and setting in group.best and bool(setting.finished)),
            *setting.pick(keys),
            *(_summary(setting.values(metric), deviation) for metric in metrics),
            Share(setting.diverged, len(setting.runs)),
        ]
        for setting in settings
    ]
    rows += _baselines([group], len(keys), metrics)
    what = "Each optimizer's best setting" if name == "best" else "Settings"
    caption = (
        f"{what} in order of {METRIC_NAMES[group.criterion]}" if len(settings) > 1 else "Errors"
    )
    if any(len(setting.finished) > 1 for setting in settings):
        caption += ", as mean ± standard deviation over seeds"
    caption += f"; tested on {count(group.data['rows']['test'], 'row')}."
    caption += " * Best for its optimizer." * marked
    return Table(name, caption, _header(["optimizer"], keys, metrics), rows, 1 + len(keys))


def _by_split(splits: Splits) -> Table:
    groups = list(splits.groups.values())
    metrics, several = _metrics(groups), len(splits.settings) > 1
    rows: list[list[Cell]] = [
        [
            seed,
            *[splits.label(top)] * several,
            *(_summary(top.values(metric), None) for metric in metrics),
            Share(top.diverged, len(top.runs)),
            group.baseline("least_squares"),
        ]
        for seed, group in splits.groups.items()
        for top, *_ in group.rankings
    ]
    header = [*_header(["split", *["best setting"] * several], [], metrics), "least sq. RMSE"]
    caption = "Each data.split_seed"
    caption += f", with its best setting by {METRIC_NAMES[groups[0].criterion]}" * several
    caption += "; means over seeds." if len(splits.runs) > sum(map(len, splits.settings)) else "."
    return Table("splits", caption, header, rows, 1 + several)


def _across_splits(
    splits: Splits, name: str, settings: Sequence[list[Setting]], keys: Sequence[str]
) -> Table:
    groups = list(splits.groups.values())
    metrics = _metrics(groups)
    rows: list[list[Cell]] = [
        [
            groups[0].contender(across[0]) if name == "best" else across[0].optimizer,
            *across[0].pick(keys),
            *(_summary(split_means(across, metric), standard_error) for metric in metrics),
            Share(sum(s.diverged for s in across), sum(len(s.runs) for s in across)),
        ]
        for across in settings
    ]
    rows += _baselines(groups, len(keys), metrics)
    caption = f"Mean ± standard error across {len(groups)} splits"
    caption += ", each with its own best setting." if name == "best" else "."
    return Table(name, caption, _header(["optimizer"], keys, metrics), rows, 1 + len(keys), "se")


def _metrics(groups: Sequence[Group]) -> list[str]:
    trained = [s.finished[0] for group in groups for s in group.settings if s.finished]
    defined = [metric for metric in HEADINGS if any(metric in run.metrics for run in trained)]
    return defined or ["test_rmse"]


def _header(first: list[str], keys: Sequence[str], metrics: Sequence[str]) -> list[str]:
    return [*first, *map(short, keys), *(HEADINGS[metric] for metric in metrics), "diverged"]


def _baselines(groups: Sequence[Group], keys: int, metrics: Sequence[str]) -> list[list[Cell]]:
    def cell(name: str, metric: str) -> Cell:
        values = [group.baseline(name, metric.removeprefix("test_")) for group in groups]
        return _summary([value for value in values if value is not None], standard_error)

    return [
        [label, *[None] * keys, *(cell(name, metric) for metric in metrics), None]
        for name, label in BASELINE_NAMES.items()
    ]


def _summary(values: Sequence[float], spread: Callable[[Sequence[float]], float] | None) -> Cell:
    if not values:
        return None
    return Spread(mean(values), spread(values)) if spread and len(values) > 1 else mean(values)
