"""The verdict across several problems. A table is the unit, so it speaks of tables like these."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.decision import Decision, Design, Runs
from pipeline.compare.judging import DataSetJudge
from pipeline.compare.plan import Plan
from pipeline.compare.protocol import Evidence
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import (
    DataSetVerdict,
    OverallStanding,
    OverallVerdict,
    Pair,
    Standing,
    Verdict,
)
from pipeline.grouping import grouped


def make_verdict(evidence: Mapping[str, Evidence], plan: Plan) -> Verdict:
    """Each table's own verdict and, if there are several, that across them."""
    protocol = plan.protocol
    judges = [DataSetJudge(data, each, protocol) for data, each in evidence.items()]
    verdicts = {judge.data: judge.verdict() for judge in judges}
    overall = _OverallJudge(judges, verdicts, protocol).verdict() if judges[1:] else None
    return Verdict(protocol, verdicts, overall, plan.skipped)


class _OverallJudge:
    """Runs are held as (tables, folds, seeds), and errors as shares of the trivial baseline's."""

    def __init__(
        self,
        judges: Sequence[DataSetJudge],
        verdicts: Mapping[str, DataSetVerdict],
        protocol: CompareSpec,
    ) -> None:
        from scipy.stats import rankdata

        self._judges, self._verdicts, self._names = judges, verdicts, list(judges[0].runs)
        self._baseline = protocol.baseline or self._names[0]
        self._tables = _by_table(judges)
        by_table = {name: [judge.runs[name] for judge in judges] for name in self._names}
        work = np.array([_work_or_miss(each) for each in by_table.values()])
        self._least_work = np.nan_to_num(stats.upper_median(work).min(axis=0), posinf=1)
        runs = {name: self._joined(each) for name, each in by_table.items()}
        self._decision = Decision(
            runs,
            self._joined([judge.reference for judge in judges]),
            protocol,
            Design.tables(len(self._tables)) if self._tables[1:] else judges[0].design,
            any(judge.decision.speed_matters for judge in judges),
        )
        # Each of these has a row for each entrant, and a column for each table.
        errors = np.array([[r.errors.mean() for r in each] for each in by_table.values()])
        self._ranks, self._table_errors = rankdata(errors, axis=0), errors / errors.min(axis=0)
        self._table_costs = stats.cost_ratios(stats.upper_median(work.reshape(*errors.shape, -1)))

    def verdict(self) -> OverallVerdict:
        contest = self._decision.contest()
        standings = {name: self._standing(name, each) for name, each in contest.optimizers.items()}
        by_rank = sorted(standings, key=lambda name: standings[name].mean_rank)
        return OverallVerdict(
            **vars(replace(contest, optimizers=standings)),
            baseline=self._baseline,
            sharing_rows=[
                [self._judges[at].data for at in each] for each in self._tables if each[1:]
            ],
            tied_groups=tied_groups(by_rank, contest.pairs),
        )

    def _joined(self, by_table: Sequence[Runs]) -> Runs:
        """An entrant is set apart if it is on half of the tables or more."""
        trivial = [judge.evidence.baselines.trivial_error for judge in self._judges]
        reasons = Counter(runs.set_apart for runs in by_table if runs.set_apart)
        return replace(
            by_table[0],
            errors=self._units([r.errors / t for r, t in zip(by_table, trivial, strict=True)]),
            work=self._units([runs.work for runs in by_table]),
            costs=(stats.upper_median(_work_or_miss(by_table)) / self._least_work)[..., None],
            leeway=0.0,  # Each table is tuned by itself, so luck shows in their spread.
            set_apart=reasons.most_common()[0][0] if 2 * reasons.total() >= len(by_table) else None,
        )

    def _units(self, by_problem: Sequence[Array]) -> Array:
        """Problems on one table are one unit. If there is no other, its folds are the units."""
        logs = np.log(by_problem)
        tables = np.exp([logs[problems].mean(axis=0) for problems in self._tables])
        return tables if len(tables) > 1 else tables[0]

    def _standing(self, name: str, standing: Standing) -> OverallStanding:
        at, runs, baseline = self._names.index(name), self._decision.runs, self._baseline
        error, work = self._decision.ratios_alone(runs[name], runs[baseline])
        on_tables = [
            j.decision.ratios_alone(j.runs[name], j.runs[baseline])[0] for j in self._judges
        ]
        better, worse = sum(r.high < 1 for r in on_tables), sum(r.low > 1 for r in on_tables)
        pairs = [pair for each in self._verdicts.values() for pair in each.pairs]
        own = [pair for pair in pairs if name in (pair.lower, pair.higher)]
        wins = sum(pair.significant and pair.lower == name for pair in own)
        losses = sum(pair.significant and pair.higher == name for pair in own)
        return OverallStanding(
            **vars(standing),
            mean_rank=float(self._ranks[at].mean()),
            wins=wins,
            ties=len(own) - wins - losses,
            losses=losses,
            gain=[1 - error.mean, 1 - error.high, 1 - error.low],
            speed_up=work.inverse(),
            record=[better, len(on_tables) - better - worse, worse],
            table_errors=self._table_errors[at].tolist(),
            table_costs=[c if math.isfinite(c) else None for c in self._table_costs[at].tolist()],
        )


def _by_table(judges: Sequence[DataSetJudge]) -> list[list[int]]:
    """The numbers of the problems, with those together that read the same file or the same rows."""
    entries = [judge.evidence.reference.entry for judge in judges]
    files: dict[str, str] = {}
    names = [files.setdefault(each.whole.digest, each.spec.data.train) for each in entries]
    return list(grouped(range(len(judges)), names.__getitem__).values())


def _work_or_miss(by_table: Sequence[Runs]) -> Array:
    """An entrant's work, with infinity where a run missed the target."""
    return np.array([np.where(np.isinf(runs.costs), np.inf, runs.work) for runs in by_table])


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
