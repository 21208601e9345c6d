"""The names and tags that tell a sweep's runs apart in MLflow."""

import json
import platform
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import pipeline
from pipeline.datasets import Dataset, Source
from pipeline.grouping import grouped
from pipeline.text import storable
from pipeline.tracking import MAX_NAME, MAX_TAG, as_param
from pipeline.training import RunSpec

GROUPS = ("data", "model", "schedule")
MOST_CLASSES = 60  # whose names a report can show


def run_names(specs: Sequence[RunSpec]) -> list[str]:
    """The optimizer, its lr, whatever else varies among its runs, and the seed."""
    params = [spec.params() for spec in specs]
    shown: dict[str, set[str]] = {}
    for optimizer, runs in grouped(params, lambda run: run["optimizer"]).items():
        shown[optimizer] = {"optimizer.lr", "seed", *(_varying(runs) & {*GROUPS})}
        # `model=mlp` says it all; the settings that come with it would only repeat it.
        for alike in grouped(runs, lambda run: tuple(run[group] for group in GROUPS)).values():
            shown[optimizer] |= _varying(alike)

    def name(run: dict[str, Any]) -> str:
        keys = (key for key in run if key in shown[run["optimizer"]])
        settings = (f"{key.rpartition('.')[2]}={as_param(run[key])}" for key in keys)
        return " ".join([run["optimizer"], *settings])[: MAX_NAME - 10]

    # Two names that were cut short, or whose keys end alike, get a number.
    names, seen = [], Counter[str]()
    for each in map(name, params):
        seen[each] += 1
        names.append(each if seen[each] == 1 else f"{each} #{seen[each]}")
    return names


def merged_name(stored: str, wanted: str) -> str:
    """The name of a reused run, which must tell it apart in its earlier sweeps and in this one."""
    old, new = stored.split(" "), wanted.split(" ")
    if set(old) <= set(new):
        return wanted
    return " ".join([stored, *(word for word in new if word not in old)])[:MAX_NAME]


def _varying(runs: Sequence[dict[str, Any]]) -> set[str]:
    return {key for run in runs for key, value in run.items() if runs[0].get(key) != value}


def version_tags() -> dict[str, str]:
    versions = {
        "pipeline": pipeline.__version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
    # Importing MLflow, or even importlib.metadata, would cost more than a small sweep.
    if (mlflow := find_spec("mlflow")) and mlflow.origin:
        for folder in Path(mlflow.origin).parents[1].glob("mlflow-*.dist-info"):
            versions["mlflow"] = folder.stem.partition("-")[2]
    return {f"version.{name}": version for name, version in versions.items()}


def describe_data(source: Source, dataset: Dataset) -> str:
    """All that a report needs to know of the data, so that it can be rebuilt from MLflow alone."""
    task, rows = dataset.task, dataset.working_copy()
    shown = [metric.key for metric in task.metrics]
    description = {
        "task": task.name,
        "targets": dataset.preprocessor.targets,
        "classes": [storable(label)[:30] for label in dataset.preprocessor.classes[:MOST_CLASSES]],
        "rows": {
            "train": len(dataset.train),
            "validation": len(dataset.validation or ()),
            "test": len(dataset.test),
        },
        "baselines": {
            name: {key: value for key, value in metrics.items() if key in shown}
            for name, metrics in dataset.baseline_scores().items()
        },
        **task.describe(rows.train.measured, rows.test.measured),
        "contents": storable(source.contents)[:2000],
        "cautions": [storable(caution)[:500] for caution in source.cautions],
        "notes": (notes := list(map(storable, source.notes))),
    }
    while len(text := json.dumps(description, ensure_ascii=False)) > MAX_TAG and notes:
        notes.pop()
    return text
