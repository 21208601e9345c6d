"""What is said of the model on offer: its test error beside the baselines', and its classes."""

from collections.abc import Mapping

from pipeline.analysis import Group
from pipeline.report.numbers import number
from pipeline.tasks import CLASSIFICATION, ClassResults, class_results
from pipeline.text import count, listing
from pipeline.tracking import Run

NO_TEST_ROWS = "There is no test error, as data.test_fraction=0 leaves no rows to test on."
MOST_RECALLS = 6  # in a sentence


def beside_baselines(run: Run, metrics: Mapping[str, float]) -> str:
    """A sentence on a model's test error. `run` is any run on the same rows."""
    task = run.task
    if not run.has_test_rows:
        return NO_TEST_ROWS
    if task.test_error.key not in metrics:
        return f"Its {task.test_error.name} is too large to compute."
    baselines = [
        f"{number(error)} for {'the ' * (key == task.trivial_baseline)}{name}"
        for key, name in reversed(list(task.baselines.items()))
        if (error := run.data["baselines"][key].get(task.error.key)) is not None
    ]
    beside = f", beside {listing(baselines)}" if baselines else ""
    return f"Its {task.test_error.name} is {number(metrics[task.test_error.key])}{beside}."


def model_description(run: Run) -> str:
    """What a run's model is, in words that stay true whichever sweep offers it."""
    setting = run.setting
    return (
        f"{run.name}. It predicts {listing(run.data['targets'])} in {setting['data']}. "
        f"{beside_baselines(run, run.metrics)}"
    )


def classes_of(group: Group) -> ClassResults | None:
    """How the model on offer does on each class of the test rows, if there are such."""
    if not (group.task is CLASSIFICATION and group.offered and group.has_test_rows):
        return None
    measured, predicted = group.offered_predictions
    # A run's description holds the first labels only, so later classes go by their numbers.
    labels = list(group.data["classes"])
    labels += [f"class {place + 1}" for place in range(len(labels), measured.shape[1])]
    return class_results(labels, measured, predicted, group.data.get("class_rows"))


def accuracy_and_recall(results: ClassResults) -> str:
    text = (
        f"Its accuracy is {results.accuracy:.3f}, and always answering {results.commonest} "
        f"would give {results.commonest_accuracy:.3f}."
    )
    recall = results.recall
    if len(recall) > MOST_RECALLS:
        lowest = min(recall, key=recall.__getitem__)
        return f"{text} The lowest recall is {recall[lowest]:.2f}, for {lowest}."
    each = listing(f"{share:.2f} for {label}" for label, share in recall.items())
    return f"{text} Its recall is {each}."


def neglected_classes(results: ClassResults) -> list[str]:
    """A caution, if the model hardly ever predicts some class."""
    found = [
        f"{label} ({results.found[label]:,} of its {count(results.rows[label], 'row')} found)"
        for label in results.hardly_predicted
    ]
    if not found:
        return []
    return [
        f"The model hardly ever predicts {listing(found, 4)}. `predict --balanced` finds more of "
        "a rare class, at the price of more false alarms."
    ]
