"""What marks a sweep in MLflow's UI: its models, ranks, colours and saved view."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from pipeline.passwords import redact
from pipeline.tracking.record import DESCRIPTION_TAG
from pipeline.tracking.run import SWEEP_TAG, Run
from pipeline.tracking.store import ListedModel, RunUpdate, Store
from pipeline.tracking.sweeps import StoredSweep

RUNS_ON_A_PAGE = 100  # The UI loads no more until it is asked to.
COLOUR_TAG = "mlflow.runColor"  # A run has one colour, in every view that shows it.
# Each of these is followed by a sweep's id.
BEST_TAG = "best."  # On the run that holds the model of each data set: why it is that one.
AVERAGED_TAG = "averaged."  # On the runs in the sweep's view that are averaged for a model: why.
RANK_TAG = "rank."  # On the runs that the sweep's view shows.
VIEW_TAG = "mlflow.sharedViewState."  # On the experiment.
CHART_HEIGHT = 330  # pixels, about what a laptop's screen has left for it


@dataclass(frozen=True)
class SweepView:
    """`ranked` has all runs, best first, and `shown` those of them that are drawn."""

    ranked: Sequence[Run]
    shown: Sequence[Run]
    colours: Mapping[str, str]  # by run id
    averaged: Mapping[str, str]  # why a run is part of an average, by its id
    curves: Mapping[str, str]  # each one's metric and title
    params: Sequence[str]  # the table's columns
    metrics: Sequence[str]


def mark_best(store: Store, sweep: StoredSweep, best: Mapping[Run, str]) -> list[Run]:
    """Mark these runs, and no others, as the sweep's models. Returns those with an old mark."""
    key, reasons = BEST_TAG + sweep.id, {run.id: reason for run, reason in best.items()}
    runs = {run.id: run for run in (*sweep.runs, *sweep.models, *best)}.values()
    changed = [run for run in runs if run.tags.get(key) != reasons.get(run.id)]
    updates = {}
    for run in changed:
        best_in = {id_: why for id_, why in run.by_sweep(BEST_TAG).items() if id_ != sweep.id}
        if run.id in reasons:
            best_in[sweep.id] = reasons[run.id]
        tags = {key: reasons.get(run.id)}
        if not _has_own_description(run):
            first = min(best_in, default=None)
            tags[DESCRIPTION_TAG] = first and _description(first, best_in[first])
        updates[run.id] = RunUpdate(tags)
        if not best_in:
            store.unlist_model(ListedModel(run))
    store.update(updates)
    return [run for run in changed if key in run.tags]


def save_view(store: Store, sweep: StoredSweep, view: SweepView) -> list[Run]:
    """Rank and colour the runs that the view shows, and no others. Returns those that moved."""
    key, digits = RANK_TAG + sweep.id, len(str(len(view.ranked)))
    # The UI sorts tags as text.
    ranks = {run.id: f"{place:0{digits}}" for place, run in enumerate(view.ranked, 1)}
    shown = {run.id for run in view.shown}
    updates, moved = {}, []
    for run in sweep.runs:
        tags: dict[str, str | None] = {key: None, AVERAGED_TAG + sweep.id: None}
        if run.id in shown:
            tags = {key: ranks[run.id], COLOUR_TAG: view.colours[run.id]}
            tags[AVERAGED_TAG + sweep.id] = view.averaged.get(run.id)
        if any(run.tags.get(name) != value for name, value in tags.items()):
            updates[run.id] = RunUpdate(tags)
        if key in run.tags and run.tags[key] != tags[key]:
            moved.append(run)
    store.update(updates)
    state = json.dumps(_view_state(sweep.id, view))
    store.tag_experiment(sweep.runs[0].experiment_id, VIEW_TAG + sweep.id, state)
    return moved


def has_view(store: Store, sweep: str) -> bool:
    return bool(store.experiment_tags(VIEW_TAG + sweep))


def views_showing(run: Run) -> set[str]:
    """The ids of the sweeps whose views show a run."""
    return set(run.by_sweep(RANK_TAG))


def colours_in_views(store: Store, sweeps: Iterable[str]) -> set[str]:
    runs = (run for sweep in sweeps for run in store.tagged(RANK_TAG + sweep))
    return {run.tags[COLOUR_TAG] for run in runs if COLOUR_TAG in run.tags}


def sweeps_marking(runs: Iterable[Run]) -> set[str]:
    """The ids of the sweeps that have a mark on any of the runs."""
    return {id_ for run in runs for tag in (BEST_TAG, RANK_TAG) for id_ in run.by_sweep(tag)}


def deleted_with_marks(store: Store, experiment: str) -> list[Run]:
    # MLflow finds tags by their whole name only. A best run has a description, and a ranked one
    # a colour.
    keys = DESCRIPTION_TAG, COLOUR_TAG
    found = (run for key in keys for run in store.tagged(key, deleted=True))
    by_id = {run.id: run for run in found if run.experiment_id == experiment}
    return [run for run in by_id.values() if sweeps_marking([run])]


def unmark_deleted(store: Store, run: Run) -> None:
    """Take a deleted run's marks away, so that it is not a second best when it is restored."""
    prefixes = BEST_TAG, RANK_TAG, AVERAGED_TAG
    keys = [key for key in run.tags if key.startswith(prefixes) or key == COLOUR_TAG]
    if run.by_sweep(BEST_TAG):
        store.unlist_model(ListedModel(run))
        if not _has_own_description(run):
            keys.append(DESCRIPTION_TAG)
    store.untag_deleted(run.id, keys)


def links(address: str, sweep: str, view: SweepView) -> list[str]:
    """Lines that each end with a link."""
    page = f"/{view.ranked[0].experiment_id}/runs"
    lines = [
        f"Curves: {link(address, page, compareRunsMode='CHART', viewStateShareKey=sweep)}",
        f"Table:  {link(address, page, compareRunsMode='TABLE', viewStateShareKey=sweep)}",
    ]
    if len(view.shown) < len(view.ranked):
        every = link(address, page, searchFilter=f"tags.`{SWEEP_TAG}{sweep}` != ''")
        lines.append(
            f"Those show each optimizer's first in rank. All {len(view.ranked):,} runs: {every}"
        )
    return lines


def link(address: str, page: str = "", **options: str) -> str:
    # Without `workflowType`, a fresh browser opens the GenAI view, which shows no runs.
    query = {"workflowType": "machine_learning"}
    if name := os.environ.get("MLFLOW_WORKSPACE"):
        query["workspace"] = name
    site = redact(address).replace(":***@", "@").rstrip("/")
    return f"{site}/#/experiments{page}?{urlencode(query | options, quote_via=quote)}"


def _description(sweep: str, reason: str) -> str:
    return f"The model of the sweep {sweep}: {reason}. Test rows had no say."


def _has_own_description(run: Run) -> bool:
    """Whether it has the user's words, or those of an average, which are true in any sweep."""
    marks = [""]
    for sweep, reason in run.by_sweep(BEST_TAG).items():
        in_format_2 = f"Chosen in the sweep {sweep}, as {reason}. Test rows had no say."
        marks += [_description(sweep, reason), in_format_2]
    return run.tags.get(DESCRIPTION_TAG, "") not in marks


def _view_state(sweep: str, view: SweepView) -> dict[str, Any]:
    rank = f"tags.`{RANK_TAG}{sweep}`"
    best = f"tags.`{AVERAGED_TAG if view.averaged else BEST_TAG}{sweep}`"
    columns = [best, *(f"metrics.`{key}`" for key in view.metrics)]
    columns += [*(f"params.`{key}`" for key in view.params), rank, "attributes.`Duration`"]
    shared = {"deleted": False, "isGenerated": False}
    section = shared | {"display": True, "isReordered": True, "columns": 1}
    chart = shared | {
        "type": "LINE",
        "scaleType": "log",
        "xAxisScaleType": "linear",
        "xAxisKey": "step",
        "yAxisKey": "metric",
        "lineSmoothness": 0,
        "runsCountToCompare": RUNS_ON_A_PAGE,
        "selectedXAxisMetricKey": "",
        "yAxisExpressions": [],
        "range": {},
        "useGlobalXaxisKey": True,
        "useGlobalLineSmoothing": True,
    }
    return {
        "searchFilter": f"{rank} != ''",
        "orderByKey": rank,
        "orderByAsc": True,
        "selectedColumns": columns,
        "columnOrder": columns,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,
        "compareRunSections": [
            section | {"uuid": f"section {key}", "name": title, "cardHeight": CHART_HEIGHT}
            for key, title in view.curves.items()
        ],
        "compareRunCharts": [
            chart
            | {"uuid": f"chart {key}", "metricSectionId": f"section {key}"}
            | {"metricKey": key, "selectedMetricKeys": [key]}
            for key in view.curves
        ],
    }
