"""What marks a sweep in MLflow's UI: its best runs, ranks, colours and saved view."""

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
BEST_TAG = "best."  # On the best run of each data set: why it is the best.
RANK_TAG = "rank."  # On the runs that the sweep's view shows.
VIEW_TAG = "mlflow.sharedViewState."  # On the experiment.
CHART_HEIGHT = 330  # pixels, about what a laptop's screen has left for it


@dataclass(frozen=True)
class SweepView:
    """`ranked` has all runs, best first, and `shown` those of them that are drawn."""

    ranked: Sequence[Run]
    shown: Sequence[Run]
    colours: Mapping[str, str]  # by run id
    curves: Mapping[str, str]  # each one's metric and title
    params: Sequence[str]  # the table's columns
    metrics: Sequence[str]


def mark_best(store: Store, sweep: StoredSweep, reasons: Mapping[str, str]) -> list[Run]:
    """Make the runs in `reasons`, by id, the sweep's only best. Returns those with an old mark."""
    key = BEST_TAG + sweep.id
    changed = [run for run in sweep.runs if run.tags.get(key) != reasons.get(run.id)]
    updates = {}
    for run in changed:
        best_in = {id_: why for id_, why in _by_sweep(run, BEST_TAG).items() if id_ != sweep.id}
        if run.id in reasons:
            best_in[sweep.id] = reasons[run.id]
        tags = {key: reasons.get(run.id)}
        if not _has_users_description(run):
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
        tags: dict[str, str | None] = {key: None}
        if run.id in shown:
            tags = {key: ranks[run.id], COLOUR_TAG: view.colours[run.id]}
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
    return set(_by_sweep(run, RANK_TAG))


def colours_in_views(store: Store, sweeps: Iterable[str]) -> set[str]:
    runs = (run for sweep in sweeps for run in store.tagged(RANK_TAG + sweep))
    return {run.tags[COLOUR_TAG] for run in runs if COLOUR_TAG in run.tags}


def sweeps_marking(runs: Iterable[Run]) -> set[str]:
    """The ids of the sweeps that have a mark on any of the runs."""
    return {id_ for run in runs for tag in (BEST_TAG, RANK_TAG) for id_ in _by_sweep(run, tag)}


def deleted_with_marks(store: Store, experiment: str) -> list[Run]:
    # MLflow finds tags by their whole name only. A best run has a description, and a ranked one
    # a colour.
    keys = DESCRIPTION_TAG, COLOUR_TAG
    found = (run for key in keys for run in store.tagged(key, deleted=True))
    by_id = {run.id: run for run in found if run.experiment_id == experiment}
    return [run for run in by_id.values() if sweeps_marking([run])]


def unmark_deleted(store: Store, run: Run) -> None:
    """Take a deleted run's marks away, so that it is not a second best when it is restored."""
    keys = [key for key in run.tags if key.startswith((BEST_TAG, RANK_TAG)) or key == COLOUR_TAG]
    if _by_sweep(run, BEST_TAG):
        store.unlist_model(ListedModel(run))
        if not _has_users_description(run):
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
        lines.append(f"Those show each optimizer's best. All {len(view.ranked):,} runs: {every}")
    return lines


def link(address: str, page: str = "", **options: str) -> str:
    # Without `workflowType`, a fresh browser opens the GenAI view, which shows no runs.
    query = {"workflowType": "machine_learning"}
    if name := os.environ.get("MLFLOW_WORKSPACE"):
        query["workspace"] = name
    site = redact(address).replace(":***@", "@").rstrip("/")
    return f"{site}/#/experiments{page}?{urlencode(query | options, quote_via=quote)}"


def _by_sweep(run: Run, prefix: str) -> dict[str, str]:
    """The values of a run's tags of one kind, by the sweep's id."""
    tags = run.tags.items()
    return {key.removeprefix(prefix): value for key, value in tags if key.startswith(prefix)}


def _description(sweep: str, reason: str) -> str:
    return f"Chosen in the sweep {sweep}, as {reason}. Test rows had no say."


def _has_users_description(run: Run) -> bool:
    ours = [_description(sweep, reason) for sweep, reason in _by_sweep(run, BEST_TAG).items()]
    return run.tags.get(DESCRIPTION_TAG, "") not in ["", *ours]


def _view_state(sweep: str, view: SweepView) -> dict[str, Any]:
    rank = f"tags.`{RANK_TAG}{sweep}`"
    best = f"tags.`{BEST_TAG}{sweep}`"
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
