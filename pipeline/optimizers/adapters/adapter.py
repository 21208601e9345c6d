"""Recognises an optimizer of PyTorch or Optax, and makes a rule of it."""

import functools
import inspect
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pipeline.errors import PipelineError
from pipeline.optimizers.adapters.arguments import RATE_NAMES, Arguments
from pipeline.optimizers.plugins.behaviour import behaviour_digest
from pipeline.optimizers.plugins.origin import is_users
from pipeline.optimizers.plugins.plugin import Plugin, function_name, sealed
from pipeline.optimizers.rule import LIMITS, Rule

TORCH, OPTAX = "torch", "optax"
# An optimizer that is passed as an object is named after the first of these that holds it.
COLLECTIONS = ("torch.optim", "optax", "optax.contrib", "pytorch_optimizer")


@dataclass(frozen=True)
class Adapter(Plugin):
    advice: ClassVar[str] = (
        "An optimizer gets the weights, their gradient and the loss, but no model and no graph to "
        "differentiate. If it needs other objects, write a function that builds it, as in "
        "docs/adapters.md. If it needs float32, add train.dtype=float32."
    )

    @property
    def keeps_runs_apart(self) -> bool:
        return True


class AdaptedFunction:
    """The function of an adapter. Copies of it are equal, also on a worker."""

    libraries: ClassVar[tuple[str, ...]]  # whose versions have a say in its numbers

    def __init__(self, factory: Callable[..., Any], takes_weights: bool) -> None:
        self.factory, self.arguments = factory, Arguments(factory, takes_weights)
        self.__signature__ = self.arguments.signature
        self.versions = {name: str(sys.modules[name].__version__) for name in self.libraries}
        self._token = uuid.uuid4()
        vars(self).update({limit: getattr(factory, limit, None) for limit in LIMITS})

    def __hash__(self) -> int:
        return hash(self._token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AdaptedFunction) and self._token == other._token


def settings_of_run(settings: Mapping[str, Any], row: int) -> dict[str, Any]:
    """A column holds a value for each run, or one for all."""
    return {
        name: value[row % len(value), 0].item() if isinstance(value, np.ndarray) else value
        for name, value in settings.items()
    }


def library_of(factory: Any) -> str | None:
    """TORCH or OPTAX, or None for anything else. One that was never imported cannot be meant."""
    inner = factory.func if isinstance(factory, functools.partial) else factory
    if inspect.isclass(inner):
        is_optimizer = TORCH in sys.modules and issubclass(
            inner, sys.modules[TORCH].optim.Optimizer
        )
        return TORCH if is_optimizer else None
    if not inspect.isfunction(inner):
        return None
    parameters = inspect.signature(factory).parameters
    names = list(parameters)
    if names[1:2] == ["step"]:
        return None
    if TORCH in sys.modules and names[:1] == ["params"]:
        return TORCH
    needs_nothing = all(each.default is not each.empty for each in parameters.values())
    has_rate_first = not set(names[:1]).isdisjoint(RATE_NAMES)
    is_factory = needs_nothing or has_rate_first or inner.__module__.startswith("optax.")
    return OPTAX if OPTAX in sys.modules and is_factory else None


def refuse_built_optimizer(value: object) -> None:
    """A built optimizer has fixed its settings, and in PyTorch also its weights."""
    if hasattr(value, "param_groups") or (hasattr(value, "init") and hasattr(value, "update")):
        raise PipelineError(
            "An optimizer that is already built cannot be swept or tuned. Pass its class or its "
            "function, as in torch.optim.Adam or optax.adam, without calling it."
        )


def adapt(
    factory: Callable[..., Any], name: str = "", files: Sequence[Path] = (), folder: str = ""
) -> Rule:
    """The arguments are those of `from_function`."""
    name, function = name or _name(factory), _function(factory)
    # PyTorch changes a class when it first builds one, so that comes before the fingerprint.
    behaviour = behaviour_digest(Rule(name, function), {})
    files, facts = [*files, *_installed_source(factory)], (behaviour, function.versions)
    return sealed(Adapter, name, function, factory, files, folder, facts)


def _function(factory: Callable[..., Any]) -> Any:
    if library_of(factory) == TORCH:
        from pipeline.optimizers.adapters.for_torch import TorchFunction

        return TorchFunction(factory)
    from pipeline.optimizers.adapters.for_optax import OptaxFunction

    return OptaxFunction(factory)


def _name(factory: Callable[..., Any]) -> str:
    for collection in filter(sys.modules.__contains__, COLLECTIONS):
        for name, value in vars(sys.modules[collection]).items():
            if value is factory:
                return f"{collection}:{name}"
    return function_name(factory)


def _installed_source(factory: Callable[..., Any]) -> Iterator[Path]:
    """A fingerprint does not look into installed packages, so their file stands in for it."""
    module = getattr(factory, "func", factory).__module__
    if not is_users(module) and (file := getattr(sys.modules[module], "__file__", None)):
        yield Path(file)
