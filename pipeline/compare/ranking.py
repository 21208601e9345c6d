"""Orders optimizers by error, and tests every pair."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pipeline.compare.stats import corrected_mean, holm, improvement
from pipeline.network import Array
from pipeline.sweep import CompareSpec

ROUNDING = 1e-9  # Errors that differ by a smaller share than this are the same.


def rank(names: Sequence[str], errors: Array, compare: CompareSpec) -> dict[str, Any]:
    """The tested part of a verdict, from `(optimizers, data sets, folds, seeds)` errors."""
    runs = dict(zip(names, errors, strict=True))
    means = {name: own.mean(axis=-1) for name, own in runs.items()}
    leader, *others = order = sorted(names, key=lambda name: (means[name].mean(), name))
    alpha, test_to_train = compare.alpha, 1 / (compare.folds - 1)
    gaps = {
        (better, worse): corrected_mean(_gap(means[better], means[worse]), test_to_train)
        for better, worse in combinations(order, 2)
    }
    adjusted = holm(np.array([gap.p for gap in gaps.values()])).tolist()
    pairs = [
        {
            "lower": better,
            "higher": worse,
            "difference": gap.mean,
            "margin": gap.margin(alpha),
            "p": gap.p,
            "p_holm": p_holm,
            "significant": p_holm < alpha,
            "improvement": improvement(runs[better], runs[worse]),
        }
        for ((better, worse), gap), p_holm in zip(gaps.items(), adjusted, strict=True)
    ]
    close = [pair["higher"] for pair in pairs[: len(others)] if not pair["significant"]]
    # Holm's strictest level, since a lone difference has to pass that one.
    detectable = [gaps[leader, name].detectable(alpha / len(pairs)) for name in close or others]
    optimizers = {}
    for name in order:
        own = corrected_mean(means[name], test_to_train)
        interval = [max(own.mean - own.margin(alpha), 0.0), own.mean + own.margin(alpha)]
        optimizers[name] = {"cv_rmse": own.mean, "interval": interval}
    return {
        "winner": None if close else leader,
        "tied": [leader, *close] if close else [],
        "detectable_difference": float(np.median(detectable)),
        "optimizers": optimizers,
        "pairs": pairs,
    }


def _gap(better: Array, worse: Array) -> Array:
    return np.where(np.isclose(better, worse, rtol=ROUNDING, atol=0), 0, worse - better)
