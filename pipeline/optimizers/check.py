"""Tries a rule on a small network, to find the usual mistakes before they reach a result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.errors import PipelineError
from pipeline.models import Batch, BatchLoss, StackLoss, StackRows, TrainingLoss
from pipeline.optimizers.adapters.function import OBJECTS
from pipeline.optimizers.behaviour import LAYOUT, NETWORK, LimitedStep
from pipeline.optimizers.loading import load_rule
from pipeline.optimizers.rule import Rule
from pipeline.optimizers.step import ObjectiveError
from pipeline.tasks import REGRESSION
from pipeline.text import did_you_mean

ROWS = 20
RUNS = (0, 1, 2)  # seeds
NEIGHBOURS = ((3, 4), (5, 6))  # the seeds of the runs before and after those, in two stacks
STACKING_STEPS = 12
DESCENT_STEPS = 200

KEEP_APART = (
    "Row r of every array belongs to run r. Reduce with axis=1, keepdims=True; use each setting "
    "as the column it is; choose with np.where, not with `if`; draw from step.noise()."
)


def check_optimizer(rule: Callable[..., Any] | Rule | str, /, **settings: Any) -> None:
    """Train a small network with an optimizer, to find the usual mistakes in it.

    Args:
        rule: A function of `(w, step)`, what builds an optimizer of PyTorch or Optax, or a name
            as `optimizer=` takes it, such as `"my_rules.py:my_rule"`.
        **settings: Values in place of its defaults, such as `lr=0.003`.

    Returns:
        Nothing, if the optimizer passes.

    Raises:
        PipelineError: If it fails, mixes the runs of a stack, gives other numbers each time,
            spreads one run's NaN or does not descend. The message names the remedy.

    Example:
        >>> def descent(w, step, *, lr=0.01):
        ...     return w - lr * step.grad(w)
        >>> check_optimizer(descent, lr=0.003)
    """
    rule = rule if isinstance(rule, Rule) else load_rule(rule)
    for name in settings.keys() - rule.defaults.keys():
        raise PipelineError(
            f"{rule.name} has no setting {name}.{did_you_mean(name, rule.defaults)} "
            f"It has {', '.join(rule.defaults)}."
        )
    check_stacking(rule, settings)
    trial = _try(rule, settings, RUNS, DESCENT_STEPS)
    for before, after in zip(trial.first_sse, trial.last_sse, strict=True):
        if not after < before:
            raise PipelineError(
                f"{rule.name} does not descend: {DESCENT_STEPS} steps took the SSE of a small "
                f"network from {before:.4g} to {after:.4g}. Return the new weights, not the "
                "step; subtract the gradient; guard divisions with an eps; or lower lr."
            )


def check_stacking(rule: Rule, settings: Mapping[str, Any], dtype: str = "float64") -> None:
    """Raise `PipelineError` if a run's numbers depend on the other runs of its stack."""
    _refuse_missing_arguments(rule, settings)
    # An adapter's optimizer may work in one number type only.
    attempt = partial(_try, rule, settings, dtype=dtype if rule.keeps_runs_apart else "float64")
    alone = attempt(RUNS[:1])
    if not _same(alone.weights, attempt(RUNS[:1]).weights):
        remedy = "Draw random numbers from step.noise(), and keep all memory in step.state"
        if rule.advice:
            remedy = "Draw random numbers from its own library, and keep all memory in its state"
        raise PipelineError(
            f"{rule.name} gives other numbers each time it runs. {remedy}, not in global variables."
        )
    # Only stacks of one size are compared exactly: NumPy may round otherwise at another size.
    stacked, among_others = (
        attempt([first, *RUNS, last], when=" on a stack of runs", remedy=KEEP_APART)
        for first, last in NEIGHBOURS
    )
    shared = slice(1, -1)
    if not (
        _same(stacked.weights[shared], among_others.weights[shared])
        and np.allclose(stacked.weights[1], alone.weights[0], 1e-6, 1e-6, equal_nan=True)
    ):
        raise PipelineError(
            f"{rule.name} mixes runs: a run gets other numbers in a stack than alone. {KEEP_APART}"
        )
    remedy = (
        "A diverged run stays in its stack. Replace its NaN and inf (np.nan_to_num) before "
        "np.linalg, limit every loop, and never decide for all runs with any() or all()."
    )
    with_nan = attempt([np.nan, *RUNS, np.inf], when=" beside a NaN run", remedy=remedy)
    if not _same(stacked.weights[shared], with_nan.weights[shared]):
        raise PipelineError(f"{rule.name} lets one run's NaN spread to the others. {remedy}")
    if alone.spent[0] != stacked.spent[1] or not _same(
        stacked.spent[shared], with_nan.spent[shared]
    ):
        raise PipelineError(
            f"{rule.name} charges a run for its neighbours' evaluations. Name the runs that need "
            "one with a (runs, 1) mask, as in step.loss(trial, where=searching)."
        )


def _refuse_missing_arguments(rule: Rule, settings: Mapping[str, Any]) -> None:
    """Only an adapter can have a setting without a default."""
    for name in getattr(rule.function, "required", ()):
        if settings.get(name) is None:
            is_object = name.endswith(OBJECTS)
            remedy = rule.advice if is_object else f"Give it as optimizer.{name}=VALUE."
            raise PipelineError(
                f"{rule.name} cannot be used: it needs the argument `{name}`. {remedy}"
            )


class _Trial(NamedTuple):
    weights: Array
    spent: Array
    first_sse: Array
    last_sse: Array


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=True)


@np.errstate(all="ignore")
def _try(
    rule: Rule,
    settings: Mapping[str, Any],
    runs: Sequence[float],
    steps: int = STACKING_STEPS,
    when: str = "",
    remedy: str = "",
    dtype: str = "float64",
) -> _Trial:
    """Train a stack. Each of `runs` is a seed, or the NaN or inf that a diverged run holds."""
    seeds = [int(run) if np.isfinite(run) else 0 for run in runs]
    w, loss = _problem(seeds, dtype)
    w += np.array(runs)[:, None] - np.array(seeds)[:, None]
    step, first_sse = LimitedStep(loss, LAYOUT, w, seeds), loss.on_all_rows(w)
    knobs = _knobs(rule, settings, seeds, dtype)
    *_, w = islice(take_steps(rule, w, step, knobs, when, remedy), steps)
    return _Trial(w, step.spent, first_sse, loss.on_all_rows(w))


def take_steps(
    rule: Rule,
    w: Array,
    step: LimitedStep,
    knobs: Mapping[str, Any],
    when: str = "",
    remedy: str = "",
) -> Iterator[Array]:
    """The weights after each step, without end. A fault in the rule becomes a message."""
    while True:
        step.t, step.evaluations = step.t + 1, 0
        w.flags.writeable = False
        try:
            new = rule.function(w, step, **knobs)
        except Exception as error:
            raise _failure(rule, error, when, remedy) from error
        yield (w := _as_weights(rule, new, w))


def _problem(seeds: Sequence[int], dtype: str) -> tuple[Array, TrainingLoss]:
    rngs = [np.random.default_rng(seed) for seed in seeds]
    w = np.array([rng.normal(0, 0.5, LAYOUT.size) for rng in rngs], dtype)
    x = [rng.uniform(-1, 1, (ROWS, NETWORK.widths[0])) for rng in rngs]
    y = [np.sin(2 * table[:, :2] - table[:, 2:]) for table in x]
    return w, TrainingLoss(_SmallNetworkLoss(), Batch(StackRows.of(x, y, w.dtype)))


class _SmallNetworkLoss(StackLoss):
    """The mean squared error of `NETWORK`, in NumPy, so that a check has nothing to compile."""

    task = REGRESSION

    def evaluate(self, w: Array, batch: Batch, gradient: bool, only: Array | None) -> BatchLoss:
        errors, jacobian = self._errors_and_jacobian(w, batch.rows)
        factors = np.full(len(w), 2 / errors.shape[1], w.dtype)
        slopes = factors[:, None] * (errors[:, None] @ jacobian)[:, 0]
        return BatchLoss(np.vecdot(errors, errors), factors, slopes)

    def measure(self, states: Array, rows: StackRows, only: Array | None) -> Array:
        return self.evaluate(states, Batch(rows), False, only).sums

    def curvature(self, w: Array, batch: Batch, only: Array | None) -> Array:
        errors, jacobian = self._errors_and_jacobian(w, batch.rows)
        return 2 / errors.shape[1] * jacobian.mT @ jacobian

    def _errors_and_jacobian(self, w: Array, rows: StackRows) -> tuple[Array, Array]:
        """`(runs, errors)` and `(runs, errors, size)`, with an error for each row and output."""
        runs, (inputs, units, outputs) = len(w), NETWORK.widths
        x, y = rows.x.reshape(runs, ROWS, inputs), rows.y.reshape(runs, ROWS, outputs)
        # Each row of a layer ends with its bias, whose input is 1.
        first, last = np.hsplit(w, [units * (inputs + 1)])
        first, last = first.reshape(runs, units, -1), last.reshape(runs, outputs, units + 1)
        x = np.insert(x, inputs, 1, axis=2)
        hidden = np.insert(np.tanh(x @ first.mT), units, 1, axis=2)
        predicted = hidden @ last.mT
        # The slopes of each output by the sums of the last layer, and of the first.
        by_last = np.tile(np.eye(outputs, dtype=w.dtype), (runs, ROWS, 1, 1))
        by_first = (last[:, None] * (1 - hidden**2)[:, :, None])[..., :units]
        parts = [
            (slopes[..., None] * given[:, :, None, None]).reshape(runs, ROWS * outputs, -1)
            for slopes, given in ((by_first, x), (by_last, hidden))
        ]
        return (predicted - y).reshape(runs, -1), np.concatenate(parts, axis=2)


def _knobs(
    rule: Rule, settings: Mapping[str, Any], seeds: Sequence[int], dtype: str
) -> dict[str, Any]:
    """The runs' settings differ slightly, which shows up a rule that reads only the first."""
    try:
        knobs = rule.bind([settings] * len(seeds), dtype)
    except (TypeError, ValueError) as error:
        raise PipelineError(f"A setting of {rule.name} must be a number: {error}.") from None
    if rule.keeps_runs_apart:
        return knobs
    nudge = 1 - 1e-6 * np.array(seeds)[:, None]
    return {
        name: value * nudge if isinstance(value, np.ndarray) else value
        for name, value in knobs.items()
    }


def _as_weights(rule: Rule, new: Any, w: Array) -> Array:
    if not isinstance(new, np.ndarray):
        found = "nothing" if new is None else f"a {type(new).__name__}"
    elif new.shape != w.shape or new.dtype.kind != "f":
        found = f"{new.dtype} values of shape {new.shape}"
    else:
        return new.astype(w.dtype, copy=False)
    raise PipelineError(
        f"{rule.name} returns {found}. It must return the new weights, as a NumPy array of "
        f"floats shaped like w: (runs, size), here {w.shape}."
    )


def _failure(rule: Rule, error: Exception, when: str, remedy: str) -> PipelineError:
    from pipeline.user_code import describe_error

    if isinstance(error, ObjectiveError):
        return error
    if rule.advice:
        return PipelineError(f"{rule.name} cannot be used: {describe_error(error)} {rule.advice}")
    if "read-only" in str(error):
        remedy = (
            "It changes weights in place, but w, what the rule returns and what it passes to "
            "step.grad are read-only. Write `w = w - change`, not `w -= change`."
        )
    remedy = (
        remedy or "Note that w is a (runs, size) array, and each float setting a (runs, 1) one."
    )
    return PipelineError(f"{rule.name} fails{when} with {describe_error(error)} {remedy}")
