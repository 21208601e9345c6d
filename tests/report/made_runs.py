"""Runs made by hand, so that each test states the numbers that its report must speak of."""

import io
import itertools
import json

import numpy as np

from pipeline import report
from pipeline.analysis import analyse
from pipeline.tasks import REGRESSION
from pipeline.tracking.run import Run
from pipeline.tracking.sweeps import StoredSweep

_ids = itertools.count()


def make_run(
    optimizer="adam",
    seed=0,
    *,
    lr=0.01,
    sse=1.0,
    rmse=10.0,
    val=None,
    diverged=False,
    params=None,
    data=None,
    data_hash="aaaa",
    sweep="s1",
    curve=None,
    cost=1,
    measured=None,
):
    """`rmse` is the test RMSE of predictions that miss `measured` by that much, up and down."""
    curve = np.geomspace(50, sse, 40) if curve is None else np.asarray(curve, float)
    measured = np.linspace(20, 200, 12)[:, None] if measured is None else np.asarray(measured)
    predicted = measured + rmse * (-1.0) ** np.arange(len(measured))[:, None]
    metrics = {"epochs": float(len(curve)), "gradient_evaluations": float(cost * len(curve))}
    history = io.BytesIO()
    validation = {} if val is None else {"val_sse": curve[::-1] + curve}
    np.savez(history, **validation, sse=curve, gradients=cost * np.arange(len(curve)))
    files = {"history.npz": history.getvalue()}
    if not diverged:
        metrics |= {"final_sse": float(curve[-1]), "best_sse": float(curve.min())}
        metrics |= {
            f"test_{key}": value for key, value in REGRESSION.score(measured, predicted).items()
        }
        metrics |= {} if val is None else {"val_rmse": val}
        pairs = np.stack([measured, predicted], axis=2).reshape(len(measured), -1)
        rows = (",".join(map(str, [row, *values])) for row, values in enumerate(pairs))
        files["predictions.csv"] = "\n".join(["header", *rows, ""]).encode()
    description = {
        "summary": "48 rows of soil.csv",
        "notes": [],
        "targets": ["Ti"],
        "rows": {"train": 36, "validation": 0 if val is None else 6, "test": len(measured)},
        "baselines": {
            "mean": {"rmse": 60.0, "mae": 50.0, "mape": 70.0, "r2": -0.1},
            "least_squares": {"rmse": 30.0, "mae": 25.0, "mape": 35.0, "r2": 0.7},
        },
        "unreachable": 0,
    }
    settings = {
        "optimizer": optimizer,
        "data": "soil",
        "model": "article",
        "seed": seed,
        "optimizer.lr": lr,
        "data.split_seed": 0,
        "model.hidden": 8,
        "model.output": "tanh",
        "model.scaling": "minmax",
        "model.label_noise": 0.03,
    } | (params or {})
    tags = {
        "outcome": "diverged" if diverged else "out_of_epochs",
        "data.hash": data_hash,
        "data.description": json.dumps(description | (data or {})),
        "version.numpy": "2.1.0",
        f"sweep.{sweep}": f"python -m pipeline -m note={sweep}",
        f"origin.{sweep}": json.dumps({"is_comparison": False}),
    }
    texts = {key: str(value) for key, value in settings.items() if value is not None}
    return Run(f"{next(_ids):032x}", f"{optimizer} {seed}", texts, metrics, tags, files.__getitem__)


def results(runs, sweep=None):
    return report.Results(analyse(runs), (), [StoredSweep(sweep, runs, len(runs))] if sweep else ())


def document(runs, sweep=None):
    return report.make_document(results(runs, sweep))


def figures(runs):
    return {chart.name: chart.figure for chart in document(runs).charts()}


def text_summary(runs):
    return report.render_text(document(runs))


def offered(runs):
    """The runs whose average is the model, and why."""
    [candidate] = report.candidates(results(runs))
    return candidate.runs, candidate.reason
