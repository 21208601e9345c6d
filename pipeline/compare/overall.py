"""The verdict across several tables. The table is the unit, so it speaks of tables like these."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.decision import Decision
from pipeline.compare.judging import DataSetJudge, speed_fields
from pipeline.compare.plan import Entry
from pipeline.compare.protocol import Evidence
from pipeline.compare.ranking import LARGEST_GAP, Units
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
    if len(judges) == 1:
        return Verdict(compare, verdicts, None)
    return Verdict(compare, verdicts, _OverallJudge(judges, verdicts, compare, baseline).verdict())


class _OverallJudge:
    """Runs are held as (tables, folds, seeds), and errors as shares of the trivial baseline's."""

    def __init__(
        self,
        judges: Sequence[DataSetJudge],
        verdicts: Mapping[str, DataSetVerdict],
        compare: CompareSpec,
        baseline: str,
    ) -> None:
        self._judges, self._verdicts = judges, verdicts
        self._compare, self._baseline = compare, baseline
        self._names = list(judges[0].errors)
        self._errors = self._stacked(
            lambda judge, n: judge.errors[n] / judge.references.trivial_error
        )
        work = self._stacked(lambda judge, name: judge.work[name])
        self._decision = Decision(self._errors, work, compare, Units.tables(len(judges)))

    def verdict(self) -> OverallVerdict:
        decision, relative = self._decision, self._relative_fields()
        standings = {
            name: OverallStanding(
                **decision.standing_fields(name) | self._typical_error(name),
                **relative[name],
                **self._beside_baseline(name),
                **self._beside_all_rivals(name),
                trials=self._verdicts[self._judges[0].data].optimizers[name].trials,
            )
            for name in decision.names
        }
        contest = decision.contest_fields()
        by_rank = sorted(standings, key=lambda name: standings[name].mean_rank)
        groups = tied_groups(by_rank, contest["pairs"])
        return OverallVerdict(
            **contest, optimizers=standings, baseline=self._baseline, tied_groups=groups
        )

    def _stacked(self, on_table: Callable[[DataSetJudge, str], Array]) -> dict[str, Array]:
        return {n: np.array([on_table(judge, n) for judge in self._judges]) for n in self._names}

    def _typical_error(self, name: str) -> dict[str, Any]:
        errors, alpha = self._errors[name], self._compare.alpha
        log = stats.estimate_mean(np.log(errors).mean(axis=(1, 2)).tolist())
        margin, folds = min(log.margin(alpha), LARGEST_GAP), errors.mean(axis=2)
        return {
            "error": math.exp(log.mean),
            "interval": [math.exp(log.mean - margin), math.exp(log.mean + margin)],
            "iqm": float(stats.interquartile_mean(folds.ravel())),
            "iqm_interval": stats.bootstrap_interval(folds, alpha),
        }

    def _relative_fields(self) -> dict[str, dict[str, Any]]:
        """Each entrant's ranks, and its errors and work as multiples of the lowest."""
        entrants, tables = len(self._names), len(self._judges)
        errors = np.array([each.mean(axis=(1, 2)) for each in self._errors.values()])
        ranks = stats.ranks(errors).mean(axis=1)
        work = np.array(list(self._stacked(DataSetJudge.work_or_miss).values()))
        by_fold = stats.cost_ratios(stats.upper_median(work).reshape(entrants, -1))
        by_table = stats.cost_ratios(stats.upper_median(work.reshape(entrants, tables, -1)))
        return {
            name: {
                **speed_fields(by_fold[at], by_fold[at]),
                "mean_rank": float(ranks[at]),
                "table_errors": (errors[at] / errors.min(axis=0)).tolist(),
                "table_costs": [c if math.isfinite(c) else None for c in by_table[at].tolist()],
            }
            for at, name in enumerate(self._names)
        }

    def _beside_baseline(self, name: str) -> dict[str, Any]:
        baseline = self._baseline
        ratio = self._decision.on_error.ratio_alone(name, baseline)
        on_tables = [judge.decision.on_error.ratio_alone(name, baseline) for judge in self._judges]
        wins = sum(each.high < 1 for each in on_tables)
        losses = sum(each.low > 1 for each in on_tables)
        return {
            "gain": [1 - ratio.mean, 1 - ratio.high, 1 - ratio.low],
            "speed_up": list(self._decision.on_speed.ratio_alone(baseline, name)),
            "record": [wins, len(on_tables) - wins - losses, losses],
        }

    def _beside_all_rivals(self, name: str) -> dict[str, Any]:
        pairs = [pair for each in self._verdicts.values() for pair in each.pairs]
        own = [pair for pair in pairs if name in (pair.lower, pair.higher)]
        wins = sum(pair.significant and pair.lower == name for pair in own)
        losses = sum(pair.significant and pair.higher == name for pair in own)
        return {"wins": wins, "ties": len(own) - wins - losses, "losses": losses}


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
