"""What is said of the model on offer: its test error beside the baselines', and its classes."""

from collections.abc import Mapping, Sequence

from pipeline.models.spec import CONSTANT, LINEAR
from pipeline.report.numbers import number
from pipeline.tasks import CLASSIFICATION, ClassResults, class_results
from pipeline.text import count, listing
from pipeline.tracking import Run, averages
from pipeline.tracking.run import MEMBERS_PARAM

NO_TEST_ROWS = "There is no test error, as data.test_fraction=0 leaves no rows to test on."
MOST_RECALLS = 6  # in a sentence


def beside_baselines(run: Run, metrics: Mapping[str, float]) -> str:
    """A sentence on a model's test error. `run` is any run on the same rows."""
    task = run.task
    if not run.has_test_rows:
        return NO_TEST_ROWS
    if task.test_error.key not in metrics:
        return f"Its {task.test_error.name} is too large to compute."
    plain = "plain " if run.setting["model"] == LINEAR else ""
    names = {task.linear_baseline: f"{plain}{task.baselines[task.linear_baseline]}"}
    if run.setting["model"] != CONSTANT:  # which is that baseline itself
        names[task.trivial_baseline] = f"the {task.baselines[task.trivial_baseline]}"
    baselines = [
        f"{number(error)} for {name}"
        for key, name in names.items()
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


def advised_model(run: Run) -> str:
    """What a comparison's model is, and how it does on the test rows."""
    rows = "; between them they have seen all non-test rows"
    if run.params[MEMBERS_PARAM] == "1":  # A linear model, or the one network that did not diverge
        holds_out = float(run.setting["data.validation"])
        rows = f", fitted to all {'training' if holds_out else 'non-test'} rows"
    sentences = [
        f"The model on offer is the {run.name[0].lower()}{run.name[1:]}{rows}.",
        beside_baselines(run, run.metrics),
    ]
    if classes := classes_of([run]):
        sentences.append(accuracy_and_recall(classes))
    return " ".join(sentences)


def classes_of(runs: Sequence[Run]) -> ClassResults | None:
    """How the average of some runs does on each class of the test rows, if there are such."""
    if not (runs and runs[0].task is CLASSIFICATION and runs[0].has_test_rows):
        return None
    data, (measured, predicted) = runs[0].data, averages.predictions(runs)
    # A run's description holds the first labels only, so later classes go by their numbers.
    labels = list(data["classes"])
    labels += [f"class {place + 1}" for place in range(len(labels), measured.shape[1])]
    return class_results(labels, measured, predicted, data.get("class_rows"))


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


def neglected_classes(results: ClassResults | None) -> list[str]:
    """A caution, if the model hardly ever predicts some class."""
    if results is None or not results.hardly_predicted:
        return []
    found = [
        f"{label} ({results.found[label]:,} of its {count(results.rows[label], 'row')} found)"
        for label in results.hardly_predicted
    ]
    return [
        f"The model hardly ever predicts {listing(found, 4)}. `predict --balanced` finds more of "
        "a rare class, at the price of more false alarms."
    ]
