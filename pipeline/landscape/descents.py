"""Each optimizer's path on a surface, at its best learning rate."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.landscape.surfaces import Surface
from pipeline.optimizers import check_stacking
from pipeline.optimizers.step import BLOW_UP
from pipeline.ranges import NOT_NEGATIVE, Range
from pipeline.training import OptimizerSpec, Seed

RATES = [float(f"{digits}e{power}") for power in range(-7, 2) for digits in (1, 1.5, 2, 3, 5, 7)]
# A path has arrived once only this share of its first height above the minimum is left.
ARRIVED = 1e-12
# Rates that gain this share of the most count as equal. The lowest of them has the calmest path.
AS_GOOD = 0.97


@dataclass(frozen=True)
class PathsSpec:
    function: str = "beale"
    start: tuple[Annotated[float, Range(-BLOW_UP, BLOW_UP, "()")], ...] | None = None
    steps: Annotated[int, Range(1, 20_000, "[]")] = 500
    noise: Annotated[float, NOT_NEGATIVE] = 0.0
    seed: Seed = 0


class PathPlan(NamedTuple):
    """An optimizer to draw. Its `label` tells it from those that differ in more than `lr`."""

    optimizer: OptimizerSpec
    label: str
    scans_rates: bool


class Descent(NamedTuple):
    """`points` are the start and one for each step, up to any divergence."""

    label: str
    lr: float | None
    points: Array
    has_diverged: bool
    is_rate_at_edge: bool  # of the scan


def descend(plan: PathPlan, surface: Surface, spec: PathsSpec) -> Descent:
    """All rates of a scan run as one stack, and every optimizer meets the same noise."""
    rule, given = plan.optimizer.rule, dict(plan.optimizer.settings)
    if rule.digest:
        check_stacking(rule, given)
    settings = [given | {"lr": lr} for lr in RATES] if plan.scans_rates else [given]
    starts = np.tile(np.array(surface.start, float), (len(settings), 1))
    noise = spec.noise * np.random.default_rng(spec.seed).normal(size=(spec.steps, 2))
    paths = surface.follow(rule, settings, starts, noise, plan.optimizer.l2, spec.seed)
    gains = _gains(surface, paths)
    best = int(np.argmax(gains >= AS_GOOD * gains.max()))
    points = paths[best, np.isfinite(paths[best, :, 0])]
    is_at_edge = plan.scans_rates and best in (0, len(RATES) - 1)
    return Descent(
        plan.label, settings[best].get("lr"), points, len(points) <= spec.steps, is_at_edge
    )


@np.errstate(all="ignore")
def _gains(surface: Surface, paths: Array) -> Array:
    """High for a path that gets low soon and stays so. Zero for one that leaves the picture."""
    heights = surface.heights(paths)
    if surface.minima:
        above = heights - surface.heights(np.array(surface.minima)).min()
        heights = np.log(np.maximum(above / above[:, :1], ARRIVED))
    highest_from_here = np.maximum.accumulate(heights[:, ::-1], axis=1)
    gains = heights[:, 0] - highest_from_here.mean(axis=1)
    return np.where(surface.shows(paths).all(axis=1) & (gains > 0), gains, 0)
