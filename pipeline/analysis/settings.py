"""A setting is what several runs share when they differ only in their seed."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.arrays import Array
from pipeline.grouping import grouped
from pipeline.stats import mean
from pipeline.tasks import Metric
from pipeline.tracking import Run

LR = "optimizer.lr"
BATCH_SIZE = "train.batch_size"
TRACE = "train.trace"  # It changes what is recorded of a run, and none of its numbers.
VERSION_TAG = "version."
# The training loss is measured on scaled, noisy targets, so these keys change its meaning.
LOSS_SCALE_KEYS = ("model.scaling", "model.label_noise")
# The recipe may give each rule its own value of these, which does not make them swept.
FITTED_TO_RULE = (
    "model.hidden",
    BATCH_SIZE,
    "train.dtype",
    "train.ema",
    "train.epochs",
    "train.patience",
)


@dataclass(frozen=True, eq=False)
class Setting:
    params: dict[str, str]
    runs: Sequence[Run]

    @property
    def optimizer(self) -> str:
        return self.params["optimizer"]

    @cached_property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if not run.diverged]

    @property
    def diverged(self) -> int:
        return len(self.runs) - len(self.finished)

    @cached_property
    def histories(self) -> list[dict[str, Array]]:
        return [run.history() for run in self.runs]

    def by_seed(self, key: str) -> dict[str, float]:
        """A metric of each run that has it. Diverged runs have no errors."""
        values = {run.params["seed"]: run.metrics.get(key, math.nan) for run in self.finished}
        return {seed: value for seed, value in values.items() if not math.isnan(value)}

    def values(self, key: str) -> list[float]:
        return list(self.by_seed(key).values())

    def mean(self, key: str) -> float:
        """Infinite where no run has the metric."""
        values = self.values(key)
        return mean(values) if values else math.inf

    def rank(self, metric: Metric) -> tuple[float, float]:
        """A key that sorts the best first. Lucky survivors do not lift a setting that diverges."""
        return self.diverged / len(self.runs), _badness(metric, self.mean(metric.key))

    def ranked_runs(self, metric: Metric) -> list[Run]:
        """Best first. Those that diverged come last."""
        return sorted(
            self.runs,
            key=lambda run: (run.diverged, _badness(metric, run.metrics.get(metric.key, math.nan))),
        )

    def pick(self, keys: Iterable[str]) -> tuple[str | None, ...]:
        return tuple(self.params.get(key) for key in keys)


def _badness(metric: Metric, value: float) -> float:
    if not math.isfinite(value):
        return math.inf
    return value if metric.lower_is_better else -value


def settings_of(runs: Iterable[Run]) -> list[Setting]:
    """The settings among runs on one data set. Its hash stands for the `data` keys."""
    alike = grouped(runs, lambda run: frozenset(_setting_params(run).items()))
    return [Setting(_setting_params(same[0]), _one_per_seed(same)) for same in alike.values()]


def _setting_params(run: Run) -> dict[str, str]:
    skipped = ("seed", "data", TRACE)
    return {k: v for k, v in run.params.items() if k not in skipped and not k.startswith("data.")}


def _one_per_seed(runs: Sequence[Run]) -> list[Run]:
    oldest_first = sorted(runs, key=lambda run: max(run.sweeps, default=""))
    oldest_first.sort(key=lambda run: run.params.get(TRACE) == "true")  # Keep those with traces.
    latest = {int(run.params["seed"]): run for run in oldest_first}
    return [latest[seed] for seed in sorted(latest)]


def swept_keys(params: Sequence[dict[str, str]]) -> list[str]:
    """The keys that vary, other than those that only follow from the choice of their group."""
    seen = defaultdict(set)
    for each in params:
        for key, value in each.items():
            group, dot, _ = key.partition(".")
            has_recipe = each.get("model") == "auto" or "model.module" in each
            is_fitted = key in FITTED_TO_RULE and has_recipe
            rule = each.get("optimizer") if is_fitted else None
            seen[key, each.get(group) if dot else None, rule].add(value)
    swept = {key for (key, *_), values in seen.items() if len(values) > 1} - {"optimizer"}
    return sorted(swept, key=lambda key: (key != LR, not key.startswith("optimizer."), key))


def costs_compare(settings: Iterable[Setting]) -> bool:
    """A gradient counts as one whatever its batch, so counts compare at one batch size only."""
    return len({setting.params.get(BATCH_SIZE) for setting in settings}) == 1


def versions(run: Run) -> dict[str, str]:
    tags = run.tags.items()
    return {
        key.removeprefix(VERSION_TAG): text for key, text in tags if key.startswith(VERSION_TAG)
    }


def short(key: str) -> str:
    """A key without its group, where that is plain from the rest."""
    return key.removeprefix("optimizer.").removeprefix("model.").removeprefix("train.")


def assignments(params: dict[str, str], keys: Iterable[str]) -> str:
    return ", ".join(f"{short(key)}={params[key]}" for key in keys if key in params)


def as_number(value: str) -> float | None:
    try:
        return float(value)
    except ValueError:
        return None


def in_order(values: Iterable[str]) -> list[str]:
    """The distinct values: numbers by size, then text, with `[8]` before `[16]`."""

    def position(value: str) -> tuple[bool, list[float], str]:
        numbers = [as_number(part) for part in value.strip("[]").split(",")]
        return None in numbers, [number or 0 for number in numbers], value

    return sorted(set(values), key=position)


def values_of(settings: Iterable[Setting], key: str) -> list[str]:
    """The values that a key takes among some settings, in order."""
    return in_order(setting.params[key] for setting in settings if key in setting.params)
