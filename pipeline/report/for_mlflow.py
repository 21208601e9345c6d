"""What MLflow's UI shows of a report: the order and colours of runs, and the finding."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from pipeline.analysis import Analysis
from pipeline.analysis.settings import LR, swept_keys
from pipeline.compare.summary import Comparison
from pipeline.grouping import grouped
from pipeline.report.choice import candidates
from pipeline.report.colours import colour
from pipeline.report.contents import Results
from pipeline.report.document import Command, Document
from pipeline.report.table import markdown_text
from pipeline.tasks import Task
from pipeline.text import capital, count
from pipeline.tracking import MAX_TAG, Run, Store, marks
from pipeline.tracking.marks import COLOUR_TAG, RUNS_ON_A_PAGE, SweepView
from pipeline.tracking.sweeps import StoredSweep
from pipeline.training import TRACES

MOST_PARAMS = 12  # columns


class _Row(NamedTuple):
    """`contender` is the optimizer or entrant. `is_best` if the run has its best setting there.

    The runs of a `series` belong in one colour. Its number is that of its colour in the report.
    """

    run: Run
    data: str
    contender: str
    is_best: bool
    series: int


def sweep_view(store: Store, results: Results) -> SweepView:
    """The view of one sweep or comparison."""
    [sweep] = results.sweeps
    if results.analysis:
        rows = list(_sweep_rows(results.analysis))
    else:
        rows = list(_comparison_rows(results.comparisons[0]))
    runs, tasks = [row.run for row in rows], list(dict.fromkeys(row.run.task for row in rows))
    logged = {key for run in runs for key in run.metrics}
    curves = {key: title for task in tasks for key, title in _curves(task) if key in logged}
    if lack := unfinished_note(sweep):
        # First, since the UI cuts a long title short.
        curves = {key: f"{capital(lack)}. {title}" for key, title in curves.items()}
    shown = _within_a_page(rows)
    return SweepView(
        ranked=runs,
        shown=[row.run for row in shown],
        colours=_colours(store, sweep.id, shown),
        averaged=_averaged(results),
        curves=curves,
        params=_varying_params(runs),
        metrics=[key for task in tasks for key in headline_metrics(task) if key in logged],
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


def _curves(task: Task) -> list[tuple[str, str]]:
    labels = {task.curve: task.curve_label, task.validation_curve: task.validation_curve_label}
    return [(key, f"{capital(label)} by epoch") for key, label in (labels | TRACES).items()]


def _sweep_rows(analysis: Analysis) -> Iterator[_Row]:
    names = sorted({name for group in analysis.groups for name in group.optimizers})
    for group in analysis.groups:
        for place, setting in enumerate(group.ranked):
            # As in the figures: a colour for each optimizer, or if it is alone for each setting.
            series = names.index(setting.optimizer) if len(names) > 1 else place
            for run in setting.ranked_runs(group.criterion):
                yield _Row(run, group.name, setting.optimizer, setting in group.best, series)


def _comparison_rows(comparison: Comparison) -> Iterator[_Row]:
    names = sorted({name for data in comparison.data_sets for name in comparison.entrants(data)})
    for data in comparison.data_sets:
        for name, run in comparison.final_runs(data).items():
            yield _Row(run, data, name, True, names.index(name))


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
    best_runs = [same[0] for same in grouped(best, lambda r: (r.data, r.contender)).values()]
    one_each = [same[0] for same in grouped(best, lambda row: row.contender).values()]
    return next((each for each in (rows, best, best_runs) if len(each) <= RUNS_ON_A_PAGE), one_each)


def _varying_params(runs: list[Run]) -> list[str]:
    """The optimizer, and the keys that tell runs apart."""
    data = ["data"] if len({run.params["data"] for run in runs}) > 1 else []
    by_data = grouped(runs, lambda run: run.params["data"]).values()
    swept = (key for same in by_data for key in swept_keys([run.params for run in same]))
    keys = dict.fromkeys(["optimizer", *data, LR, *swept])
    return [key for key in keys if any(key in run.params for run in runs)][:MOST_PARAMS]
