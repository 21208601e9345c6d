"""Decide from the target column whether quantities or classes are predicted."""

import re

import numpy as np

from pipeline.datasets.column import Column
from pipeline.datasets.relations import is_text, relation
from pipeline.datasets.spec import MAX_CATEGORIES, Array, DataSpec, IntArray
from pipeline.datasets.wording import first_few
from pipeline.errors import PipelineError
from pipeline.tasks import CLASSIFICATION, REGRESSION, TASKS, Task
from pipeline.text import count

MOST_CODES = 10  # More different whole numbers than this are taken for quantities.
FEWEST_OF_A_CLASS = 3  # One each to train, validate and test on.
_CLASS_NAME = re.compile(r"(?i)class|type|label|variety|categor|species|digit|kind|group|code")


def task_of(targets: list[Column], spec: DataSpec) -> Task:
    """`targets` are cast to numbers. Where `proposed_task` has a question, this is regression."""
    if spec.task != "auto":
        task = TASKS[spec.task]
    elif len(targets) == 1 and _holds_classes(targets[0]):
        task = CLASSIFICATION
    else:
        task = REGRESSION
    if task is CLASSIFICATION and len(targets) > 1:
        raise PipelineError("Classification takes one target. Name one column in data.target.")
    if task is CLASSIFICATION and spec.transform != "none":
        raise PipelineError(
            "data.transform is for quantities, and this target holds classes. Leave it out, or "
            "add data.task=regression."
        )
    return task


def proposed_task(targets: list[Column], spec: DataSpec) -> str | None:
    """The likelier task, if the target is a few whole numbers that might be either."""
    if spec.task != "auto" or len(targets) > 1 or targets[0].labels is not None:
        return None
    column = targets[0]
    values = _distinct(column)
    is_few = 2 < len(values) <= min(MOST_CODES, (len(column.values) - len(column.missing)) / 3)
    if not is_few or (values != np.rint(values)).any() or spec.transform != "none":
        return None
    are_codes = len(values) < 5 and values[0] in (0, 1) and (np.diff(values) == 1).all()
    is_named = _CLASS_NAME.search(column.table.names[column.position])
    return CLASSIFICATION.name if are_codes or is_named else REGRESSION.name


def check_classes(
    name: str, labels: tuple[str, ...], codes: Array, units: IntArray, of: str
) -> None:
    """Refuse classes that cannot be split. `of` says what the `units` are."""
    pairs = np.unique(np.column_stack([codes, np.unique(units, return_inverse=True)[1]]), axis=0)
    counts = np.bincount(pairs[:, 0].astype(np.int64))
    if not 2 <= (classes := int(np.count_nonzero(counts))) <= MAX_CATEGORIES:
        raise PipelineError(
            f"The target {name} has {count(classes, 'class')}, and must have from "
            f"2 to {MAX_CATEGORIES:,}. Choose another column with data.target."
        )
    rare = [f"{labels[at]} ({n})" for at, n in enumerate(counts) if 0 < n < FEWEST_OF_A_CLASS]
    if rare:
        raise PipelineError(
            f"Some classes of {name} are too rare to split: {first_few(rare)}. Each needs "
            f"{FEWEST_OF_A_CLASS} {of}, to train, validate and test on. Add rows, merge the class "
            "with another in the file, or drop its rows by listing it in data.missing_marks, "
            "with data.missing=drop."
        )


def suits_logarithm(values: Array) -> bool:
    """Whether a target is positive, has a long tail, and its logarithm is far more even."""

    def skewness(sample: Array) -> float:
        spread = sample.std()
        return float(np.mean(((sample - sample.mean()) / spread) ** 3)) if spread else 0.0

    if len(values) < 20 or values.min() <= 0 or values.max() > 1e100:
        return False
    return skewness(values) > max(2, 2 * abs(skewness(np.log(values))))


def _holds_classes(column: Column) -> bool:
    if not is_text(column.table, column.position):
        return len(_distinct(column)) == 2
    if relation(column.table, column.position) in ("time", "name"):
        return False
    words = column.cells.take(column.text).text
    return 2 * len(words.unique()) <= len(words)


def _distinct(column: Column) -> Array:
    return np.unique(column.values[np.isfinite(column.values)])
