"""A rule is a function. This module reads its settings off the signature and binds them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_origin

import numpy as np
from numpy.typing import DTypeLike

from pipeline.arrays import Array
from pipeline.optimizers.step import Knob
from pipeline.ranges import FRACTION, NOT_NEGATIVE, POSITIVE

Function = TypeVar("Function", bound=Callable[..., Any])

LIMITS = ("full_batch", "max_weights", "max_width")
COMMON_RANGES = {
    "lr": POSITIVE,
    "momentum": FRACTION,
    "decay": FRACTION,
    "eps": NOT_NEGATIVE,
    "weight_decay": NOT_NEGATIVE,
}


def requires(
    *, full_batch: bool = False, max_weights: int | None = None, max_width: int | None = None
) -> Callable[[Function], Function]:
    """Mark a rule's limits, so that a sweep beyond them is refused before it starts."""

    def mark(function: Function) -> Function:
        for name, value in zip(LIMITS, (full_batch, max_weights, max_width), strict=True):
            setattr(function, name, value)
        return function

    return mark


@dataclass(frozen=True)
class Rule:
    """An update function. `digest` stands for a plug-in's code, and is empty for our own."""

    name: str
    function: Callable[..., Array] = field(compare=False)
    digest: str = ""
    advice: ClassVar[str] = ""  # If it fails a check, in place of that for a NumPy function.

    @property
    def keeps_runs_apart(self) -> bool:
        """Whether it is our own code that handles the stack, and so can be relied on."""
        return not self.digest

    @property
    def versions(self) -> dict[str, str]:
        """Those of the libraries that an adapter runs."""
        return getattr(self.function, "versions", {})

    @cached_property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The function's settings: all that follow `w` and `step`."""
        try:
            signature = inspect.signature(self.function, eval_str=True)
        except Exception:  # An annotation may name what only type checkers import.
            signature = inspect.signature(self.function)
        return dict(list(signature.parameters.items())[2:])

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Every setting. A rule without a `weight_decay` of its own gets an L2 penalty."""
        defaults = {name: parameter.default for name, parameter in self.parameters.items()}
        defaults.setdefault("weight_decay", 0.0)
        return {
            name: float(value) if self._is_knob(name, value) else value
            for name, value in defaults.items()
        }

    def setting_type(self, name: str) -> Any:
        """The type that a value is coerced to, annotated with its range where it has one."""
        hint = self.parameters[name].annotation if name in self.parameters else float
        plain = type(self.defaults[name])
        if get_origin(hint) is Annotated:
            return Annotated[plain, get_args(hint)[1]]
        if plain is float:
            return Annotated[float, COMMON_RANGES[name]] if name in COMMON_RANGES else float
        return hint if plain is str and get_args(hint) else plain

    def limit(self, name: str) -> Any:
        """A limit given to `requires`, or None."""
        return getattr(self.function, name, None)

    def bind(self, settings: Sequence[Mapping[str, Any]], dtype: DTypeLike) -> dict[str, Any]:
        """The keyword arguments for a stack, from each run's settings. Floats become columns."""
        arguments = {}
        for name in self.parameters:
            values = [run.get(name, self.defaults[name]) for run in settings]
            arguments[name] = (
                np.array(values, dtype)[:, None] if self.is_column(name) else values[0]
            )
        return arguments

    def is_column(self, name: str) -> bool:
        """Whether a setting may differ between the runs of a stack."""
        return isinstance(self.defaults[name], float)

    def _is_knob(self, name: str, default: Any) -> bool:
        # `weight_decay=0` means a float that happens to be written as a whole number.
        if type(default) is not int:
            return isinstance(default, float)
        hint = self.parameters[name].annotation
        hint = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        return name in COMMON_RANGES or hint in (float, Knob, "float", "Knob")
