"""TEMPORARY: the old names, until their last users import `pipeline.models`."""

from typing import Any

from pipeline import models
from pipeline.models import Batch, Mlp, ModelSpec, StackRows, TrainingLoss
from pipeline.tasks import REGRESSION

__all__ = ["Layout", "Loss", "ModelSpec", "Network", "StackRows"]


class Layout(models.Layout):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__(Mlp(widths).layout.tensors, True)
        self.widths = widths


def Network(layout: Layout, activation: str, output: str, dtype: Any, is_mean: bool) -> Any:
    return Mlp(layout.widths, activation, output).stack_loss(REGRESSION, dtype, is_mean)


def Loss(network: Any, rows: StackRows) -> Any:
    return TrainingLoss(network, Batch(rows))
