"""What is trained. The rest of the project knows a network only as an `Architecture`."""

from pipeline.models.architecture import Architecture, BatchLoss, StackLoss
from pipeline.models.layout import Block, Layout, Role, Tensor
from pipeline.models.loss import TrainingLoss
from pipeline.models.mlp.network import Mlp
from pipeline.models.rows import Batch, StackRows
from pipeline.models.spec import ModelSpec, saved_architecture

__all__ = [
    "Architecture",
    "Batch",
    "BatchLoss",
    "Block",
    "Layout",
    "Mlp",
    "ModelSpec",
    "Role",
    "StackLoss",
    "StackRows",
    "Tensor",
    "TrainingLoss",
    "saved_architecture",
]
