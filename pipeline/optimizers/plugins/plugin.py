"""Turns the user's function into a rule that workers can run without the user's files."""

import functools
import hashlib
import inspect
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cloudpickle

from pipeline.errors import PipelineError
from pipeline.optimizers.plugins.behaviour import behaviour_digest
from pipeline.optimizers.plugins.blame import describe_function
from pipeline.optimizers.plugins.fingerprint import Fingerprint
from pipeline.optimizers.rule import Rule

# Keys of an optimizer's config that are not settings.
RESERVED = ("name", "search", "function")
EXAMPLE = "def my_rule(w, step, *, lr=0.01)"


@dataclass(frozen=True)
class Plugin(Rule):
    """`pickled` holds the function and its parameters by value, as they were when loaded."""

    pickled: bytes = field(default=b"", compare=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (type(self), self.name, self.digest, self.pickled)


def from_function(
    function: Callable[..., Any], name: str = "", files: Sequence[Path] = (), folder: str = ""
) -> Rule:
    """A rule whose digest covers its code, the content of `files`, and what it computes."""
    name = name or function_name(function)
    if fault := _signature_fault(function):
        raise PipelineError(f"{name} ({describe_function(function)}) {fault}")
    rule = sealed(Plugin, name, function, function, files, folder)
    return replace(rule, digest=_digest(rule.digest, behaviour_digest(rule, {})))


def function_name(function: Callable[..., Any]) -> str:
    named = function.func if isinstance(function, functools.partial) else function
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def sealed(
    kind: type[Plugin],
    name: str,
    function: Callable[..., Any],
    source: Callable[..., Any],
    files: Sequence[Path],
    folder: str,
    facts: object = None,
) -> Plugin:
    """A rule that can travel. Its digest covers the user's `source`, the files and any `facts`."""
    fingerprint = Fingerprint(source, folder)
    contents = sorted(file.read_bytes().splitlines() for file in files)
    try:
        pickled = _by_value((function, Rule(name, function).parameters), fingerprint.modules)
    except Exception as error:
        raise PipelineError(
            f"{name} ({describe_function(source)}) cannot be sent to workers: {error}. Let it "
            "use only functions, modules and plain data from outside its own body."
        ) from error
    return kind(name, function, _digest(fingerprint.text, contents, facts), pickled)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _signature_fault(function: Callable[..., Any]) -> str | None:
    if inspect.isclass(function) or inspect.isbuiltin(function):
        return f"is neither a function such as `{EXAMPLE}` nor a torch.optim.Optimizer."
    parameters = list(inspect.signature(function).parameters.values())
    if sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in parameters[:2]) < 2:
        return f"must take the weights and the step first, as in `{EXAMPLE}`."
    for each in parameters[2:]:
        if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            return f"cannot be given {each} by name. List each setting, as in `{EXAMPLE}`."
        if each.name in RESERVED:
            return f"has a setting called {each.name}, which its config needs. Rename it."
        if each.default is each.empty:
            return f"has no default for {each.name}. Give it one, as in `{EXAMPLE}`."
        if not isinstance(each.default, float | int | str):
            return (
                f"has {each.name}={each.default!r}. A default must be one float, int, bool or "
                "str, so give each number a setting of its own."
            )
    return None


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A helper under functools.cache would otherwise be pickled as its name alone.
        if hasattr(type(value), "cache_info"):
            return functools.cache, (value.__wrapped__,)
        # cloudpickle drops the name of the file, which an error on a worker has to point to.
        if inspect.iscode(value):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _by_value(value: object, module_names: Iterable[str]) -> bytes:
    names = (set(module_names) & set(sys.modules)) - cloudpickle.list_registry_pickle_by_value()
    buffer = io.BytesIO()
    try:
        for name in names:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        _Pickler(buffer).dump(value)
    finally:
        for name in names:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])
    return buffer.getvalue()


def _revive(kind: type[Plugin], name: str, digest: str, pickled: bytes) -> Plugin:
    function, parameters = pickle.loads(pickled)
    rule = kind(name, function, digest, pickled)
    # Annotations written as strings can be read only among the names of the user's file.
    vars(rule)["parameters"] = parameters
    return rule
