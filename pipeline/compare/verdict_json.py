"""A verdict as the content of verdict.json, and back."""

from dataclasses import fields
from typing import Any

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import (
    Contest,
    DataSetStanding,
    DataSetVerdict,
    OverallStanding,
    OverallVerdict,
    Pair,
    Verdict,
)
from pipeline.tasks import REGRESSION, TASKS, Task

Json = dict[str, Any]
# In the file, these fields are named after the task's error or curve, as in `cv_rmse`.
KEYS = {
    "error": "cv_{error}",
    "test_error": "test_{error}",
    "fold_errors": "fold_{error}",
    "expected_errors": "expected_{error}",
    "diverged_error": "diverged_{error}",
    "speed_target": "target_{error}",
    "speed_targets": "target_{curve}",
}
FORMAT_1_ONLY = ("p", "p_holm", "expected_errors")


def to_json(verdict: Verdict) -> Json:
    parts = {
        data: _contest_json(part, part.task) | {"task": part.task.name}
        for data, part in verdict.data_sets.items()
    }
    protocol = {"protocol": dict(vars(verdict.protocol))}
    if verdict.overall is None:
        return parts.popitem()[1] | protocol
    task = next(iter(verdict.data_sets.values())).task
    overall = _contest_json(verdict.overall, task)
    for name, standing in overall["optimizers"].items():
        for key in ("settings", "test_error"):
            standing[_key(key, task)] = {
                data: getattr(part.optimizers[name], key)
                for data, part in verdict.data_sets.items()
            }
    return overall | {"data_sets": parts} | protocol


def from_json(content: Json) -> Verdict:
    parts = {}
    for data, part in (content.get("data_sets") or {content["data"]: content}).items():
        task = TASKS[part.get("task", REGRESSION.name)]
        parts[data] = _read_contest(DataSetVerdict, DataSetStanding, part | {"task": task}, task)
    overall = None
    if len(parts) > 1:
        task = next(iter(parts.values())).task
        overall = _read_contest(OverallVerdict, OverallStanding, content, task)
    return Verdict(CompareSpec(**content["protocol"]), parts, overall)


def _key(field: str, task: Task) -> str:
    return KEYS.get(field, field).format(error=task.error.key, curve=task.curve)


def _fields_json(value: object, task: Task) -> Json:
    return {
        _key(name, task): item
        for name, item in vars(value).items()
        if item is not None or name not in FORMAT_1_ONLY
    }


def _contest_json(contest: Contest, task: Task) -> Json:
    return _fields_json(contest, task) | {
        "optimizers": {name: _fields_json(each, task) for name, each in contest.optimizers.items()},
        "pairs": [_fields_json(pair, task) for pair in contest.pairs],
    }


def _read_fields(kind: Any, content: Json, task: Task) -> Any:
    keys = {field.name: _key(field.name, task) for field in fields(kind)}
    return kind(**{name: content[key] for name, key in keys.items() if key in content})


def _read_contest(kind: Any, standing: Any, content: Json, task: Task) -> Any:
    optimizers = {
        n: _read_fields(standing, each, task) for n, each in content["optimizers"].items()
    }
    pairs = [Pair(**pair) for pair in content["pairs"]]
    return _read_fields(kind, content | {"optimizers": optimizers, "pairs": pairs}, task)
