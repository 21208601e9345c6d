"""Learning-rate schedules: the factor on `optimizer.lr` in each epoch, counted from 0."""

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
