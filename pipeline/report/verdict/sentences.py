"""How a verdict was reached, and what could mislead."""

from collections.abc import Iterator, Mapping, Sequence

from pipeline.compare.verdict import DataSetVerdict, Verdict
from pipeline.report.numbers import number, percent
from pipeline.text import count, listing
from pipeline.tracking import Run
from pipeline.training import Outcome

DEAR = 3  # A step that takes this many times as long as a cheap one is pointed out.
FEW_STEPS = 10
ACROSS_TABLES = (
    "Across the tables, each gives one log ratio for a pair of entrants: the mean over its folds. "
    "The same test runs on those, with the tables as independent units."
)


def cautions(verdict: DataSetVerdict) -> list[str]:
    return [text for check in (_divergence, _edges, _untuned, _pooled) for text in check(verdict)]


def cost_cautions(step_seconds: Mapping[str, float], finals: Sequence[Run]) -> list[str]:
    return [*_dear_steps(step_seconds), *_few_steps(finals)]


def method(verdict: Verdict) -> list[str]:
    protocol = verdict.protocol
    return [
        "The test rows were set aside, and the rest were cut into "
        f"{protocol.folds} × {protocol.repeats} folds, with scaling fitted inside each. "
        f"{percent(protocol.inner_validation)} of a fold's other rows were its validation rows. "
        "Every entrant was tuned twice by the same procedure, for error and for speed: a scan of "
        f"learning rates, then successive halving of {count(protocol.trials, 'trial')}. The chosen "
        f"settings were trained on every fold with {count(protocol.seeds, 'fresh seed')}. For "
        "error they were scored on the held-out rows, at their best epoch on validation rows.",
        "Entrants were compared fold by fold on log ratios, with Nadeau and Bengio's corrected "
        f"variance, at {percent(protocol.alpha)} shared among the rivals of each. Equivalent means "
        f"at most {percent(protocol.margin)} worse than the best. One setting serves all folds, "
        "so the cross-validated errors are slightly optimistic. The test error is not: it is that "
        "of a final run on the non-test rows, and took no part in the verdict.",
        *([ACROSS_TABLES] if verdict.overall else []),
    ]


def _dear_steps(step_seconds: Mapping[str, float]) -> Iterator[str]:
    if step_seconds and min(step_seconds.values()):
        # Among many entrants, the very cheapest may be an oddity.
        cheap = sorted(step_seconds, key=step_seconds.__getitem__)[len(step_seconds) // 4]
        ratios = {name: seconds / step_seconds[cheap] for name, seconds in step_seconds.items()}
        if dear := [
            f"{name} ({ratio:,.0f} times)" for name, ratio in ratios.items() if ratio >= DEAR
        ]:
            yield (
                f"Speed counts gradients, not seconds. On the same rows, one takes much longer "
                f"for {listing(dear)} than for {cheap}."
            )


def _few_steps(finals: Sequence[Run]) -> Iterator[str]:
    """The allowance is the same for all, and one Jacobian may use up much of it."""
    names = {
        run.params["optimizer"]
        for run in finals
        if run.outcome == Outcome.OUT_OF_GRADIENTS
        and run.metrics["epochs"] <= min(FEW_STEPS, int(run.params["train.epochs"]) / FEW_STEPS)
    }
    if names:
        yield (
            f"A step of {listing(sorted(names))} costs so many gradients that the common allowance "
            f"buys fewer than {FEW_STEPS}. To see it converge, raise train.epochs or lower "
            "model.hidden."
        )


def _divergence(verdict: DataSetVerdict) -> Iterator[str]:
    counts = {name: standing.diverged_retrains for name, standing in verdict.optimizers.items()}
    if lost := [f"{runs} of {name}" for name, runs in counts.items() if runs]:
        yield (
            f"Retrained runs diverged ({listing(lost)}). Each counts as an error of "
            f"{number(verdict.diverged_error)}."
        )


def _edges(verdict: DataSetVerdict) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    for name, standing in verdict.optimizers.items():
        for key, end in standing.edges.items():
            found.setdefault(key, []).append(f"{name} ({standing.settings[key]:g}, {end})")
    for key, names in found.items():
        yield (
            f"The best {key} lies at the edge of its search space for {listing(names, 4)}. "
            f"A wider optimizer.search.{key}=[LOW,HIGH] may do better."
        )


def _untuned(verdict: DataSetVerdict) -> Iterator[str]:
    if names := [name for name, standing in verdict.optimizers.items() if not standing.search]:
        yield f"There is nothing to tune for {listing(names)}."


def _pooled(verdict: DataSetVerdict) -> Iterator[str]:
    if len(verdict.targets) > 1:
        yield f"{verdict.task.error.name} pools the targets, so the largest dominates."
