"""A user's module as an architecture. Of all that trains networks, only this imports PyTorch.

One instance of the module serves every run: each pass first copies that run's numbers into it.
Where calls take more time than arithmetic, `torch.func.vmap` takes several runs in one pass.
"""

import math
import random
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from pipeline import refusals
from pipeline.arrays import Array, RowForm
from pipeline.errors import PipelineError
from pipeline.grouping import grouped
from pipeline.models.architecture import BatchLoss, PassCost, StackLoss
from pipeline.models.layout import Layout, Role, Tensor
from pipeline.models.modules.source import ModuleSource
from pipeline.models.rows import Batch, StackRows
from pipeline.tasks import CLASSIFICATION, Task
from pipeline.user_code import describe_error, describe_function

TORCH_VERSION = str(torch.__version__)
TRIAL_ROWS = 7  # A number that is unlikely to be the length of another axis.
# How many numbers the layers may make in one pass. Evaluation is quickest if they fit in the cache.
# Training takes a batch whole, as BatchNorm needs, unless that would fill the memory.
EVALUATED_NUMBERS, TRAINED_NUMBERS = 1_000_000, 100_000_000
# A convolution whose windows hold up to this many numbers of a row is quicker as one product.
SMALL_CONVOLUTION = 4096
CURVATURE_OUTPUTS = 64  # Each output of a pass takes a backward pass over all its rows.
HUGE = 1e8  # A buffer with such values is a mask. In a run's state, it would pass for divergence.
# Microseconds on one core, forward and backward, for a call: from Python, of a kernel, of oneDNN.
FUNCTION_TIME, KERNEL_TIME, ONEDNN_TIME = 10.0, 4.0, 200.0
PRODUCT_TIME, NUMBER_TIME = 1e-4, 1.7e-3  # and for a multiplication, and a number that is made
# A parameter that these functions take is a table, such as of tokens or positions, and no matrix.
LOOKUPS = {"embedding", "embedding_bag", "__getitem__", "add", "add_", "cat", "expand", "repeat"}
LOOKUPS |= {"layer_norm", "rms_norm"}

# PyTorch's settings and random numbers belong to the process, and Dask trains in threads.
_lock = threading.RLock()


@contextmanager
def own_settings(dtype: np.dtype, all_generators: bool = True) -> Iterator[None]:
    """One thread and the run's number type. The caller's settings and random state come back.

    Without `all_generators`, that of Python and NumPy is left alone, which is quicker.
    """
    with _lock:
        default, threads = torch.get_default_dtype(), torch.get_num_threads()
        uses_onednn, torch_random = torch.backends.mkldnn.enabled, torch.get_rng_state()
        others = (random.getstate(), np.random.get_state()) if all_generators else None
        torch.set_default_dtype(torch.float32 if dtype == np.float32 else torch.float64)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_default_dtype(default)
            torch.set_num_threads(threads)
            torch.backends.mkldnn.enabled = uses_onednn
            torch.set_rng_state(torch_random)
            if others:
                random.setstate(others[0])
                np.random.set_state(others[1])


def seed_generators(seed: int, all_generators: bool = True) -> None:
    """Users' code may draw from Python and NumPy as well as from PyTorch."""
    torch.default_generator.manual_seed(seed)
    if all_generators:
        np.random.seed(seed)
        random.seed(seed)


@dataclass(frozen=True)
class TorchNetwork:
    """`hidden_matrices` are patterns of names, which overrule the roles that were found."""

    source: ModuleSource
    settings: tuple[tuple[str, Any], ...]
    row: RowForm
    outputs: int
    hidden_matrices: tuple[str, ...] | None = None

    has_modes = True  # Whether it really has cannot be told from outside.

    @cached_property
    def layout(self) -> Layout:
        layout, patterns = _facts(self).layout, self.hidden_matrices
        return layout if patterns is None else _with_hidden(layout, patterns)

    @property
    def buffers(self) -> Layout:
        """Frozen weights count among them, so that no rule changes them."""
        return _facts(self).buffers

    @property
    def work_per_row(self) -> int:
        return _facts(self).work_per_row

    @property
    def cost(self) -> PassCost:
        return _facts(self).cost

    def prepare(self, dtype: np.dtype) -> None:
        _instance(self, dtype)

    def draw_start(self, rng: "np.random.RandomState") -> Array:
        with own_settings(np.dtype("float32")):
            module = _build(self, seed=int(rng.randint(2**31)))
        tensors = dict(module.named_parameters()) | dict(module.named_buffers())
        names = [each.name for each in (*self.layout.tensors, *self.buffers.tensors)]
        return np.concatenate([tensors[name].numpy(force=True) for name in names], axis=None)

    def stack_loss(self, task: Task, dtype: np.dtype, is_mean: bool) -> "ModuleLoss":
        return ModuleLoss(self, task, dtype, is_mean)

    def predict(self, state: Array, x: Array) -> Array:
        instance = _instance(self, state.dtype)
        with instance.in_mode(training=False), torch.no_grad():
            instance.load(*np.split(state, [self.layout.size]))
            try:
                return instance.predict(x).numpy()
            except Exception as error:  # as for a token that it has no embedding for
                batch, cause = _described(self.as_inputs(x)), describe_error(error)
                raise refusals.module_failed(self.source.name, batch, cause) from error

    def describe(self) -> dict[str, Any]:
        return {
            "module": self.source.describe(),
            "settings": dict(self.settings),
            "row": self.row._asdict(),
            "outputs": self.outputs,
        }

    def files(self) -> dict[str, bytes]:
        return self.source.stored_files()

    def as_inputs(self, x: Array) -> torch.Tensor:
        """Flat rows in their own shape, as a copy that the module may change."""
        dtype = torch.get_default_dtype() if self.row.tokens is None else torch.int64
        return torch.from_numpy(x.reshape(*x.shape[:-1], *self.row.shape)).to(dtype, copy=True)


def _build(network: TorchNetwork, seed: int = 0) -> nn.Module:
    row = network.row
    filled = {"inputs": row.size, "input_shape": row.shape, "input_tokens": row.tokens}
    seed_generators(seed)
    module = network.source.build(filled | {"outputs": network.outputs}, dict(network.settings))
    if not isinstance(module, nn.Module):
        raise refusals.not_a_module(
            describe_function(network.source.factory), type(module).__name__
        )
    if any(map(nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        module.eval()(network.as_inputs(_trial_rows(row)))
    return module.to("cpu", torch.get_default_dtype())


def _trial_rows(row: RowForm) -> Array:
    rng, shape = np.random.default_rng(0), (TRIAL_ROWS, row.size)
    if row.tokens is None:
        return rng.normal(size=shape)
    x = rng.integers(row.tokens, size=shape)
    x[0, 0] = row.tokens - 1  # An embedding that is too small shows only at the last token.
    return x


# Small convolutions


def _convolve_by_products(module: nn.Module, needs_contiguous: bool) -> None:
    """Spare small convolutions the calls of oneDNN, which take longer than the work."""
    for part in module.modules():
        is_plain = type(part) in (nn.Conv1d, nn.Conv2d) and not isinstance(part.padding, str)
        if is_plain and part.groups == 1 and part.padding_mode == "zeros":
            part.forward = partial(_convolve, part, needs_contiguous)


def _convolve(layer: Any, needs_contiguous: bool, x: torch.Tensor) -> torch.Tensor:
    """The rows lie innermost, so that gathering the windows copies whole lines of numbers."""
    geometry = layer.kernel_size, layer.dilation, layer.padding, layer.stride
    if x.ndim != layer.weight.ndim or (places := _windows(x.shape[1:], *geometry)) is None:
        return type(layer).forward(layer, x)
    values = nn.functional.pad(x.flatten(1).T, (0, 0, 1, 0))  # Place 0 holds the padding.
    windows, kernels = values.index_select(0, places.view(-1)), layer.weight.flatten(1)
    windows = windows.view(len(places), -1)
    if layer.bias is None:
        sums = kernels @ windows
    else:
        sums = torch.addmm(layer.bias[:, None], kernels, windows)
    result = sums.view(-1, len(x)).T.view(len(x), -1, *places.shape[1:])
    return result.contiguous() if needs_contiguous else result


@lru_cache(maxsize=256)
def _windows(shape: tuple[int, ...], *geometry: tuple[int, ...]) -> torch.Tensor | None:
    """For each weight of a kernel and each output position, the place in a row, counted from 1."""
    kernel, dilation, padding, stride = geometry
    spans = [apart * (size - 1) + 1 for size, apart in zip(kernel, dilation, strict=True)]
    places = np.arange(1, math.prod(shape) + 1).reshape(shape)
    places = np.pad(places, [(0, 0), *((each, each) for each in padding)])
    if any(span > length for span, length in zip(spans, places.shape[1:], strict=True)):
        return None
    axes = tuple(range(1, len(shape)))
    places = np.lib.stride_tricks.sliding_window_view(places, spans, axes)
    places = places[:, *(slice(None, None, step) for step in (*stride, *dilation))]
    if places.size > SMALL_CONVOLUTION:
        return None
    by_weight = np.moveaxis(places, axes, range(-len(axes), 0))
    return torch.tensor(by_weight.reshape(-1, *by_weight.shape[-len(axes) :])).contiguous()


# What trial passes show


class _Facts(NamedTuple):
    layout: Layout
    buffers: Layout
    work_per_row: int
    numbers_per_row: int  # that its layers make
    cost: PassCost
    uses_onednn: bool
    needs_contiguous: bool  # results of its convolutions, as for `x.view(len(x), -1)`
    drops_out: bool
    draws_elsewhere: bool  # random numbers from Python or NumPy
    takes_one_row: bool  # in training; BatchNorm does not


@cache
def _facts(network: TorchNetwork) -> _Facts:
    """Build the module and try it on a few made-up rows. One that fails is refused here."""
    x = None
    try:
        with own_settings(np.dtype("float32")), torch.enable_grad():
            module = _build(network)
            x = network.as_inputs(_trial_rows(network.row))
            return _try_out(network, module, x)
    except PipelineError:
        raise
    except (Exception, SystemExit) as error:
        batch, has_tokens = None if x is None else _described(x), network.row.tokens is not None
        name, cause = network.source.name, describe_error(error)
        raise refusals.module_failed(name, batch, cause, has_tokens) from error


def _described(x: Any) -> str:
    if not isinstance(x, torch.Tensor):
        return f"a {type(x).__name__}"
    return f"{'floats' if x.is_floating_point() else 'integers'} of shape {tuple(x.shape)}"


def _try_out(network: TorchNetwork, module: nn.Module, x: torch.Tensor) -> _Facts:
    trained = {k: v for k, v in module.named_parameters() if v.requires_grad and v.numel()}
    seed_generators(0)
    with torch.no_grad():
        _check_outputs(network, module, x, module.eval()(x.clone()))
    with _UseRecorder(trained) as uses:
        _check_outputs(network, module, x, module.train()(x.clone()))
    _convolve_by_products(module, needs_contiguous=False)
    needs_contiguous = not _works(lambda: [module.train(on)(x.clone()) for on in (False, True)])
    if needs_contiguous:
        _convolve_by_products(module.train(), needs_contiguous=True)
    with _WorkCounter() as counted:
        outputs = module(x.clone())
    if not trained or not outputs.requires_grad:
        raise refusals.nothing_to_train(network.source.name)
    outputs.sum().backward()
    untouched = random.Random(0).random(), np.random.RandomState(0).rand()
    draws_elsewhere = (random.random(), np.random.rand()) != untouched

    kept = {k: v for k, v in module.named_parameters() if k not in trained}
    kept |= {k: v for k, v in module.named_buffers() if (v.double().abs() < HUGE).all()}
    work, numbers = (max(1, each // len(x)) for each in (counted.products, counted.numbers))
    calls_time = FUNCTION_TIME * uses.calls + KERNEL_TIME * counted.calls
    calls_time += ONEDNN_TIME * counted.onednn_calls
    return _Facts(
        Layout(tuple(Tensor(k, tuple(v.shape), uses.role(k)) for k, v in trained.items())),
        Layout(tuple(Tensor(k, tuple(v.shape), "vector") for k, v in kept.items() if v.numel())),
        work,
        numbers,
        PassCost(calls_time, PRODUCT_TIME * work + NUMBER_TIME * numbers),
        counted.onednn_calls > 0,
        needs_contiguous,
        uses.drops_out,
        draws_elsewhere,
        _works(lambda: module(x[:1].clone())),
    )


def _check_outputs(network: TorchNetwork, module: nn.Module, x: torch.Tensor, result: Any) -> None:
    wanted = len(x), network.outputs
    shapes = [wanted, wanted[:1]] if network.outputs == 1 else [wanted]
    if isinstance(result, torch.Tensor) and result.is_floating_point() and result.shape in shapes:
        return
    forward = type(module).forward
    culprit = network.source.factory if forward.__module__.startswith("torch.") else forward
    raise refusals.wrong_outputs(
        describe_function(culprit), _described(x), _described(result), wanted
    )


def _works(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except Exception:
        return False
    return True


class _UseRecorder(TorchFunctionMode):
    """Finds each parameter's role from the functions that take it in a pass."""

    def __init__(self, parameters: dict[str, nn.Parameter]) -> None:
        super().__init__()
        self._names = {id(each): name for name, each in parameters.items() if each.ndim > 1}
        self._tables: set[str] = set()
        self._last: str | None = None
        self.calls, self.drops_out = 0, False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if not isinstance(result, torch.Tensor | tuple) or isinstance(result, torch.Size):
            return result  # It only asked for a shape or the like.
        self.calls += 1
        self.drops_out |= func is nn.functional.dropout and kwargs["p"] > 0
        for given in (*args, *(kwargs or {}).values()):
            for each in given if isinstance(given, list | tuple) else [given]:
                if (name := self._names.get(id(each))) and func.__name__ in LOOKUPS:
                    self._tables.add(name)
                elif name:
                    self._last = name
        return result

    def role(self, name: str) -> Role:
        if name not in self._names.values():
            return "vector"
        return "embedding" if name in self._tables else "output" if name == self._last else "hidden"


def _with_hidden(layout: Layout, patterns: Sequence[str]) -> Layout:
    """The matrices that the patterns name are hidden, and no others."""
    matrices = [tensor.name for tensor in layout.tensors if tensor.role != "vector"]
    hidden = set()
    for pattern in patterns:
        if not (named := {name for name in matrices if fnmatchcase(name, pattern)}):
            raise refusals.no_such_matrix(pattern, matrices)
        hidden |= named

    def role(tensor: Tensor) -> Role:
        if tensor.name in hidden:
            return "hidden"
        return "embedding" if tensor.role == "hidden" else tensor.role

    return Layout(tuple(tensor._replace(role=role(tensor)) for tensor in layout.tensors))


class _WorkCounter(TorchDispatchMode):
    """Counts the calls of PyTorch's kernels, their multiplications and the numbers they make."""

    calls = products = numbers = 0
    # oneDNN speeds up convolutions and LSTMs. For other small layers, its calls only cost time.
    onednn_calls = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise PyTorch would spend a second on importing its compiler.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        made = result[0] if isinstance(result, list | tuple) and result else result
        if func.is_view or not isinstance(made, torch.Tensor):
            return result
        name = func.overloadpacket.__name__
        self.calls += 1
        self.numbers += made.numel()
        self.products += _products(name, args, made)
        self.onednn_calls += name in ("convolution", "mkldnn_rnn_layer")
        return result


def _products(kernel: str, given: Sequence[Any], made: torch.Tensor) -> int:
    """How many multiplications a kernel takes, if they are more than one for each number made."""
    if kernel in ("mm", "bmm", "mv"):
        return made.numel() * given[0].shape[-1]
    if kernel in ("addmm", "baddbmm", "addmv"):
        return made.numel() * given[1].shape[-1]
    if kernel == "convolution":
        is_transposed = given[6]
        return (given[0] if is_transposed else made).numel() * math.prod(given[1].shape[1:])
    if kernel == "mkldnn_rnn_layer":
        return math.prod(given[0].shape[:2]) * (given[1].numel() + given[2].numel())
    if "scaled_dot_product" in kernel:
        queries, keys = given[:2]
        return (queries.numel() + made.numel()) * keys.shape[-2]
    return 0


# Passes


class _Instance:
    """The module in one number type. Its weights are views of one flat array."""

    def __init__(self, network: TorchNetwork, dtype: np.dtype) -> None:
        self.network, self.facts, self._dtype = network, _facts(network), dtype
        with own_settings(dtype):
            self.module = _build(network).train()
        _convolve_by_products(self.module, self.facts.needs_contiguous)
        self._is_training = True
        self._weights = np.zeros(self.facts.layout.size, dtype)
        self.parameters = [self.module.get_parameter(t.name) for t in self.facts.layout.tensors]
        views = self.facts.layout.split(self._weights)
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = torch.from_numpy(view)
        # Where each weight and then each buffer is held. A tied one is held in several places.
        named = dict(self.module.named_parameters()) | dict(self.module.named_buffers())
        tables = [t for part in self.module.modules() for t in (part._parameters, part._buffers)]
        places = grouped(((t, key) for t in tables for key in t), lambda at: id(at[0][at[1]]))
        tensors = *self.facts.layout.tensors, *self.facts.buffers.tensors
        self._places = [places[id(named[tensor.name])] for tensor in tensors]

    @contextmanager
    def in_mode(self, training: bool) -> Iterator[None]:
        with own_settings(self._dtype, self.facts.draws_elsewhere):
            torch.backends.mkldnn.enabled = self.facts.uses_onednn
            if training != self._is_training:
                self.module.train(training)
                self._is_training = training
            yield

    def load(self, weights: Array, buffers: Array | None) -> None:
        self._weights[:] = weights
        if buffers is not None:
            parts = self.as_buffers(torch.tensor(buffers))
            for tensor, values in zip(self.buffers(), parts, strict=True):
                tensor.data = values

    @contextmanager
    def holding(self, tensors: Sequence[torch.Tensor]) -> Iterator[None]:
        """Put others in place of the weights and buffers. It is a quicker `functional_call`."""
        own = self.parameters + self.buffers()
        try:
            self._put(tensors)
            yield
        finally:
            self._put(own)

    def _put(self, tensors: Sequence[torch.Tensor]) -> None:
        for places, tensor in zip(self._places, tensors, strict=True):
            for table, key in places:
                table[key] = tensor

    def buffers(self) -> list[torch.Tensor]:
        """They are looked up each time, as a module may put a new tensor in a buffer's place."""
        return [table[key] for (table, key), *_ in self._places[len(self.parameters) :]]

    def as_buffers(self, flat: torch.Tensor) -> list[torch.Tensor]:
        """In the buffers' own shapes and types. A moving average leaves counts inexact."""
        parts = _split(flat, self.facts.buffers) if self.facts.buffers.size else []
        return [
            part.clone() if like.is_floating_point() else part.round().to(like.dtype)
            for part, like in zip(parts, self.buffers(), strict=True)
        ]

    def outputs(self, x: Array) -> torch.Tensor:
        return self.module(self.network.as_inputs(x)).reshape(len(x), self.network.outputs)

    def predict(self, x: Array) -> torch.Tensor:
        seed_generators(0, self.facts.draws_elsewhere)  # Some draw even in evaluation mode.
        parts = [self.outputs(x[rows]) for rows in self.chunks(len(x), EVALUATED_NUMBERS)]
        return torch.cat(parts) if parts else torch.empty(0, self.network.outputs)

    def chunks(self, rows: int, most_numbers: int) -> list[slice]:
        """Parts of even length. Each has enough rows to be worth reading the weights for."""
        longest = max(32, most_numbers // self.facts.numbers_per_row)
        return _even_slices(rows, longest)

    @cached_property
    def can_stack(self) -> bool:
        """Whether `vmap` takes the module without a warning, and gives what single passes do."""
        network = self.network
        states = np.array([network.draw_start(np.random.RandomState(s)) for s in (0, 1)])
        w, buffers = np.hsplit(states.astype(self._dtype), [network.layout.size])
        x = np.array([_trial_rows(network.row)] * 2)
        loss = ModuleLoss(network, CLASSIFICATION, self._dtype, is_mean=True)
        y = np.ones((*x.shape[:2], network.outputs), self._dtype)
        runs = _EqualBatches(w, buffers, x, y, seeds=[0, 1])
        with self.in_mode(training=True), torch.enable_grad():
            try:
                with warnings.catch_warnings(action="error"):
                    together = loss.in_one_pass(runs, 1.0)
            except Exception:
                return False
            return not self.facts.draws_elsewhere and all(
                np.allclose(ours, theirs, rtol=1e-3, atol=1e-4 * abs(theirs).max(initial=0))
                for ours, theirs in zip(together, loss.one_by_one(runs, 1.0), strict=True)
            )


_instance = lru_cache(maxsize=2)(_Instance)


def _even_slices(length: int, longest: int) -> list[slice]:
    count = math.ceil(length / longest)
    return [slice(length * at // count, length * (at + 1) // count) for at in range(count)]


def _split(flat: torch.Tensor, layout: Layout) -> list[torch.Tensor]:
    parts = flat.split_with_sizes([tensor.size for tensor in layout.tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, layout.tensors, strict=True)]


def _joined(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    """The reverse of `_split`."""
    return torch.cat([each.reshape(-1) for each in tensors])


class _EqualBatches(NamedTuple):
    """Some runs whose batches are equally long. Each field has the runs on its first axis."""

    w: Array
    buffers: Array
    x: Array
    y: Array
    seeds: Sequence[int]  # for this step


class ModuleLoss(StackLoss):
    """Runs without rows, or outside the mask `only`, get NaN at no cost."""

    def __init__(self, network: TorchNetwork, task: Task, dtype: np.dtype, is_mean: bool) -> None:
        self.task, self._network, self._dtype, self._is_mean = task, network, dtype, is_mean
        self._instance = _instance(network, dtype)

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
                    instance.facts.cost.gains_from_stack(*x.shape[:2]) and instance.can_stack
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
            dropout = _DropoutByRun([seed]) if instance.facts.drops_out else nullcontext()
            for rows in instance.chunks(len(x), TRAINED_NUMBERS):
                with dropout:
                    outputs = instance.outputs(x[rows])
                loss = self._summed(outputs, y[rows])
                sums[run] += loss.item()
                if loss.requires_grad:
                    gradients[run] += _gradient(scale * loss, instance.parameters)
            if buffers.size:
                buffers[run] = _joined(instance.buffers()).numpy(force=True)
        return sums, gradients, buffers

    def in_one_pass(self, runs: _EqualBatches, scale: float) -> tuple[Array, Array, Array]:
        """The same, through `vmap`."""
        instance, network, count = self._instance, self._network, len(runs.w)
        dropout = _DropoutByRun(runs.seeds)

        def one_run(w: Any, buffers: Any, x: Any, run: Any) -> tuple[Any, Any]:
            dropout.run = run
            with instance.holding(_split(w, network.layout) + instance.as_buffers(buffers)):
                with dropout if instance.facts.drops_out else nullcontext():
                    outputs = instance.module(x)
                return outputs, _joined(instance.buffers()) if runs.buffers.size else buffers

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
                instance.load(*np.split(states[run], [self._network.layout.size]))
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
                for rows in _even_slices(len(x), math.ceil(CURVATURE_OUTPUTS / outputs)):
                    roots = self._whitened(instance.outputs(x[rows])).flatten()
                    jacobian = _jacobian(roots, instance.parameters)
                    matrices[run] += self._factor(len(x)) * jacobian.T @ jacobian
        return matrices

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


class _DropoutByRun(TorchFunctionMode):
    """Gives a run the same masks under `vmap` as alone.

    A number takes 16 random bits here, which are several times quicker to draw than PyTorch's 64.
    """

    run: torch.Tensor | int = 0  # its place among the seeds

    def __init__(self, seeds: Sequence[int]) -> None:
        super().__init__()
        # Whatever else the module draws follows the seed itself.
        self._generators = [torch.Generator().manual_seed(seed + 1) for seed in seeds]

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.dropout or not kwargs["training"] or not 0 < kwargs["p"] < 1:
            return func(*args, **(kwargs or {}))
        [x], dropped = args, int(kwargs["p"] * 2**16)  # of the values that 16 bits can have
        with torch._C._DisableFuncTorch():  # `vmap` refuses random numbers.
            bits = torch.empty(len(self._generators), math.ceil(x.numel() / 4), dtype=torch.int64)
            for own, generator in zip(bits, self._generators, strict=True):
                own.random_(-(2**63), None, generator=generator)
            is_kept = bits.numpy().view(np.uint16)[:, : x.numel()] >= dropped
            masks = torch.from_numpy(is_kept.astype(np.float32)).to(x.dtype)
        masks *= 2**16 / (2**16 - dropped)
        mask = masks.view(-1, *x.shape)[self.run]
        return x.mul_(mask) if kwargs["inplace"] else x * mask
