"""From the scores of the runs on one table to its verdict. Only `test_error` sees the test rows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.decision import Decision
from pipeline.compare.goals import MISS
from pipeline.compare.plan import Entry
from pipeline.compare.profiles import rate_profile, tuned_curves
from pipeline.compare.protocol import Evidence
from pipeline.compare.ranking import Race, Units
from pipeline.compare.space import edges
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import (
    DataSetStanding,
    DataSetVerdict,
)
from pipeline.errors import PipelineError


class DataSetJudge:
    """`errors` and `work` hold each entrant's runs as (folds, seeds)."""

    def __init__(self, data: str, evidence: Sequence[Evidence], compare: CompareSpec) -> None:
        self.data, self._compare, self.references = data, compare, evidence[0].references
        self.evidence = {each.entry.name: each for each in evidence}
        if not any(np.isfinite(each.errors).any() for each in evidence):
            raise PipelineError(
                f"Every retrained run on {data} diverged, so there is no verdict. Check the "
                "rules, and any optimizer.lr or optimizer.search.lr that you gave."
            )
        self.errors = {n: self.references.bounded(e.errors) for n, e in self.evidence.items()}
        self.work = {name: work_of(each) for name, each in self.evidence.items()}
        self.decision = Decision(self.errors, self.work, compare, Units.folds(compare))

    def work_or_miss(self, name: str) -> Array:
        """An entrant's work, with infinity where a run missed the target."""
        return np.where(np.isinf(self.evidence[name].costs), np.inf, self.work[name])

    def verdict(self, test_errors: Mapping[Entry, float | None]) -> DataSetVerdict:
        decision, references = self.decision, self.references
        first = self.evidence[decision.recommended]
        return DataSetVerdict(
            **decision.contest_fields(),
            optimizers={n: self._standing(n, test_errors) for n in decision.names},
            data=self.data,
            task=references.task,
            targets=list(first.entry.whole.preprocessor.targets),
            gradient_allowance=first.final.spec.train.max_gradients or 0,
            baselines={name: float(each.mean()) for name, each in references.errors.items()},
            baseline_ratios={
                name: self._against(each, decision.recommended)
                for name, each in references.errors.items()
            },
            diverged_error=references.diverged_error,
            speed_target=references.target,
            speed_targets=[
                job.spec.train.target_sse for job in first.for_speed.jobs[:: self._compare.seeds]
            ],
        )

    def _standing(self, name: str, test_errors: Mapping[Entry, float | None]) -> DataSetStanding:
        each = self.evidence[name]
        entry, trials, final = each.entry, each.for_error.trials, each.final
        tried = [trial.settings for trial in trials]
        return DataSetStanding(
            **self.decision.standing_fields(name),
            **speed_fields(each.costs, stats.upper_median(each.costs)),
            trials=self._compare.trials if entry.space else 1,
            settings={k: v for k, v in final.spec.optimizer.settings if _is_plain(v)},
            speed_settings=dict(each.for_speed.settings),
            batch_rows=final.spec.train.batch_size if final.steps_per_epoch > 1 else None,
            test_error=test_errors.get(entry),
            search={
                key: [min(t[key] for t in tried), max(t[key] for t in tried)] for key in entry.space
            },
            edges=edges(entry.space, each.for_error.settings),
            fold_errors=self.errors[name].mean(axis=1).tolist(),
            tuning_runs=len(trials),
            diverged_trials=sum(math.isinf(trial.score.validation_error) for trial in trials),
            diverged_retrains=int(np.isinf(each.errors).sum()),
            rates=rate_profile(each),
            curves=tuned_curves(each),
        )

    def _against(self, baseline_errors: Array, name: str) -> list[float]:
        """An entrant's error over a baseline's, by the same test as between entrants."""
        logs = {
            "network": np.log(self.errors[name]).mean(axis=1),
            "baseline": np.log(self.references.bounded(baseline_errors)),
        }
        units = Units.folds(self._compare)
        race = Race(logs, units.overlap, units.error_luck, self._compare.alpha)
        return list(race.ratio("network", "baseline"))


def work_of(each: Evidence) -> Array:
    """The rows that each run went through on its way to the target, as batches may differ."""
    jobs, costs = each.for_speed.jobs, each.costs
    most = np.reshape([MISS * (job.spec.train.max_gradients or 1) for job in jobs], costs.shape)
    return np.minimum(costs, most) * np.reshape([job.batch_rows for job in jobs], costs.shape)


def speed_fields(costs: Array, by_fold: Array) -> dict[str, Any]:
    values = [float(stats.upper_median(costs.ravel())), *by_fold.tolist()]
    median, *folds = (value if math.isfinite(value) else None for value in values)
    reached = [int(np.isfinite(costs).sum()), costs.size]
    return {"cost": median, "reached": reached, "fold_costs": folds}


def _is_plain(setting: object) -> bool:
    """A plug-in's default may be any object, and JSON holds few."""
    return math.isfinite(setting) if isinstance(setting, float) else isinstance(setting, int | str)
