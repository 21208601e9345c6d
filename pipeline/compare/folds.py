"""Repeated K-fold cross-validation of the non-test rows, with a validation split in each fold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pipeline.compare.spec import CompareSpec
from pipeline.datasets import Dataset, Source, Split
from pipeline.datasets.spec import IntArray, Scaling
from pipeline.datasets.splitter import Random, Splitter
from pipeline.errors import PipelineError

FEWEST_TRAINING, FEWEST_SCORED = 4, 2  # rows


class FoldRows(NamedTuple):
    """Indices of non-test rows. Each is in exactly one of the three."""

    inner_train: IntArray
    inner_validation: IntArray
    held_out: IntArray


@dataclass(frozen=True, eq=False)
class TrialData(Dataset):
    """Trials are judged on `inner_validation`. `test` only shows what a budget buys."""

    inner_validation: Split


class Fold(NamedTuple):
    """What the trials train on, and what the best of them is trained again on."""

    inner: TrialData
    outer: Dataset


def split_rows(splitter: Splitter, compare: CompareSpec, seed: int) -> Iterator[FoldRows]:
    for number, (rest, held_out) in enumerate(splitter.folds(compare.folds, compare.repeats, seed)):
        judging = max(FEWEST_SCORED, round(len(rest) * compare.inner_validation))
        parts = splitter.take(rest).cut([len(rest) - judging, judging], Random([seed, 3, number]))
        yield FoldRows(rest[parts[0]], rest[parts[1]], held_out)


def make_folds(source: Source, scaling: Scaling, compare: CompareSpec, seed: int) -> list[Fold]:
    _check_rows(source, compare)
    folds = []
    for train, validation, held_out in split_rows(source.splitter, compare, seed):
        try:
            inner = source.fold(train, held_out).dataset(scaling)
            judging = source.fold(train, validation).dataset(scaling)
            outer = source.fold(np.sort(np.r_[train, validation]), held_out).dataset(scaling)
        except PipelineError as error:
            raise PipelineError(f"In a fold of {source.name}: {error}") from error
        inner = replace(inner, digest=inner.digest + judging.digest)
        folds.append(Fold(TrialData(**vars(inner), inner_validation=judging.test), outer))
    return folds


def _outer_training_rows(rows: int, compare: CompareSpec) -> int:
    return rows - math.ceil(rows / compare.folds)


def _inner_training_rows(rows: int, compare: CompareSpec) -> int:
    outer = _outer_training_rows(rows, compare)
    return outer - max(FEWEST_SCORED, round(outer * compare.inner_validation))


def _check_rows(source: Source, compare: CompareSpec) -> None:
    held_out, inner = source.rows // compare.folds, _inner_training_rows(source.rows, compare)
    if held_out < FEWEST_SCORED or inner < FEWEST_TRAINING:
        raise PipelineError(
            f"{source.name}: too few rows to compare. Of its {source.rows} non-test rows, a fold "
            f"would hold out {held_out} and a trial would train on {max(inner, 0)}; they need "
            f"{FEWEST_SCORED} and {FEWEST_TRAINING}. Add rows, or change compare.folds or "
            "compare.inner_validation."
        )
