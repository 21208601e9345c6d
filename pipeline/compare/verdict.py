"""The content of verdict.json. Only `test_rmse` owes anything to the test rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.compare import stats
from pipeline.compare.protocol import Evidence
from pipeline.compare.ranking import rank
from pipeline.compare.scores import SSE_STEP
from pipeline.compare.space import edges
from pipeline.errors import PipelineError
from pipeline.network import Array
from pipeline.report.settings import grouped
from pipeline.sweep import CompareSpec
from pipeline.training import baselines

Verdict = dict[str, Any]
TestErrors = Mapping[tuple[str, str], float]  # by data set and optimizer


def make_verdict(evidence: Sequence[Evidence], compare: CompareSpec, tests: TestErrors) -> Verdict:
    """With one data set, its verdict. With several, one across them, and theirs beneath it."""
    parts = {
        data: _DataSet(data, own, compare)
        for data, own in grouped(evidence, lambda each: each.entry.spec.data.name).items()
    }
    verdicts = {data: part.verdict(tests) for data, part in parts.items()}
    verdict = _across(parts, verdicts, compare) if len(parts) > 1 else verdicts.popitem()[1]
    return verdict | {"protocol": vars(compare)}


class _DataSet:
    def __init__(self, data: str, evidence: Sequence[Evidence], compare: CompareSpec) -> None:
        self.data, self.compare = data, compare
        self.evidence = sorted(evidence, key=lambda each: each.entry.name)
        self.names = [each.entry.name for each in self.evidence]
        scored = [baselines(fold.outer) for fold in evidence[0].entry.folds]
        self.baselines = {key: np.array([s[key]["rmse"] for s in scored]) for key in scored[0]}
        errors = np.array([each.errors for each in self.evidence])  # (optimizers, folds, seeds)
        finished = errors[np.isfinite(errors)]
        if not finished.size:
            raise PipelineError(
                f"Every retrained run on {data} diverged, so there is no verdict. Try lower "
                "rates, as in optimizer.search.lr=[1e-6,1e-3]."
            )
        self.penalty = 2 * float(max(finished.max(), self.baselines["mean"].max()))
        self.errors = np.minimum(errors, self.penalty)
        self.targets = [self._target(fold) for fold in range(errors.shape[1])]
        self.costs = np.array([self._costs(each) for each in self.evidence], float)

    def verdict(self, tests: TestErrors) -> Verdict:
        verdict = rank(self.names, self.errors[:, None], self.compare)
        for each, errors, costs in zip(self.evidence, self.errors, self.costs, strict=True):
            entry, best = each.entry, each.recommended
            verdict["optimizers"][entry.name] |= {
                "trials": len(entry.tried),
                "settings": {k: v for k, v in entry.candidates[best].settings if _is_plain(v)},
                "test_rmse": tests.get((self.data, entry.name)),
                "search": {key: list(entry.space[key]) for key in entry.tried[best]},
                "edges": edges(entry.space, entry.tried, best),
                "fold_rmse": errors.mean(axis=1).tolist(),
                "expected_rmse": self._by_budget(each),
                "diverged_trials": int(np.isinf(each.validation).sum()),
                "diverged_retrains": int(np.isinf(each.errors).sum()),
                **_speed(costs, stats.upper_median(costs)),
            }
        entry = self.evidence[0].entry
        return verdict | {
            "speed_ranking": _by_speed(verdict["optimizers"]),
            "data": self.data,
            "targets": list(entry.whole.preprocessor.targets),
            "gradient_allowance": entry.final(0).spec.train.max_gradients,
            "baselines": {key: float(rmse.mean()) for key, rmse in self.baselines.items()},
            "diverged_rmse": self.penalty,
            "target_sse": [SSE_STEP**level for level in self.targets],
        }

    def _target(self, fold: int) -> int:
        """The lowest level of SSE that three quarters of the fold's finished retrains reach."""
        runs = (run for each in self.evidence for run in each.retrains[fold])
        lows = sorted(run.levels[-1] for run in runs if run.levels)
        return lows[math.ceil(0.75 * len(lows)) - 1] if lows else 0

    def _costs(self, each: Evidence) -> list[list[float]]:
        folds = zip(each.retrains, self.targets, strict=True)
        return [[run.cost_to(level) for run in runs] for runs, level in folds]

    def _by_budget(self, each: Evidence) -> dict[str, float]:
        # Nobody would keep a model that is worse than the mean, so no trial counts as worse.
        errors = np.minimum(each.held_out, self.baselines["mean"][:, None])
        most = self.compare.trials
        budgets = sorted({most, *(2**power for power in range(most.bit_length()))})
        return {str(n): stats.expected_error(each.validation, errors, n) for n in budgets}


def _across(
    parts: Mapping[str, _DataSet], verdicts: dict[str, Verdict], compare: CompareSpec
) -> Verdict:
    """Errors are shares of the error of predicting the mean, and costs multiples of the least."""
    sets = list(parts.values())
    names = sets[0].names
    errors = np.stack([part.errors / part.baselines["mean"].mean() for part in sets], axis=1)
    ratios = stats.cost_ratios(np.hstack([stats.upper_median(part.costs) for part in sets]))
    ranks = stats.ranks(errors.mean(axis=(2, 3))).mean(axis=1)
    found = [pair for each in verdicts.values() for pair in each["pairs"] if pair["significant"]]
    verdict = rank(names, errors, compare)
    for name, folds, mean_rank, costs in zip(names, errors.mean(3), ranks, ratios, strict=True):
        own = {data: each["optimizers"][name] for data, each in verdicts.items()}
        wins, losses = (sum(pair[side] == name for pair in found) for side in ("lower", "higher"))
        verdict["optimizers"][name] |= {
            "trials": own[sets[0].data]["trials"],
            **{key: {data: own[data][key] for data in own} for key in ("settings", "test_rmse")},
            "mean_rank": float(mean_rank),
            "wins": wins,
            "ties": len(sets) * (len(names) - 1) - wins - losses,
            "losses": losses,
            "iqm": float(stats.interquartile_mean(folds.ravel())),
            "iqm_interval": stats.bootstrap_interval(folds, compare.alpha),
            **_speed(costs, costs),
        }
    return verdict | {"speed_ranking": _by_speed(verdict["optimizers"]), "data_sets": verdicts}


def _speed(costs: Array, by_fold: Array) -> Verdict:
    """JSON has no infinity, so a miss is null."""
    values = [float(stats.upper_median(costs.ravel())), *by_fold.tolist()]
    median, *folds = (value if math.isfinite(value) else None for value in values)
    reached = [int(np.isfinite(costs).sum()), costs.size]
    return {"cost": median, "reached": reached, "fold_costs": folds}


def _by_speed(optimizers: Mapping[str, Verdict]) -> list[str]:
    def slowness(name: str) -> tuple[float, int]:
        own = optimizers[name]
        return math.inf if own["cost"] is None else own["cost"], -own["reached"][0]

    return sorted(optimizers, key=slowness)


def _is_plain(setting: object) -> bool:
    """A plug-in's default may be any object, and JSON holds few."""
    return math.isfinite(setting) if isinstance(setting, float) else isinstance(setting, int | str)
