"""What is trained. The rest of the project knows a network only as an `Architecture`."""

from pipeline.models.architecture import Architecture, BatchLoss, PassCost, StackLoss
from pipeline.models.layout import Layout, Tensor
from pipeline.models.loss import TrainingLoss
from pipeline.models.mlp.network import Mlp
from pipeline.models.rows import SAMPLE_ROWS, Batch, StackRows
from pipeline.models.spec import ModelSpec, ModuleSpec, as_tuples, saved_architecture

__all__ = [
    "SAMPLE_ROWS",
    "Architecture",
    "Batch",
    "BatchLoss",
    "Layout",
    "Mlp",
    "ModelSpec",
    "ModuleSpec",
    "PassCost",
    "StackLoss",
    "StackRows",
    "Tensor",
    "TrainingLoss",
    "as_tuples",
    "saved_architecture",
]
