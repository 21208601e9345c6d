"""Learning-rate schedules: the factor on `optimizer.lr` in each epoch, counted from 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from pipeline.arrays import Array
from pipeline.ranges import NOT_NEGATIVE, Range

Shrink = Annotated[float, Range(0, 1, "(]")]


@dataclass(frozen=True)
class Schedule:
    """A linear rise over `warmup` epochs, after which the subclass's curve begins."""

    name: ClassVar[str] = "constant"
    warmup: Annotated[int, Range(0, 10**9)]

    @property
    def changes_rate(self) -> bool:
        return self != Schedule(warmup=0)

    def factors(self, epochs: int) -> Array:
        rise = np.arange(1, min(self.warmup, epochs) + 1) / max(self.warmup, 1)
        rest = epochs - len(rise)
        return np.concatenate([rise, self.curve(np.arange(rest, dtype=float), rest)])

    def curve(self, epoch: Array, epochs: int) -> Array:
        return np.ones(epochs)


@dataclass(frozen=True)
class Stepped(Schedule):
    name: ClassVar[str] = "step"
    every: Annotated[int, Range(1, 10**9)]
    factor: Shrink

    def curve(self, epoch: Array, epochs: int) -> Array:
        return self.factor ** (epoch // self.every)


@dataclass(frozen=True)
class Exponential(Schedule):
    name: ClassVar[str] = "exponential"
    factor: Shrink

    def curve(self, epoch: Array, epochs: int) -> Array:
        return self.factor**epoch


@dataclass(frozen=True)
class Cosine(Schedule):
    name: ClassVar[str] = "cosine"
    floor: Annotated[float, Range(0, 1, "[]")]

    def curve(self, epoch: Array, epochs: int) -> Array:
        return self.floor + (1 - self.floor) * (1 + np.cos(np.pi * epoch / max(epochs, 1))) / 2


@dataclass(frozen=True)
class InverseTime(Schedule):
    name: ClassVar[str] = "inverse_time"
    rate: Annotated[float, NOT_NEGATIVE]

    def curve(self, epoch: Array, epochs: int) -> Array:
        return 1 / (1 + self.rate * epoch)


SCHEDULES = {kind.name: kind for kind in (Schedule, Stepped, Exponential, Cosine, InverseTime)}


class Rates:
    """The current learning rate of each run of a stack, by its place among the jobs."""

    def __init__(
        self, schedules: Sequence[Schedule], lr: Array, epochs: int, max_gradients: int | None
    ) -> None:
        self._epochs, self._allowance = epochs, max_gradients
        distinct = list(dict.fromkeys(schedules))
        self._factors = np.array([each.factors(epochs) for each in distinct], lr.dtype)
        self._schedule_of = np.array([distinct.index(each) for each in schedules])
        self._first, self._current = lr[:, 0], lr[:, 0].copy()

    def move_to(self, epoch: int, runs: Array, spent: Array) -> None:
        at: Array | int = min(epoch, self._epochs - 1)
        if self._allowance:
            # A rule that spends its allowance in fewer epochs still sees the whole schedule.
            at = np.clip(spent * self._epochs // self._allowance, at, self._epochs - 1)
        self._current[runs] = self._first[runs] * self._factors[self._schedule_of[runs], at]

    def column(self, runs: Array) -> Array:
        return self._current[runs, None]
