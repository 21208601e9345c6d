"""The verdict across several tables. The table is the unit, so it speaks of tables like these."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pipeline import stats
from pipeline.compare.decision import Decision
from pipeline.compare.judging import DataSetJudge, speed_fields
from pipeline.compare.plan import Entry
from pipeline.compare.protocol import Evidence
from pipeline.compare.ranking import LARGEST_GAP, TABLES
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import DataSetVerdict, OverallStanding, OverallVerdict, Pair, Verdict
from pipeline.grouping import grouped


def make_verdict(
    evidence: Sequence[Evidence], compare: CompareSpec, test_errors: Mapping[Entry, float | None]
) -> Verdict:
    """Each table's own verdict and, if there are several, that across them."""
    by_data = grouped(evidence, lambda each: each.entry.spec.data.name)
    judges = [DataSetJudge(data, entries, compare) for data, entries in by_data.items()]
    verdicts = {judge.data: judge.verdict(test_errors) for judge in judges}
    baseline = compare.baseline or evidence[0].entry.name
    overall = _overall(judges, verdicts, compare, baseline) if len(judges) > 1 else None
    return Verdict(compare, verdicts, overall)


def _overall(
    judges: Sequence[DataSetJudge],
    verdicts: Mapping[str, DataSetVerdict],
    compare: CompareSpec,
    baseline: str,
) -> OverallVerdict:
    names = list(judges[0].errors)
    errors = {
        n: np.array([j.errors[n] / j.references.trivial_error for j in judges]) for n in names
    }
    work = {name: np.array([judge.work[name] for judge in judges]) for name in names}
    decision = Decision(errors, work, compare, TABLES)
    # As (entrants, tables, folds, seeds). A miss is infinite.
    reached = np.array(
        [
            [np.where(np.isinf(j.evidence[n].costs), np.inf, j.work[n]) for j in judges]
            for n in names
        ]
    )
    fold_costs = stats.cost_ratios(stats.upper_median(reached).reshape(len(names), -1))
    costs = stats.cost_ratios(stats.upper_median(reached.reshape(len(names), len(judges), -1)))
    means = np.array([errors[name].mean(axis=(1, 2)) for name in names])
    ranks = dict(zip(names, stats.ranks(means).mean(axis=1).tolist(), strict=True))
    decided = [pair for each in verdicts.values() for pair in each.pairs if pair.significant]
    standings = {}
    for at, name in enumerate(names):
        wins = sum(pair.lower == name for pair in decided)
        losses = sum(pair.higher == name for pair in decided)
        folds = errors[name].mean(axis=2)
        typical = stats.estimate_mean(np.log(errors[name]).mean(axis=(1, 2)).tolist())
        margin = min(typical.margin(compare.alpha), LARGEST_GAP)
        geometric: dict[str, Any] = {
            "error": math.exp(typical.mean),
            "interval": [math.exp(typical.mean + side * margin) for side in (-1, 1)],
        }
        standings[name] = OverallStanding(
            **decision.standing_fields(name) | geometric,
            **speed_fields(fold_costs[at], fold_costs[at]),
            trials=verdicts[judges[0].data].optimizers[name].trials,
            mean_rank=ranks[name],
            wins=wins,
            ties=len(judges) * (len(names) - 1) - wins - losses,
            losses=losses,
            iqm=float(stats.interquartile_mean(folds.ravel())),
            iqm_interval=stats.bootstrap_interval(folds, compare.alpha),
            gain=[1 - ratio for ratio in _reversed(decision.on_error.ratio_alone(name, baseline))],
            speed_up=list(decision.on_speed.ratio_alone(baseline, name)),
            record=_record(judges, name, baseline),
            table_errors=(means[at] / means.min(axis=0)).tolist(),
            table_costs=[cost if math.isfinite(cost) else None for cost in costs[at].tolist()],
        )
    contest = decision.contest_fields()
    return OverallVerdict(
        **contest,
        optimizers={name: standings[name] for name in decision.names},
        baseline=baseline,
        tied_groups=tied_groups(sorted(decision.names, key=ranks.__getitem__), contest["pairs"]),
    )


def tied_groups(ranked: Sequence[str], pairs: Sequence[Pair]) -> list[list[str]]:
    """The longest runs of neighbours among which no test found a difference."""
    different = {frozenset((pair.lower, pair.higher)) for pair in pairs if pair.significant}

    def is_tied(names: Sequence[str]) -> bool:
        return different.isdisjoint(map(frozenset, combinations(names, 2)))

    groups, covered = [], 0
    for start in range(len(ranked)):
        end = max(covered, start + 1)
        while end < len(ranked) and is_tied(ranked[start : end + 1]):
            end += 1
        if end > max(covered, start + 1):
            groups.append(list(ranked[start:end]))
            covered = end
    return groups


def _record(judges: Sequence[DataSetJudge], name: str, baseline: str) -> list[int]:
    """On how many tables an entrant is shown to be better than the baseline, neither, and worse."""
    ratios = [judge.decision.on_error.ratio_alone(name, baseline) for judge in judges]
    wins, losses = sum(each.high < 1 for each in ratios), sum(each.low > 1 for each in ratios)
    return [wins, len(judges) - wins - losses, losses]


def _reversed(ratio: Sequence[float]) -> list[float]:
    """The highest ratio of errors is the lowest gain."""
    mean, low, high = ratio
    return [mean, high, low]
