"""Which optimizer has the lowest test error, and whether the seeds can tell it from the others."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pipeline import stats
from pipeline.analysis.groups import Group, Splits, split_means
from pipeline.analysis.settings import Setting
from pipeline.tasks import Metric

ALPHA = 0.05


@dataclass(frozen=True)
class Finding:
    """The optimizers' best settings on one split, compared on test error."""

    leader: Setting
    errors: list[float]  # The leader's, one for each seed.
    interval: tuple[float, float] | None  # For their mean. One seed gives none.
    rivals: list[Setting]
    tied: list[Setting]  # The rivals that finished and are not shown to be worse.
    beaten: list[Setting]
    lower_error_diverged: bool  # A rival's error is lower, but it diverged more often.


class SplitAverage(NamedTuple):
    """One optimizer's test error, averaged over the splits on which it finished."""

    name: str
    splits: int
    mean: float
    standard_error: float | None


def on_one_split(group: Group) -> Finding | None:
    """None if no run has a test error."""
    metric = group.task.test_error
    leader, *rivals = sorted(group.best, key=lambda setting: setting.rank(metric))
    if not (errors := leader.values(metric.key)):
        return None
    finished, beaten, interval = [rival for rival in rivals if rival.finished], [], None
    if len(errors) > 1:
        interval = stats.estimate_mean(errors).interval(ALPHA)
        beaten = _beaten(leader, finished, metric)
    return Finding(
        leader,
        errors,
        interval,
        rivals,
        tied=[rival for rival in finished if rival not in beaten],
        beaten=beaten,
        lower_error_diverged=any(r.mean(metric.key) < leader.mean(metric.key) for r in rivals),
    )


def across_splits(splits: Splits) -> list[SplitAverage]:
    """Best first. Each split chooses its own settings, so no choice has seen its test rows."""
    averages = []
    for name, settings in splits.contenders.items():
        if errors := split_means(settings, splits.task.test_error.key):
            spread = stats.standard_error(errors) if len(errors) > 1 else None
            averages.append(SplitAverage(name, len(errors), stats.mean(errors), spread))
    return sorted(averages, key=lambda each: (-each.splits, each.mean, each.name))


def _beaten(leader: Setting, rivals: list[Setting], metric: Metric) -> list[Setting]:
    """The leader was picked after the fact, so every pair counts as a test."""
    gaps = [_gap(first, second, metric) for first, second in combinations([leader, *rivals], 2)]
    adjusted = stats.holm(np.array([gap.p if gap else 1.0 for gap in gaps]))
    # The leader's pairs come first.
    tests = zip(rivals, gaps, adjusted, strict=False)
    return [rival for rival, gap, p in tests if gap and gap.mean > 0 and p < ALPHA]


def _gap(first: Setting, second: Setting, metric: Metric) -> stats.Estimate | None:
    """Runs with one seed start from the same weights, so they are compared in pairs."""
    ours, theirs = first.by_seed(metric.key), second.by_seed(metric.key)
    gaps = [theirs[seed] - ours[seed] for seed in ours if seed in theirs]
    return stats.estimate_mean(gaps) if len(gaps) > 1 else None
