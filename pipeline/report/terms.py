"""What the short names in a report stand for."""

from collections.abc import Iterable

from pipeline.tasks import Metric, Task

Terms = list[tuple[str, str]]
RATE = ("lr", "learning rate")
UNTUNED = ("Untuned Adam", "Adam at its default settings, trained like the others")
GRADIENT = ("Gradient evaluation", "one pass forwards and backwards over a batch of rows")


def terms(task: Task, metrics: Iterable[Metric]) -> Terms:
    """For the task's curve, and for those of its metrics that are among the given ones."""
    keys = {metric.key for metric in metrics}
    found = [(task.curve_name, task.curve_meaning)] if task.final_loss.key in keys else []
    found += [(m.name, m.meaning) for m in task.metrics if {m.key, f"test_{m.key}"} & keys]
    if task.validation_error.key in keys:
        found.append(("val.", "on the validation rows, which are held out of training"))
    return [(name, meaning) for name, meaning in found if meaning]
