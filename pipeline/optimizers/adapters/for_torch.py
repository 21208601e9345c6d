"""A PyTorch optimizer as a rule. Each run of a stack has an optimizer of its own."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch

from pipeline.arrays import Array
from pipeline.network import Layout
from pipeline.optimizers.adapters.adapter import AdaptedFunction, settings_of_run
from pipeline.optimizers.step import BLOW_UP, Step


class TorchFunction(AdaptedFunction):
    libraries = ("torch",)

    def __init__(self, factory: Callable[..., Any]) -> None:
        super().__init__(factory, takes_weights=True)

    def __call__(self, w: Array, step: Step, /, **settings: Any) -> Array:
        order, state = _tensor_order(step.layout), step.state
        with _own_settings(w.dtype):
            if step.t == 1:
                state.runs = np.empty(len(w), object)
                for row, seed in enumerate(step.seeds):
                    own = settings_of_run(settings, row)
                    build = partial(self._build, self.arguments.keywords(own))
                    state.runs[row] = _TorchRun(build, w[row], step.layout, seed, own.get("lr"))
            points = w
            if state.runs[0].has_modes:
                points = np.array([run.training_point() for run in state.runs])
            losses, gradients = step.loss_and_grad(points)
            # A diverged run rests, as it could make the optimizer fail.
            is_sound = (np.abs(points).max(axis=1) < BLOW_UP) & np.isfinite(gradients).all(axis=1)
            rates = np.broadcast_to(settings.get("lr", np.nan), losses.shape)[:, 0].tolist()
            new = np.full_like(w, np.nan)
            for row in np.flatnonzero(is_sound).tolist():
                known = _Evaluation(points[row, order], losses[row, 0], gradients[row, order])
                evaluate = partial(_evaluate_one, step, points, row)
                new[row, order] = state.runs[row].take_step(step.t, rates[row], known, evaluate)
        return new

    def _build(self, keywords: dict[str, Any], tensors: list[torch.Tensor]) -> Any:
        try:
            return self.factory(tensors, **keywords)
        except Exception:
            # Muon and its kin take only groups, which say whether they hold hidden matrices.
            hidden, others = tensors[:-2:2], [*tensors[1::2], tensors[-2]]
            groups = [{"params": hidden, "use_muon": True}, {"params": others, "use_muon": False}]
            with suppress(Exception):
                return self.factory(groups, **keywords)
            raise


class _Evaluation(NamedTuple):
    """Weights and gradients here are flat, in the order of the tensors."""

    weights: Array
    loss: float
    gradient: Array


class _TorchRun:
    """The tensors are those of `torch.nn.Linear` layers: `(out, in)`, then `(out,)`."""

    def __init__(
        self,
        build: Callable[[list[torch.Tensor]], Any],
        w: Array,
        layout: Layout,
        seed: int,
        lr: float | None,
    ) -> None:
        self._layout, self._seed, self._lr = layout, seed, lr
        self._tensors = [
            torch.nn.Parameter(torch.tensor(values[0, :, 0] if is_bias else values[0]))
            for _, is_bias, values in layout.blocks(w[None])
        ]
        self._sizes = [tensor.numel() for tensor in self._tensors]
        self._seed_step(0)
        self._optimizer = build(self._tensors)
        # A schedule-free optimizer trains at one point, and is evaluated at another.
        self.has_modes = hasattr(self._optimizer, "train") and hasattr(self._optimizer, "eval")

    def training_point(self) -> Array:
        self._optimizer.train()
        weights = self._weights()
        point = np.empty_like(weights)
        point[_tensor_order(self._layout)] = weights
        return point

    def take_step(
        self, t: int, lr: float, known: _Evaluation, evaluate: Callable[[Array], _Evaluation]
    ) -> Array | float:
        """The new weights. `known` is the evaluation at the present ones."""

        def closure() -> torch.Tensor:
            nonlocal known
            if not np.array_equal(weights := self._weights(), known.weights):
                known = evaluate(weights)
            self._set_gradient(known.gradient)
            return torch.tensor(float(known.loss))

        self._seed_step(t)
        self._follow_schedule(lr)
        self._set_gradient(known.gradient)
        try:
            self._optimizer.step(closure)
        except (torch.linalg.LinAlgError, OverflowError):
            if t == 1:
                raise
            return np.nan  # Its numbers have grown out of range, so the run has diverged.
        if self.has_modes:
            self._optimizer.eval()
        return self._weights()

    def _weights(self) -> Array:
        return np.concatenate([tensor.numpy(force=True) for tensor in self._tensors], axis=None)

    def _set_gradient(self, gradient: Array) -> None:
        parts = torch.from_numpy(gradient.copy()).split_with_sizes(self._sizes)
        for tensor, part in zip(self._tensors, parts, strict=True):
            tensor.grad = part.view_as(tensor)

    def _follow_schedule(self, lr: float) -> None:
        """A group's rate may differ from `lr`, so it changes by the same factor."""
        if self._lr is None or lr == self._lr:
            return
        for group in self._optimizer.param_groups:
            is_same = group["lr"] == self._lr or not self._lr
            group["lr"] = lr if is_same else group["lr"] * lr / self._lr
        self._lr = lr

    def _seed_step(self, t: int) -> None:
        """An optimizer's random numbers depend on its run and step, and not on other runs."""
        seed = hash((self._seed, t)) % 2**32
        torch.default_generator.manual_seed(seed)
        np.random.seed(seed)
        random.seed(seed)


def _evaluate_one(step: Step, points: Array, row: int, weights: Array) -> _Evaluation:
    """The loss and gradient of one run at other weights. Only that run is charged."""
    order, points = _tensor_order(step.layout), points.copy()
    points[row, order] = weights
    losses, gradients = step.loss_and_grad(points, where=np.arange(len(points))[:, None] == row)
    return _Evaluation(weights, losses[row, 0], gradients[row, order])


@cache
def _tensor_order(layout: Layout) -> Array:
    """Where in a run's weights each number of the tensors lies."""
    blocks = layout.blocks(np.arange(layout.size)[None])
    return np.concatenate([block.values for block in blocks], axis=None)


@contextmanager
def _own_settings(dtype: np.dtype) -> Iterator[None]:
    """One thread and the run's number type. The caller's settings and random state come back."""
    default, threads = torch.get_default_dtype(), torch.get_num_threads()
    torch_random, python_random = torch.get_rng_state(), random.getstate()
    numpy_random = np.random.get_state()
    torch.set_default_dtype(getattr(torch, dtype.name))
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_default_dtype(default)
        torch.set_num_threads(threads)
        torch.set_rng_state(torch_random)
        random.setstate(python_random)
        np.random.set_state(numpy_random)
