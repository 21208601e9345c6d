"""Everything that decides one run's numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

from pipeline.datasets import Dataset
from pipeline.models import Architecture, ModelSpec, ModuleSpec
from pipeline.models.spec import LINEAR
from pipeline.optimizers import Rule
from pipeline.ranges import FRACTION, NOT_NEGATIVE, POSITIVE, Range
from pipeline.tables import DataSpec
from pipeline.training.schedules import Schedule

LARGE_NETWORK = 100_000  # multiplications for a row
Seed = Annotated[int, Range(0, 2**32)]
Count = Annotated[int, Range(1, 10**12, "[]")]


@dataclass(frozen=True)
class TrainSpec:
    epochs: Annotated[int, Range(1, 10_000_000, "[]")]
    target_sse: Annotated[float, NOT_NEGATIVE]
    dtype: Literal["float64", "float32"]
    batch_size: Count | None = None
    clip_norm: Annotated[float, POSITIVE] | None = None
    ema: Annotated[float, FRACTION] | None = None
    patience: Count | None = None
    max_gradients: Count | None = None
    trace: bool = False


@dataclass(frozen=True)
class OptimizerSpec:
    """`name` is what the user calls it; several names may share one rule."""

    name: str
    rule: Rule
    settings: tuple[tuple[str, Any], ...]

    @cached_property
    def behaviour(self) -> str:
        """A hash of what a plug-in computes with these settings. Empty for a built-in rule."""
        return self.rule.behaviour(dict(self.settings))

    @property
    def l2(self) -> float:
        """The weight decay that the loss must apply because the rule does not."""
        rule_applies_it = "weight_decay" in self.rule.parameters
        return 0.0 if rule_applies_it else dict(self.settings).get("weight_decay", 0.0)


@dataclass(frozen=True)
class RunSpec:
    optimizer: OptimizerSpec
    data: DataSpec
    model: ModelSpec | ModuleSpec
    train: TrainSpec
    schedule: Schedule
    seed: Seed
    # Not a setting. With it, the training curve is that of the weights that would be saved: their
    # moving average under `train.ema`. The run ends as it would without.
    curve_of_saved: bool = False

    @property
    def l2(self) -> float:
        """The penalty that the loss applies: the model's, and any that the rule leaves to it."""
        return self.model.l2 + self.optimizer.l2

    def params(self) -> dict[str, Any]:
        """Every setting under its config key; a group's name stands under the group."""
        optimizer, rule = {"name": self.optimizer.name}, self.optimizer.rule
        if rule.digest or rule.name != self.optimizer.name:
            # The hash keeps two versions of a plug-in from passing for one optimizer.
            optimizer["function"] = f"{rule.name} {rule.digest[:16]}".strip()
        groups = {
            "optimizer": optimizer | dict(self.optimizer.settings),
            "data": vars(self.data),
            "model": self.model.params(),
            "train": vars(self.train),
            "schedule": {"name": self.schedule.name, **vars(self.schedule)},
        }
        flat = {
            group if key == "name" else f"{group}.{key}": value
            for group, values in groups.items()
            for key, value in values.items()
        }
        return {**flat, "seed": self.seed}


class Job(NamedTuple):
    """A run, with the rows that it trains and tests on."""

    spec: RunSpec
    dataset: Dataset

    @property
    def architecture(self) -> Architecture:
        preprocessor = self.dataset.preprocessor
        return self.spec.model.architecture(preprocessor.row_form, len(preprocessor.outputs))

    @property
    def rows(self) -> int:
        return len(self.dataset.train)

    @property
    def batch_rows(self) -> int:
        return min(self.spec.train.batch_size or self.rows, self.rows)

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / self.batch_rows)

    @property
    def estimates_curve(self) -> bool:
        """Whether a sample of the rows gives its training curve, as all would take long."""
        is_module = isinstance(self.spec.model, ModuleSpec)
        is_slow = is_module or self.architecture.work_per_row >= LARGE_NETWORK
        return is_slow and self.steps_per_epoch > 1

    def stack_key(self) -> tuple[Any, ...]:
        """Jobs with equal keys can train as one stack: they differ only in per-run numbers."""
        optimizer, model, train = self.spec.optimizer, self.spec.model, self.spec.train
        batch_size = train.batch_size if self.steps_per_epoch > 1 else None
        return (
            optimizer.rule,
            tuple(item for item in optimizer.settings if not optimizer.rule.is_column(item[0])),
            (self.architecture, model.loss, model.name == LINEAR),
            (self.dataset.task, bool(self.dataset.validation), batch_size),
            (train.epochs, train.dtype, train.patience, train.max_gradients, train.trace),
            (self.spec.l2 > 0, train.clip_norm is None, train.ema is None),
            self.spec.curve_of_saved,
        )


def with_working_copies(jobs: Sequence[Job]) -> list[Job]:
    """The same jobs, on one working copy of each data set. Their scaled rows go when they go."""
    copies = {dataset: dataset.working_copy() for dataset in {job.dataset for job in jobs}}
    return [Job(spec, copies[dataset]) for spec, dataset in jobs]
