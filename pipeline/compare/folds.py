"""The cross-validation of the non-test rows. Each fold has its own validation rows."""

from pipeline.compare.spec import CompareSpec
from pipeline.datasets import Dataset, Scaling, Source
from pipeline.errors import PipelineError

FEWEST_TRAINING, FEWEST_HELD_OUT = 4, 2  # rows


def make_folds(source: Source, scaling: Scaling, compare: CompareSpec, seed: int) -> list[Dataset]:
    """A fold's `test` rows are its held-out rows. The table's own test rows are in no fold."""
    _check_rows(source, compare)
    try:
        return [
            source.fold(rest, held_out, compare.inner_validation).dataset(scaling)
            for rest, held_out in source.splitter.folds(compare.folds, compare.repeats, seed)
        ]
    except PipelineError as error:
        raise PipelineError(f"In a fold of {source.name}: {error}") from error


def _check_rows(source: Source, compare: CompareSpec) -> None:
    held_out = source.rows // compare.folds
    training = int((source.rows - held_out) * (1 - compare.inner_validation))
    if held_out < FEWEST_HELD_OUT or training < FEWEST_TRAINING:
        raise PipelineError(
            f"{source.name}: too few rows to compare. Of its {source.rows} non-test rows, a fold "
            f"would hold out {held_out} and train on {training}; they need {FEWEST_HELD_OUT} and "
            f"{FEWEST_TRAINING}. Add rows, or change compare.folds or compare.inner_validation."
        )
