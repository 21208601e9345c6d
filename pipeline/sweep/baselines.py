"""Scores the baselines on a data set. They get the rows and the transform that a network gets."""

from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from pipeline.arrays import Array
from pipeline.datasets import Dataset


def baseline_scores(dataset: Dataset) -> dict[str, dict[str, float]]:
    """The test metrics of each of a sweep's baselines."""
    if not dataset.test:
        return {name: {} for name in dataset.task.baselines}
    rows = dataset.with_tokens_scaled()
    outputs = dataset.task.baseline_predictions(rows.train.x, rows.train.y, rows.test.x)
    return {name: _test_metrics(rows, each) for name, each in outputs.items()}


def constant_error(dataset: Dataset) -> float:
    """The test error of ignoring the inputs."""
    rows, task = dataset.working_copy(), dataset.task
    outputs = task.trivial_predictions(rows.train.y, len(rows.test))
    return _test_metrics(rows, outputs).get(task.error.key, np.inf)


def tuned_baseline_errors(dataset: Dataset) -> dict[str, list[float]]:
    """The test error of each of a comparison's baselines, at each of its settings."""
    rows, task = dataset.with_tokens_scaled(), dataset.task
    train, validation = rows.train, rows.validation
    assert validation is not None
    import_module("pipeline.tasks.baselines")  # Only a loaded library's threads can be limited.
    # More threads gain little here, and would keep the workers from being forked.
    with threadpool_limits(1):
        outputs = task.tuned_predictions(
            (train.x, train.y), (validation.x, validation.y), rows.test.x
        )
    return {
        name: [_test_metrics(rows, each).get(task.error.key, np.inf) for each in by_setting]
        for name, by_setting in outputs.items()
    }


@np.errstate(over="ignore")
def _test_metrics(rows: Dataset, outputs: Array) -> dict[str, float]:
    """`outputs` are scaled targets or, for classes, probabilities."""
    preprocessor = rows.preprocessor
    predicted = outputs if preprocessor.classes else preprocessor.restore(outputs)
    return rows.task.score(rows.test.measured, predicted, rows.train.measured)
