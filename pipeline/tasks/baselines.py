"""The baselines that come from scikit-learn, which this imports."""

import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from pipeline.arrays import Array


def logistic_regression(penalty: float = 1.0) -> Any:
    return LogisticRegression(C=1 / penalty, max_iter=200)


def class_probabilities(model: Any, x: Array, y: Array, new_x: Array) -> Array:
    """Fit a classifier, and predict. A class that the training rows lack has no chance."""
    codes, probabilities = y.argmax(axis=1), np.zeros((len(new_x), y.shape[1]))
    if len(present := np.unique(codes)) == 1:
        probabilities[:, present] = 1
        return probabilities
    with warnings.catch_warnings(
        action="ignore"
    ):  # A baseline need not converge to the last digit.
        probabilities[:, present] = model.fit(x, codes).predict_proba(new_x)
    return probabilities
