"""A saved view, with which MLflow's UI opens on a sweep's curves, and the links to it."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

from pipeline.passwords import redact
from pipeline.tracking.run import SWEEP_TAG, Run
from pipeline.tracking.store import RunUpdate, Store
from pipeline.tracking.sweeps import BEST_TAG

RUNS_ON_A_PAGE = 100  # The UI loads no more until it is asked to.
RANK_TAG = "rank."  # Followed by a sweep's id, on the runs that its view shows.
COLOUR_TAG, VIEW_TAG = "mlflow.runColor", "mlflow.sharedViewState."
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


def save_view(store: Store, sweep: str, view: SweepView) -> None:
    # The UI sorts tags as text.
    ranks = {run.id: f"{at:0{len(str(len(view.ranked)))}}" for at, run in enumerate(view.ranked, 1)}
    updates = {
        run.id: RunUpdate({RANK_TAG + sweep: ranks[run.id], COLOUR_TAG: view.colours[run.id]})
        for run in view.shown
    }
    store.update({run.id: updates[run.id] for run in view.shown if updates[run.id].changes(run)})
    state = json.dumps(_view_state(sweep, view))
    store.tag_experiment(view.ranked[0].experiment_id, VIEW_TAG + sweep, state)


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
