"""A module's loss, gradient and curvature for a stack of runs.

Where calls take more time than arithmetic, `torch.func.vmap` takes several runs in one pass.
"""

import math
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch

from pipeline.arrays import Array
from pipeline.models.architecture import BatchLoss, StackLoss
from pipeline.models.modules.building import Blueprint, seed_generators
from pipeline.models.modules.dropout import DropoutByRun
from pipeline.models.modules.facts import draw_state
from pipeline.models.modules.instance import even_slices, instance_of, joined, split
from pipeline.models.rows import Batch, StackRows
from pipeline.tasks import CLASSIFICATION, Task

# A batch for which the layers would make more numbers is trained in parts, to bound the memory.
TRAINED_NUMBERS = 100_000_000
CURVATURE_OUTPUTS = 64  # Each output of a pass takes a backward pass over all its rows.


class _EqualBatches(NamedTuple):
    """Some runs whose batches are equally long. Each field has the runs on its first axis."""

    w: Array
    buffers: Array
    x: Array
    y: Array
    seeds: Sequence[int]  # for this step


class ModuleLoss(StackLoss):
    """Runs without rows, or outside the mask `only`, get NaN at no cost."""

    def __init__(self, network: Blueprint, task: Task, dtype: np.dtype, is_mean: bool) -> None:
        self.task, self._network, self._dtype, self._is_mean = task, network, dtype, is_mean
        self._instance = instance_of(network, dtype)

    def evaluate(self, w: Array, batch: Batch, gradient: bool, only: Array | None) -> BatchLoss:
        instance, (sums, factors) = self._instance, np.full((2, len(w)), np.nan, self._dtype)
        gradients = np.empty_like(w)
        buffers = np.empty((len(w), 0)) if batch.buffers is None else batch.buffers.copy()
        wanted, fewest = _wanted(batch.rows, only), 1 if instance.facts.takes_one_row else 2
        if len(wanted) < len(w):
            gradients[:] = np.nan
        with instance.in_mode(training=True), torch.set_grad_enabled(gradient):
            for chosen, x, y in batch.by_length(wanted, fewest):
                at: Any = slice(None) if len(chosen) == len(w) else chosen  # A slice is no copy.
                seeds = [0] * len(chosen) if batch.seeds is None else batch.seeds[at].tolist()
                seeds = [hash((seed, batch.step, 1)) % 2**32 for seed in seeds]
                runs = _EqualBatches(w[at], buffers[at], x, y, seeds)
                is_stacked = (
                    instance.facts.cost.gains_from_stack(*x.shape[:2]) and self._can_stack()
                )
                take = self.in_one_pass if is_stacked else self.one_by_one
                factors[at] = factor = self._factor(x.shape[1])
                sums[at], gradients[at], buffers[at] = take(runs, self.task.loss_share * factor)
        moved = None if batch.buffers is None else buffers
        return BatchLoss(sums, factors, gradients if gradient else None, moved)

    def one_by_one(self, runs: _EqualBatches, scale: float) -> tuple[Array, Array, Array]:
        """The summed losses, the gradients of `scale` times these, and the new buffers."""
        instance = self._instance
        sums, gradients = np.zeros(len(runs.w), self._dtype), np.zeros_like(runs.w)
        buffers = np.empty_like(runs.buffers)
        for run, (w, old_buffers, x, y, seed) in enumerate(zip(*runs, strict=True)):
            instance.load(w, old_buffers if buffers.size else None)
            seed_generators(seed, instance.facts.draws_elsewhere)
            dropout = DropoutByRun([seed]) if instance.facts.drops_out else nullcontext()
            for rows in instance.chunks(len(x), TRAINED_NUMBERS):
                with dropout:
                    outputs = instance.outputs(x[rows])
                loss = self._summed(outputs, y[rows])
                sums[run] += loss.item()
                if loss.requires_grad:
                    gradients[run] += _gradient(scale * loss, instance.parameters)
            if buffers.size:
                buffers[run] = joined(instance.buffers()).numpy(force=True)
        return sums, gradients, buffers

    def in_one_pass(self, runs: _EqualBatches, scale: float) -> tuple[Array, Array, Array]:
        """The same, through `vmap`."""
        instance, network, count = self._instance, self._network, len(runs.w)
        dropout = DropoutByRun(runs.seeds)

        def one_run(w: Any, buffers: Any, x: Any, run: Any) -> tuple[Any, Any]:
            dropout.run = run
            with instance.holding(split(w, instance.facts.layout) + instance.as_buffers(buffers)):
                with dropout if instance.facts.drops_out else nullcontext():
                    outputs = instance.module(x)
                return outputs, joined(instance.buffers()) if runs.buffers.size else buffers

        w, inputs = torch.from_numpy(runs.w.copy()).requires_grad_(), network.as_inputs(runs.x)
        given = w, torch.from_numpy(runs.buffers), inputs, torch.arange(count)
        outputs, buffers = torch.func.vmap(one_run)(*given)
        sums = self._summed(outputs.reshape(runs.y.shape), runs.y)
        if sums.requires_grad:
            [w] = torch.autograd.grad(scale * sums.sum(), w)
        return sums.numpy(force=True), w.numpy(force=True), buffers.numpy(force=True)

    def measure(self, states: Array, rows: StackRows, only: Array | None) -> Array:
        instance, sums = self._instance, np.full(len(states), np.nan, self._dtype)
        with instance.in_mode(training=False), torch.no_grad():
            for run in _wanted(rows, only):
                x, y = rows.of_run(run)
                instance.load_state(states[run])
                sums[run] = self._summed(instance.predict(x), y).item()
        return sums

    def curvature(self, w: Array, batch: Batch, only: Array | None) -> Array:
        """JᵀHJ in evaluation mode, where each row's outputs depend on that row alone."""
        instance, outputs = self._instance, self._network.outputs
        matrices = np.zeros((*w.shape, w.shape[1]), self._dtype)
        with instance.in_mode(training=False), torch.enable_grad():
            for run in _wanted(batch.rows, only):
                x, _ = batch.of_run(run)
                instance.load(w[run], None if batch.buffers is None else batch.buffers[run])
                for rows in even_slices(len(x), math.ceil(CURVATURE_OUTPUTS / outputs)):
                    roots = self._whitened(instance.outputs(x[rows])).flatten()
                    jacobian = _jacobian(roots, instance.parameters)
                    matrices[run] += self._factor(len(x)) * jacobian.T @ jacobian
        return matrices

    def _can_stack(self) -> bool:
        if self._instance.can_stack is None:
            self._instance.can_stack = _vmap_agrees(self._network, self._dtype)
        return self._instance.can_stack

    def _whitened(self, outputs: torch.Tensor) -> torch.Tensor:
        """A linear map of the outputs, whose Jacobian is √H·J."""
        if self.task is not CLASSIFICATION:
            return outputs
        chances = outputs.detach().softmax(dim=-1)
        return chances.sqrt() * (outputs - (chances * outputs).sum(dim=-1, keepdim=True))

    def _factor(self, rows: int) -> float:
        outputs = self._network.outputs
        return self.task.mean_factor(outputs) / (rows * outputs) if self._is_mean else 1.0

    def _summed(self, outputs: torch.Tensor, y: Array) -> torch.Tensor:
        """The loss, summed over the last two axes: rows and outputs."""
        targets = torch.from_numpy(y)
        if self.task is CLASSIFICATION:
            return -(outputs.log_softmax(dim=-1) * targets).sum(dim=(-2, -1))
        return (outputs - targets).square().sum(dim=(-2, -1))


def _vmap_agrees(network: Blueprint, dtype: np.dtype) -> bool:
    """Whether `vmap` takes the module without a warning, and gives what single passes do."""
    instance = instance_of(network, dtype)
    states = np.array([draw_state(network, np.random.RandomState(seed)) for seed in (0, 1)])
    w, buffers = np.hsplit(states.astype(dtype), [instance.facts.layout.size])
    x = np.array([network.trial_rows()] * 2)
    loss = ModuleLoss(network, CLASSIFICATION, dtype, is_mean=True)
    y = np.ones((*x.shape[:2], network.outputs), dtype)
    runs = _EqualBatches(w, buffers, x, y, seeds=[0, 1])
    with instance.in_mode(training=True), torch.enable_grad():
        try:
            with warnings.catch_warnings(action="error"):
                together = loss.in_one_pass(runs, 1.0)
        except Exception:
            return False
        return not instance.facts.draws_elsewhere and all(
            np.allclose(ours, theirs, rtol=1e-3, atol=1e-4 * abs(theirs).max(initial=0))
            for ours, theirs in zip(together, loss.one_by_one(runs, 1.0), strict=True)
        )


def _wanted(rows: StackRows, only: Array | None) -> Array:
    has_rows = rows.counts > 0
    return np.flatnonzero(has_rows if only is None else has_rows & only.reshape(-1))


def _gradient(loss: torch.Tensor, weights: Sequence[Any]) -> Array:
    """As a flat array. An unused weight's is zero."""
    found = torch.autograd.grad(loss, weights, materialize_grads=True)
    return np.concatenate([part.to_dense().numpy() for part in found], axis=None)


def _jacobian(results: torch.Tensor, weights: Sequence[Any]) -> Array:
    """A row for each result, and a column for each weight."""
    count = len(results)
    found = torch.autograd.grad(
        results, weights, torch.eye(count), allow_unused=True, is_grads_batched=True
    )
    parts = [
        torch.zeros(count, weight.numel()) if part is None else part.reshape(count, -1)
        for part, weight in zip(found, weights, strict=True)
    ]
    return torch.hstack(parts).numpy()
