"""How one column becomes network inputs or outputs, as learnt from the training rows."""

from dataclasses import dataclass

import numpy as np

from pipeline.datasets.rows import Rows, recode
from pipeline.datasets.spec import MAX_CATEGORIES, Array, BoolArray, Scaling
from pipeline.datasets.wording import option
from pipeline.errors import PipelineError

ROUNDING = 1e-12  # Values that differ by less than this share differ only by rounding.


@dataclass(frozen=True)
class Quantity:
    """A column of numbers. With a `transform`, the statistics are those of the logarithms."""

    name: str
    min: float
    max: float
    mean: float
    std: float
    fill: float | None = None  # for missing values: the median, or 0
    transform: str | None = None

    width = 1

    @classmethod
    def learn(cls, rows: Rows, name: str, missing: str, is_log: bool = False) -> "Quantity":
        values, fill = rows.values[name], None
        with np.errstate(all="ignore"):
            if missing in ("median", "zero"):
                gaps = np.isnan(values)
                fill = 0.0 if missing == "zero" or gaps.all() else float(np.median(values[~gaps]))
                values = np.where(gaps, fill, values)
            values = np.log(values) if is_log else values
            low, high, mean, std = (float(f(values)) for f in (np.min, np.max, np.mean, np.std))
        if high - low <= ROUNDING * abs(high):
            high = low
        if not np.isfinite(std) or (low < high and not std):
            raise PipelineError(
                f"The values of {name}, from {low:g} to {high:g}, are too extreme to scale. Change "
                "their unit, or list a stand-in for no value in data.missing_marks."
            )
        return cls(name, low, high, mean, std, fill, "log" if is_log else None)

    def measured(self, rows: Rows) -> Array:
        return rows.values[self.name][:, None]

    def scale(self, rows: Rows, scaling: Scaling) -> Array:
        values = rows.values[self.name]
        if self.fill is not None:
            values = np.where(np.isnan(values), self.fill, values)
        if self.transform:
            values = np.log(values)
        if self.min == self.max:  # the network learnt nothing about it, so it must have no say
            return np.zeros((len(values), 1))
        if scaling == "minmax":
            return (2 * (values - self.min) / (self.max - self.min) - 1)[:, None]
        return ((values - self.mean) / self.std)[:, None]

    def restore(self, scaled: Array, scaling: Scaling) -> Array:
        if scaling == "minmax":
            values = (scaled + 1) / 2 * (self.max - self.min) + self.min
        else:
            values = scaled * self.std + self.mean
        return np.exp(values) if self.transform else values

    def outside(self, rows: Rows) -> BoolArray:
        return (rows.values[self.name] < self.min) | (rows.values[self.name] > self.max)


@dataclass(frozen=True)
class Category:
    """A column of labels: one input of 0 or 1 for each, so an unseen label is all zeros."""

    name: str
    categories: tuple[str, ...]
    fill: str | None = None  # for missing values: the commonest label

    @classmethod
    def learn(cls, rows: Rows, name: str, missing: str) -> "Category":
        categories = rows.present(name)
        if not 0 < len(categories) <= MAX_CATEGORIES:
            raise PipelineError(
                f"{name} has {len(categories):,} categories in the training rows, and must have "
                f"from 1 to {MAX_CATEGORIES:,}. Leave it out with {option('ignore', [name])}."
            )
        codes = recode(rows.values[name], rows.labels[name], categories)
        commonest = np.bincount(codes[~np.isnan(codes)].astype(np.int64)).argmax()
        return cls(name, categories, categories[commonest] if missing == "median" else None)

    @property
    def width(self) -> int:
        return len(self.categories)

    def scale(self, rows: Rows, scaling: Scaling) -> BoolArray:
        return self._codes(rows)[:, None] == np.arange(self.width)

    def measured(self, rows: Rows) -> Array:
        """As a target: 1 for each row's class, and NaN in a row without a known one."""
        is_class = self.scale(rows, "standard")
        return np.where(is_class.any(axis=1, keepdims=True), is_class, np.nan)

    def restore(self, outputs: Array, scaling: Scaling) -> Array:
        """As a target: each class's probability, by the softmax."""
        odds = np.exp(outputs - outputs.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def outside(self, rows: Rows) -> BoolArray:
        return self._codes(rows) == -1

    def _codes(self, rows: Rows) -> Array:
        codes = recode(rows.values[self.name], rows.labels[self.name], self.categories)
        if self.fill is not None:
            codes[np.isnan(codes)] = self.categories.index(self.fill)
        return codes
