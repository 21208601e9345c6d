"""What MLflow's UI shows of a report: the order and colours of runs, and the finding."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.analysis import Analysis, Group
from pipeline.analysis.groups import groups_of
from pipeline.analysis.progress import highest_to_draw
from pipeline.analysis.settings import LR, swept_keys
from pipeline.arrays import Array
from pipeline.compare.summary import Comparison
from pipeline.grouping import grouped
from pipeline.report.choice import candidates
from pipeline.report.colours import colour
from pipeline.report.contents import Results, title_of
from pipeline.report.document import Command, Document
from pipeline.report.table import markdown_text
from pipeline.tasks import Task
from pipeline.text import capital, count
from pipeline.tracking import MAX_TAG, DamagedRunError, Run, Store, marks
from pipeline.tracking.marks import COLOUR_TAG, RUNS_ON_A_PAGE, CurveChart, DataSetView, SweepView
from pipeline.tracking.sweeps import StoredSweep
from pipeline.training import TRACES

MOST_PARAMS = 12  # columns
AXIS_MARGIN = 1.2  # a factor


class _Row(NamedTuple):
    """`contender` is the optimizer or entrant. `is_best` if the run has its best setting there.

    The runs of a `series` belong in one colour. Its number is that of its colour in the report.
    """

    run: Run
    split: str
    contender: str
    is_best: bool
    series: int


def sweep_view(store: Store, results: Results) -> SweepView:
    """The view of one sweep or comparison."""
    [sweep] = results.sweeps
    if results.analysis:
        rows = _sweep_rows(results.analysis)
    else:
        rows = _comparison_rows(results.comparisons[0])
    shown = {data: _within_a_page(same) for data, same in rows.items()}
    data_sets = []
    for data, same in rows.items():
        drawn = [row.run for row in shown[data]]
        charts = partial(_charts, drawn, unfinished_note(sweep))
        data_sets.append(DataSetView(data, [row.run for row in same], drawn, charts))
    runs = [run for each in data_sets for run in each.ranked]
    logged = {key for run in runs for key in run.metrics}
    tasks = dict.fromkeys(run.task for run in runs)
    metrics = dict.fromkeys(key for task in tasks for key in headline_metrics(task))
    return SweepView(
        title=title_of(runs),
        data_sets=data_sets,
        colours=_colours(store, sweep.id, list(itertools.chain(*shown.values()))),
        averaged=_averaged(results),
        params=_varying_params(runs),
        metrics=[key for key in metrics if key in logged],
    )


def unfinished_note(sweep: StoredSweep) -> str:
    """A few words that say that runs are missing, if any are."""
    if sweep.is_complete:
        return ""
    if sweep.planned is None:
        return f"unfinished sweep: {count(len(sweep.runs), 'run')} so far"
    return f"unfinished sweep: {len(sweep.runs):,} of {count(sweep.planned, 'run')}"


def marked_reason(sweep: StoredSweep, reason: str) -> str:
    lack = unfinished_note(sweep)
    return f"provisional ({lack}): {reason}" if lack else reason


def headline_metrics(task: Task) -> list[str]:
    """Those that choose come before those of the test rows."""
    choosing = (task.cross_validated_error, task.validation_error, task.final_loss)
    return [metric.key for metric in (*choosing, *task.test_metrics)]


def description(document: Document, command: str) -> str:
    """The finding and the command, in Markdown."""
    blocks = [markdown_text(warning) for warning in document.warnings]
    for section in document.sections:
        if section.in_terminal != "nothing":
            blocks += [f"**{markdown_text(section.title)}**"]
            for line in section.answer:
                blocks.append(_code(line) if isinstance(line, Command) else markdown_text(line))
            blocks += [markdown_text(" ".join(section.finding))]
    ending = f"The command:\n\n{_code(command[: MAX_TAG // 2])}"
    while len(text := "\n\n".join(filter(None, [*blocks, ending]))) > MAX_TAG:
        blocks.pop()
    return text


def _averaged(results: Results) -> dict[str, str]:
    [sweep] = results.sweeps
    averages = (each for each in candidates(results) if len(each.runs) > 1)
    return {run.id: marked_reason(sweep, each.reason) for each in averages for run in each.runs}


def _code(command: str) -> str:
    return re.sub(r"(?m)^", "    ", command)


def _charts(runs: Sequence[Run], lack: str) -> list[CurveChart]:
    """For runs on one data set. `lack` says that the sweep is unfinished, if it is."""
    task, histories = runs[0].task, {}
    for run in runs:
        with suppress(DamagedRunError):
            histories[run] = run.history()
    labels = {task.curve: task.curve_label, task.validation_curve: task.validation_curve_label}
    charts = []
    for key, label in (labels | TRACES).items():
        if not any(key in run.metrics for run in runs):
            continue
        # The lack comes first, since the UI cuts a long title short.
        title = ". ".join(map(capital, filter(None, [lack, f"{label} by epoch"])))
        curves = {run: history[key] for run, history in histories.items() if key in history}
        is_log = key != "step_cosine"
        limits = _limits(curves, is_loss=key in labels) if is_log else None
        charts.append(CurveChart(key, title, is_log, limits))
    return charts


def _limits(curves: Mapping[Run, Array], is_loss: bool) -> tuple[float, float] | None:
    """The ends of a log axis that leaves explosions out, if there are any."""
    sound = [curve for run, curve in curves.items() if not run.diverged]
    values = np.concatenate([[], *sound])
    highest = highest_to_draw(sound) if is_loss else np.inf
    values = values[(values > 0) & (values < highest)]
    if not values.size or not any((curve > values.max()).any() for curve in curves.values()):
        return None
    return values.min() / AXIS_MARGIN, values.max() * AXIS_MARGIN


def _sweep_rows(analysis: Analysis) -> dict[str, list[_Row]]:
    """By data set."""
    names = sorted({name for group in analysis.groups for name in group.optimizers})

    def rows(group: Group) -> Iterator[_Row]:
        for place, setting in enumerate(group.ranked):
            # As in the figures: a colour for each optimizer, or if it is alone for each setting.
            series = names.index(setting.optimizer) if len(names) > 1 else place
            for run in setting.ranked_runs(group.criterion):
                yield _Row(run, group.name, setting.optimizer, setting in group.best, series)

    return {
        part.name: [row for group in groups_of(part) for row in rows(group)]
        for part in analysis.parts
    }


def _comparison_rows(comparison: Comparison) -> dict[str, list[_Row]]:
    """By data set."""
    names = sorted({name for data in comparison.data_sets for name in comparison.entrants(data)})
    return {
        data: [_Row(run, data, name, True, names.index(name)) for name, run in finals.items()]
        for data in comparison.data_sets
        if (finals := comparison.final_runs(data))
    }


def _colours(store: Store, sweep: str, rows: list[_Row]) -> dict[str, str]:
    """Each run's colour, such that no two series share one, in this view or in any other.

    A run that another sweep's view shows keeps its colour, unless another series has that here.
    """
    other_views = {row.run.id: marks.views_showing(row.run) - {sweep} for row in rows}
    colours: dict[str, str] = {}
    series_of: dict[str, int] = {}  # by colour
    for row in rows:
        kept = row.run.tags.get(COLOUR_TAG) if other_views[row.run.id] else None
        if kept and series_of.setdefault(kept, row.series) == row.series:
            colours[row.run.id] = kept

    rest = [row for row in rows if row.run.id not in colours]
    for series, same in grouped(rest, lambda row: row.series).items():
        views = {view for row in same for view in other_views[row.run.id]}
        taken = marks.colours_in_views(store, views)
        taken |= {each for each, owner in series_of.items() if owner != series}
        in_use = [each for each, owner in series_of.items() if owner == series]
        liked = itertools.chain(in_use, [colour(series)], map(colour, itertools.count()))
        chosen = next(each for each in liked if each not in taken)
        series_of[chosen] = series
        colours |= {row.run.id: chosen for row in same}
    return colours


def _within_a_page(rows: list[_Row]) -> list[_Row]:
    """The most that fits: all, the best settings, their best runs, or one for each optimizer."""
    best = [row for row in rows if row.is_best]
    best_runs = [same[0] for same in grouped(best, lambda r: (r.split, r.contender)).values()]
    one_each = [same[0] for same in grouped(best, lambda row: row.contender).values()]
    return next((each for each in (rows, best, best_runs) if len(each) <= RUNS_ON_A_PAGE), one_each)


def _varying_params(runs: list[Run]) -> list[str]:
    """The optimizer, and the keys that tell runs apart."""
    data = ["data"] if len({run.params["data"] for run in runs}) > 1 else []
    by_data = grouped(runs, lambda run: run.params["data"]).values()
    swept = (key for same in by_data for key in swept_keys([run.params for run in same]))
    keys = dict.fromkeys(["optimizer", *data, LR, *swept])
    return [key for key in keys if any(key in run.params for run in runs)][:MOST_PARAMS]
