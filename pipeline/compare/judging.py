"""From the scores of a comparison's runs to its verdict. Only `test_error` sees the test rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.protocol import Evidence
from pipeline.compare.ranking import Ranking, rank
from pipeline.compare.scores import LOSS_STEP
from pipeline.compare.space import edges
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import (
    DataSetStanding,
    DataSetVerdict,
    OverallStanding,
    OverallVerdict,
    Standing,
    Verdict,
)
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.tracking import Run


def make_verdict(
    evidence: Sequence[Evidence], compare: CompareSpec, final_runs: Sequence[Run]
) -> Verdict:
    by_data = grouped(evidence, lambda each: each.entry.spec.data.name)
    judges = [_DataSetJudge(data, entries, compare) for data, entries in by_data.items()]
    verdicts = {judge.data: judge.verdict(final_runs) for judge in judges}
    overall = _overall(judges, verdicts, compare) if len(judges) > 1 else None
    return Verdict(compare, verdicts, overall)


class _DataSetJudge:
    def __init__(self, data: str, evidence: Sequence[Evidence], compare: CompareSpec) -> None:
        self.data, self.compare, self.task = data, compare, evidence[0].entry.whole.task
        self.evidence = sorted(evidence, key=lambda each: each.entry.name)
        self.names = [each.entry.name for each in self.evidence]
        scored = [fold.outer.baseline_scores() for fold in evidence[0].entry.folds]
        self.baselines = {
            name: np.array([fold[name][self.task.error.key] for fold in scored])
            for name in self.task.baselines
        }
        self.trivial_errors = self.baselines[self.task.trivial_baseline]
        errors = np.array([each.errors for each in self.evidence])  # (optimizers, folds, seeds)
        finished = errors[np.isfinite(errors)]
        if not finished.size:
            raise PipelineError(
                f"Every retrained run on {data} diverged, so there is no verdict. Try lower "
                "rates, as in optimizer.search.lr=[1e-6,1e-3]."
            )
        self.penalty = 2 * float(max(finished.max(), self.trivial_errors.max()))
        self.errors = np.minimum(errors, self.penalty)
        self.targets = [self._target(fold) for fold in range(errors.shape[1])]
        self.costs = np.array([self._costs(each) for each in self.evidence], float)

    def verdict(self, final_runs: Sequence[Run]) -> DataSetVerdict:
        ranking = rank(self.names, self.errors[:, None], self.compare)
        test_errors = {
            run.params["optimizer"]: run.metrics.get(self.task.test_error.key)
            for run in final_runs
            if run.params["data"] == self.data
        }
        standings = {}
        for each, errors, costs in zip(self.evidence, self.errors, self.costs, strict=True):
            entry, best = each.entry, each.recommended
            standings[entry.name] = DataSetStanding(
                **_error_fields(ranking.errors[entry.name], self.compare),
                **_speed_fields(costs, stats.upper_median(costs)),
                trials=len(entry.tried),
                settings={k: v for k, v in entry.candidates[best].settings if _is_plain(v)},
                test_error=test_errors.get(entry.name),
                search={key: list(entry.space[key]) for key in entry.tried[best]},
                edges=edges(entry.space, entry.tried, best),
                fold_errors=errors.mean(axis=1).tolist(),
                expected_errors=self._by_budget(each),
                diverged_trials=int(np.isinf(each.validation).sum()),
                diverged_retrains=int(np.isinf(each.errors).sum()),
            )
        entry = self.evidence[0].entry
        return DataSetVerdict(
            **_contest_fields(ranking, standings),
            data=self.data,
            task=self.task,
            targets=list(entry.whole.preprocessor.targets),
            gradient_allowance=entry.final(0).spec.train.max_gradients or 0,
            baselines={name: float(errors.mean()) for name, errors in self.baselines.items()},
            diverged_error=self.penalty,
            speed_targets=[LOSS_STEP**level for level in self.targets],
        )

    def _target(self, fold: int) -> float:
        runs = (run for each in self.evidence for run in each.retrains[fold])
        return stats.level_most_reach([run.levels[-1] for run in runs if run.levels] or [0])

    def _costs(self, each: Evidence) -> list[list[float]]:
        folds = zip(each.retrains, self.targets, strict=True)
        return [[run.cost_to(level) for run in runs] for runs, level in folds]

    def _by_budget(self, each: Evidence) -> dict[str, float]:
        # Nobody would keep a model that is worse than the trivial one, so no trial counts as worse.
        errors = np.minimum(each.held_out, self.trivial_errors[:, None])
        most = self.compare.trials
        budgets = sorted({most, *(2**power for power in range(most.bit_length()))})
        return {str(n): stats.expected_error(each.validation, errors, n) for n in budgets}


def _overall(
    judges: Sequence[_DataSetJudge], verdicts: Mapping[str, DataSetVerdict], compare: CompareSpec
) -> OverallVerdict:
    names = judges[0].names
    errors = np.stack([judge.errors / judge.trivial_errors.mean() for judge in judges], axis=1)
    ratios = stats.cost_ratios(np.hstack([stats.upper_median(judge.costs) for judge in judges]))
    ranks = stats.ranks(errors.mean(axis=(2, 3))).mean(axis=1)
    decided = [pair for each in verdicts.values() for pair in each.pairs if pair.significant]
    ranking, standings = rank(names, errors, compare), {}
    for name, folds, mean_rank, costs in zip(names, errors.mean(3), ranks, ratios, strict=True):
        wins = sum(pair.lower == name for pair in decided)
        losses = sum(pair.higher == name for pair in decided)
        standings[name] = OverallStanding(
            **_error_fields(ranking.errors[name], compare),
            **_speed_fields(costs, costs),
            trials=verdicts[judges[0].data].optimizers[name].trials,
            mean_rank=float(mean_rank),
            wins=wins,
            ties=len(judges) * (len(names) - 1) - wins - losses,
            losses=losses,
            iqm=float(stats.interquartile_mean(folds.ravel())),
            iqm_interval=stats.bootstrap_interval(folds, compare.alpha),
        )
    return OverallVerdict(**_contest_fields(ranking, standings))


def _error_fields(error: stats.Estimate, compare: CompareSpec) -> dict[str, Any]:
    return {"error": error.mean, "interval": list(error.interval(compare.alpha))}


def _speed_fields(costs: Array, by_fold: Array) -> dict[str, Any]:
    values = [float(stats.upper_median(costs.ravel())), *by_fold.tolist()]
    median, *folds = (value if math.isfinite(value) else None for value in values)
    reached = [int(np.isfinite(costs).sum()), costs.size]
    return {"cost": median, "reached": reached, "fold_costs": folds}


def _contest_fields(ranking: Ranking, standings: Mapping[str, Standing]) -> dict[str, Any]:
    def slowness(name: str) -> tuple[float, int]:
        cost = standings[name].cost
        return math.inf if cost is None else cost, -standings[name].reached[0]

    return {
        "winner": ranking.winner,
        "tied": ranking.tied,
        "detectable_difference": ranking.detectable_difference,
        "optimizers": {name: standings[name] for name in ranking.errors},
        "pairs": ranking.pairs,
        "speed_ranking": sorted(ranking.errors, key=slowness),
    }


def _is_plain(setting: object) -> bool:
    """A plug-in's default may be any object, and JSON holds few."""
    return math.isfinite(setting) if isinstance(setting, float) else isinstance(setting, int | str)
