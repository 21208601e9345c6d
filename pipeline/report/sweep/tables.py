"""A sweep's tables."""

from collections.abc import Callable, Sequence

from pipeline.analysis import Group, Setting, Splits
from pipeline.analysis.groups import split_means
from pipeline.analysis.settings import short
from pipeline.report.sweep.sentences import roles, top_word
from pipeline.report.table import Cell, Share, Spread, Table, csv_bytes
from pipeline.stats import deviation, mean, standard_error
from pipeline.tasks import Metric
from pipeline.text import count
from pipeline.tracking import Run

MOST_ROWS = 36


def runs_csv(runs: Sequence[Run]) -> bytes:
    """One row for each run, with exact numbers."""
    params = sorted({key for run in runs for key in run.params}, key=lambda k: ("." in k, k))
    metrics = sorted({key for run in runs for key in run.metrics})
    rows = (
        [r.id, r.name, r.outcome, *map(r.params.get, params), *map(r.metrics.get, metrics)]
        for r in runs
    )
    return csv_bytes([["run_id", "name", "outcome", *params, *metrics], *rows])


def tables(part: Group | Splits) -> tuple[list[Table], list[Table]]:
    """The tables to show, and those that are too long to show unasked."""
    if isinstance(part, Splits):
        across = _across_splits(part, "across_splits", part.settings, part.swept)
        if len(part.settings) <= MOST_ROWS:
            return [_by_split(part), across], []
        best = _across_splits(part, "best", list(part.contenders.values()), [])
        return [_by_split(part), best], [across]
    every = _on_one_split(part, "settings", part.ranked)
    if len(part.settings) <= max(MOST_ROWS, len(part.best)):
        return [every], []
    return [_on_one_split(part, "best", part.best)], [every]


def _on_one_split(group: Group, name: str, settings: Sequence[Setting]) -> Table:
    keys, metrics = group.columns, shown_metrics([group])
    header = [*_header(["optimizer"], keys, metrics), "note"]
    notes, top = roles(group), top_word(group)
    if group.tuned and name != "best" and len(group.optimizers) > 1:
        notes = {setting: f"{top} {setting.optimizer}" for setting in group.finished_best} | notes
    notes |= {s: "never improved" for s in settings if all(r.never_improved for r in s.runs)}
    rows: list[list[Cell]] = [
        [
            setting.optimizer,
            *setting.pick(keys),
            *(_summary(setting.values(metric.key), deviation) for metric in metrics),
            Share(setting.diverged, len(setting.runs)),
            notes.get(setting),
        ]
        for setting in settings
    ]
    rows += [[*row, None] for row in _baselines([group], len(keys), metrics)]
    what = f"Each optimizer's {top} setting" if name == "best" else "Settings"
    caption = f"{what} in order of {group.criterion.name}" if len(settings) > 1 else "Errors"
    if any(len(setting.finished) > 1 for setting in settings):
        caption += ", as mean ± standard deviation over seeds"
    tested = f"; tested on {count(group.data['rows']['test'], 'row')}"
    caption += f"{tested}." if group.has_test_rows else "."
    table = Table(
        name, caption, header, rows, 1 + len(keys), chosen_rows=[0] if group.chosen else []
    )
    needless = [] if notes else ["note"]
    if not any(setting.diverged for setting in group.settings):
        needless.append("diverged")
    return table.without(needless)


def _by_split(splits: Splits) -> Table:
    groups, task = list(splits.groups.values()), splits.task
    metrics, has_choice = shown_metrics(groups), len(splits.settings) > 1
    labels = ["split", f"{top_word(groups[0])} setting"] if has_choice else ["split"]
    rows: list[list[Cell]] = [
        [
            *[seed, splits.label(top)][: len(labels)],
            *(_summary(top.values(metric.key), None) for metric in metrics),
            Share(top.diverged, len(top.runs)),
            group.baseline(task.linear_baseline),
        ]
        for seed, group in splits.groups.items()
        for top, *_ in group.rankings
    ]
    header = [*_header(labels, [], metrics), f"{task.linear_baseline_heading} {task.error.name}"]
    caption = "Each data.split_seed"
    if has_choice:
        caption += f", with its {top_word(groups[0])} setting by {groups[0].criterion.name}"
    caption += "; means over seeds." if len(splits.runs) > sum(map(len, splits.settings)) else "."
    return Table("splits", caption, header, rows, len(labels))


def _across_splits(
    splits: Splits, name: str, settings: Sequence[list[Setting]], keys: Sequence[str]
) -> Table:
    groups = list(splits.groups.values())
    metrics = shown_metrics(groups)
    rows: list[list[Cell]] = [
        [
            groups[0].contender(across[0]) if name == "best" else across[0].optimizer,
            *across[0].pick(keys),
            *(_summary(split_means(across, metric.key), standard_error) for metric in metrics),
            Share(sum(s.diverged for s in across), sum(len(s.runs) for s in across)),
        ]
        for across in settings
    ]
    rows += _baselines(groups, len(keys), metrics)
    caption = f"Mean ± standard error across {len(groups)} splits"
    caption += f", each with its own {top_word(groups[0])} setting." if name == "best" else "."
    return Table(name, caption, _header(["optimizer"], keys, metrics), rows, 1 + len(keys), "se")


def shown_metrics(groups: Sequence[Group]) -> list[Metric]:
    """The task's metrics that some run has."""
    task = groups[0].task
    trained = [s.finished[0] for group in groups for s in group.settings if s.finished]
    every = (task.final_loss, task.validation_error, *task.test_metrics)
    return [m for m in every if any(m.key in run.metrics for run in trained)] or [task.test_error]


def _header(labels: list[str], keys: Sequence[str], metrics: Sequence[Metric]) -> list[str]:
    return [*labels, *map(short, keys), *(metric.heading for metric in metrics), "diverged"]


def _baselines(groups: Sequence[Group], keys: int, metrics: Sequence[Metric]) -> list[list[Cell]]:
    def cell(name: str, metric: Metric) -> Cell:
        values = [group.baseline(name, metric.key.removeprefix("test_")) for group in groups]
        return _summary([value for value in values if value is not None], standard_error)

    return [
        [label, *[None] * keys, *(cell(name, metric) for metric in metrics), None]
        for name, label in groups[0].task.baselines.items()
        if groups[0].has_test_rows
    ]


def _summary(values: Sequence[float], spread: Callable[[Sequence[float]], float] | None) -> Cell:
    if not values:
        return None
    return Spread(mean(values), spread(values)) if spread and len(values) > 1 else mean(values)
