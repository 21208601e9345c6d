"""An Optax optimizer as a rule, compiled by JAX for a chunk of runs at a time.

All chunks of a network have one size. So it is compiled once, however many runs are left, and a
run's bits do not depend on its stack.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from pipeline.arrays import Array
from pipeline.errors import PipelineError
from pipeline.network import Layout
from pipeline.optimizers.adapters.adapter import AdaptedFunction, settings_of_run
from pipeline.optimizers.step import Step

CHUNK_WEIGHTS, MOST_CHUNK_RUNS = 32_000, 150
Fixed = tuple[tuple[str, Any], ...]  # The settings that are compiled in.


class OptaxFunction(AdaptedFunction):
    libraries = ("jax", "optax")

    def __init__(self, factory: Callable[..., Any]) -> None:
        super().__init__(factory, takes_weights=False)

    def __call__(self, w: Array, step: Step, /, **settings: Any) -> Array:
        with jax.enable_x64(w.dtype == np.float64):
            if step.t == 1:
                step.state.chunks = _Chunks(self, w, step.layout, settings)
            return step.state.chunks.take_step(w, step, settings)

    def build(self, settings: Mapping[str, Any]) -> optax.GradientTransformationExtraArgs:
        optimizer = self.factory(**self.arguments.keywords(settings))
        if not isinstance(optimizer, optax.GradientTransformation):
            raise PipelineError("it returns no optax.GradientTransformation")
        return optax.with_extra_args_support(optimizer)


@dataclass
class _RunChunk:
    """Slot i holds the run in row `rows[i]` of the stack, if `is_used[i]`."""

    rows: Array
    is_used: Array
    state: Any = None


class _Chunks:
    """The optimizer's state for all runs of a stack."""

    def __init__(
        self, function: OptaxFunction, w: Array, layout: Layout, settings: Mapping[str, Any]
    ) -> None:
        floats = tuple(name for name, value in settings.items() if isinstance(value, np.ndarray))
        others = tuple(item for item in settings.items() if item[0] not in floats)
        self._traced = _traceable(function, layout, others, floats)
        self._compiled = partial(_compiled, function, layout, self._traced)
        size = min(max(1, CHUNK_WEIGHTS // layout.size), MOST_CHUNK_RUNS)
        if self._traced != floats:  # The others are compiled in, and may differ between runs.
            size = 1
        slots = (np.arange(start, start + size) for start in range(0, len(w), size))
        self._chunks = [_RunChunk(rows % len(w), rows < len(w)) for rows in slots]
        self._shared = self._compiled(others) if self._traced == floats else None
        self._points: Array | None = None  # Where to take the gradient, if not at the weights.
        inputs = self._with_settings([w], settings)
        for chunk in self._chunks:
            on_cpu = jax.device_put(inputs[chunk.rows], jax.devices("cpu")[0])
            chunk.state = self._functions(chunk, settings).start(on_cpu)

    def take_step(self, w: Array, step: Step, settings: Mapping[str, Any]) -> Array:
        losses, gradients = step.loss_and_grad(w if self._points is None else self._points)
        inputs, results = self._with_settings([gradients, losses], settings), []
        for chunk in self._chunks:
            update = self._functions(chunk, settings).update
            chunk.state, result = update(chunk.state, inputs[chunk.rows])
            results.append(result)
        new = np.concatenate(
            [np.asarray(each)[c.is_used] for each, c in zip(results, self._chunks, strict=True)]
        )
        if new.shape == w.shape:
            return new
        new, self._points = map(np.ascontiguousarray, np.hsplit(new, 2))
        return new

    def keep_runs(self, rows: Array) -> None:
        """Go on with only these rows of the stack."""
        for chunk in self._chunks:
            chunk.is_used &= np.isin(chunk.rows, rows)
            chunk.rows = np.where(chunk.is_used, np.searchsorted(rows, chunk.rows), 0)
        self._chunks = [chunk for chunk in self._chunks if chunk.is_used.any()]
        self._points = None if self._points is None else self._points[rows]

    def _with_settings(self, parts: list[Array], settings: Mapping[str, Any]) -> Array:
        """One array, since each that goes to JAX costs about as much as a small step."""
        width = sum(part.shape[1] for part in parts)
        joined = np.empty((len(parts[0]), width + len(self._traced)), parts[0].dtype)
        np.concatenate(parts, axis=1, out=joined[:, :width])
        for column, name in enumerate(self._traced, start=width):
            joined[:, column : column + 1] = settings[name]
        return joined

    def _functions(self, chunk: _RunChunk, settings: Mapping[str, Any]) -> "_Functions":
        if self._shared:
            return self._shared
        own = settings_of_run(settings, chunk.rows[0]).items()
        return self._compiled(tuple(item for item in own if item[0] not in self._traced))


class _Functions(NamedTuple):
    """Each run's inputs end with its traced settings."""

    start: Callable[[Any], Any]  # from the weights, to the state
    update: Callable[[Any, Any], Any]  # from the state, gradient and loss, to the state and weights


@lru_cache(maxsize=256)
def _compiled(
    function: OptaxFunction, layout: Layout, traced: tuple[str, ...], fixed: Fixed
) -> _Functions:
    def optimizer(inputs: jax.Array) -> optax.GradientTransformationExtraArgs:
        values = inputs[len(inputs) - len(traced) :]
        return function.build(dict(fixed) | dict(zip(traced, values, strict=True)))

    def start(inputs: jax.Array) -> Any:
        params = _as_tree(inputs, layout)
        return params, optimizer(inputs).init(params)

    def update(before: Any, inputs: jax.Array) -> Any:
        (params, state), gradient, loss = before, _as_tree(inputs, layout), inputs[layout.size]
        changes, state = optimizer(inputs).update(
            gradient, state, params, value=loss, grad=gradient
        )
        params = optax.apply_updates(params, changes)
        shown = [params]
        if isinstance(state, optax.contrib.ScheduleFreeState):  # Its params are not its result.
            shown.insert(0, optax.contrib.schedule_free_eval_params(state, params))
        return (params, state), jnp.concatenate([_as_flat(each) for each in shown])

    return _Functions(jax.jit(jax.vmap(start)), jax.jit(jax.vmap(update)))


@lru_cache(maxsize=256)
def _traceable(
    function: OptaxFunction, layout: Layout, others: Fixed, floats: tuple[str, ...]
) -> tuple[str, ...]:
    """The floats that may vary within compiled code. One that Python tests with `if` may not."""
    defaults = {name: function.__signature__.parameters[name].default for name in floats}

    def can_trace(names: tuple[str, ...]) -> bool:
        fixed = (*others, *(item for item in defaults.items() if item[0] not in names))
        start, update = _compiled(function, layout, names, fixed)
        inputs = jnp.zeros((1, layout.size + 1 + len(names)))
        try:
            jax.eval_shape(lambda: update(start(inputs), inputs))
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError):
            return False
        return True

    return floats if can_trace(floats) else tuple(name for name in floats if can_trace((name,)))


def _as_tree(flat: jax.Array, layout: Layout) -> dict[str, dict[str, jax.Array]]:
    """The weights as Flax's dense layers hold them: a kernel `(in, out)` and a bias `(out,)`."""
    return {
        f"Dense_{number}": {"kernel": layer[0, :, :-1].T, "bias": layer[0, :, -1]}
        for number, layer in enumerate(layout.layers(flat[None]))
    }


def _as_flat(tree: dict[str, dict[str, jax.Array]]) -> jax.Array:
    layers = (tree[f"Dense_{number}"] for number in range(len(tree)))
    return jnp.concatenate([jnp.c_[each["kernel"].T, each["bias"]].ravel() for each in layers])
