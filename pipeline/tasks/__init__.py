"""What is predicted. A task knows its loss, its metrics and its baselines."""

from pipeline.tasks.classification import CLASSIFICATION, ClassResults, class_results, over_shares
from pipeline.tasks.regression import REGRESSION
from pipeline.tasks.task import Metric, Task

TASKS: dict[str, Task] = {task.name: task for task in (REGRESSION, CLASSIFICATION)}

__all__ = [
    "CLASSIFICATION",
    "REGRESSION",
    "TASKS",
    "ClassResults",
    "Metric",
    "Task",
    "class_results",
    "over_shares",
]
