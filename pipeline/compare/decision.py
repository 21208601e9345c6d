"""From each entrant's errors and costs to who is worse, who is slower, and who is recommended."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from pipeline import stats
from pipeline.arrays import Array
from pipeline.compare.ranking import Race, Units
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Pair, Status


class Decision:
    """Each entrant's `errors` and `work` are positive and finite.

    Their first axis holds the units, and their last the seeds of one fold.
    """

    def __init__(
        self,
        errors: Mapping[str, Array],
        work: Mapping[str, Array],
        compare: CompareSpec,
        units: Units,
    ) -> None:
        self._errors, self._compare, self._units = errors, compare, units
        self.on_error = Race(_logs(errors), units.overlap, units.error_luck, compare.alpha)
        self.on_speed = Race(_logs(work), units.overlap, units.speed_luck, compare.alpha)
        self.names = sorted(errors, key=lambda name: (errors[name].mean(), name))
        if not units.overlap:  # Tables differ in their errors, so only ratios are averaged.
            self.names = self.on_error.order
        self.status = {name: self._status(name) for name in self.names}
        self.recommended = self._recommend()

    def contest_fields(self) -> dict[str, Any]:
        """The fields of a `Contest`, except its standings."""
        leading = [name for name in self.names if self.status[name] != "worse"]
        first, *others = self.names
        rivals = [name for name in others if name in leading] or others
        gaps = [self._estimate(self._errors[name] - self._errors[first]) for name in rivals]
        return {
            "recommended": self.recommended,
            "winner": leading[0] if len(leading) == 1 else None,
            "tied": leading if len(leading) > 1 else [],
            "slower": list(filter(self.on_speed.is_behind, self.on_speed.order)),
            "speed_ranking": self.on_speed.order,
            "detectable_difference": float(
                np.median([g.detectable(self._compare.alpha) for g in gaps])
            ),
            "pairs": [self._pair(*names) for names in combinations(self.names, 2)],
        }

    def standing_fields(self, name: str) -> dict[str, Any]:
        """The fields of a `Standing` that rest on the tests."""
        error, steps = (
            self._estimate(self._errors[name]),
            self.on_speed.ratio(name, self.recommended),
        )
        return {
            "error": error.mean,
            "interval": list(error.interval(self._compare.alpha)),
            "status": self.status[name],
            "bound": self.on_error.bound(name),
            "work_ratio": [1.0] * 3 if name == self.recommended else list(steps),
        }

    def _status(self, name: str) -> Status:
        if self.on_error.bound(name) <= self._compare.margin:
            return "equivalent"
        return "worse" if self.on_error.is_behind(name) else "undecided"

    def _recommend(self) -> str:
        """The lowest error, unless another is about as low and clearly faster."""
        leader = next(name for name in self.names if self.status[name] != "worse")
        for name in self.on_speed.order:
            is_close = self.on_error.ratio(name, leader).mean <= 1 + self._compare.margin
            if is_close and self.status[name] != "worse" and self.on_speed.trails(leader, name):
                return name
        return leader

    def _pair(self, lower: str, higher: str) -> Pair:
        gap = self._estimate(self._errors[higher] - self._errors[lower])
        return Pair(
            lower=lower,
            higher=higher,
            difference=gap.mean,
            margin=gap.margin(self._compare.alpha),
            significant=self.on_error.trails(higher, lower),
            improvement=stats.improvement(self._errors[lower], self._errors[higher]),
            ratio=list(self.on_error.ratio(higher, lower)),
        )

    def _estimate(self, values: Array) -> stats.Estimate:
        return stats.corrected_mean(_unit_means(values), self._units.overlap)


def _unit_means(values: Array) -> Array:
    return values.reshape(len(values), -1).mean(axis=1)


def _logs(values: Mapping[str, Array]) -> dict[str, Array]:
    return {name: _unit_means(np.log(each)) for name, each in values.items()}
