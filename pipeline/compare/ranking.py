"""Orders optimizers by error, and tests every pair."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Pair
from pipeline.stats import Estimate, corrected_mean, holm, improvement

ROUNDING = 1e-9  # Errors that differ by a smaller share than this are the same.


class Ranking(NamedTuple):
    """The tested part of a verdict. `errors` holds each optimizer's, lowest first."""

    winner: str | None
    tied: list[str]
    detectable_difference: float
    pairs: list[Pair]
    errors: dict[str, Estimate]


def rank(names: Sequence[str], errors: Array, compare: CompareSpec) -> Ranking:
    """`errors` has the shape `(optimizers, data sets, folds, seeds)`."""
    runs = dict(zip(names, errors, strict=True))
    means = {name: values.mean(axis=-1) for name, values in runs.items()}
    leader, *others = order = sorted(names, key=lambda name: (means[name].mean(), name))
    alpha, test_to_train = compare.alpha, 1 / (compare.folds - 1)
    gaps = {
        (better, worse): corrected_mean(_gap(means[better], means[worse]), test_to_train)
        for better, worse in combinations(order, 2)
    }
    adjusted = holm(np.array([gap.p for gap in gaps.values()])).tolist()
    pairs = [
        Pair(
            lower=better,
            higher=worse,
            difference=gap.mean,
            margin=gap.margin(alpha),
            p=gap.p,
            p_holm=p_holm,
            significant=p_holm < alpha,
            improvement=improvement(runs[better], runs[worse]),
        )
        for ((better, worse), gap), p_holm in zip(gaps.items(), adjusted, strict=True)
    ]
    close = [pair.higher for pair in pairs[: len(others)] if not pair.significant]
    # Holm's strictest level, since a lone difference has to pass that one.
    detectable = [gaps[leader, name].detectable(alpha / len(pairs)) for name in close or others]
    return Ranking(
        winner=None if close else leader,
        tied=[leader, *close] if close else [],
        detectable_difference=float(np.median(detectable)),
        pairs=pairs,
        errors={name: corrected_mean(means[name], test_to_train) for name in order},
    )


def _gap(better: Array, worse: Array) -> Array:
    return np.where(np.isclose(better, worse, rtol=ROUNDING, atol=0), 0, worse - better)
