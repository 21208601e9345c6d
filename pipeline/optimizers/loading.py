"""Finds an optimizer that is not built in: in a file, in a module, or as an object."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from pipeline.errors import PipelineError
from pipeline.optimizers.adapters.adapter import adapt, library_of, refuse_built_optimizer
from pipeline.optimizers.plugins.blame import describe_error
from pipeline.optimizers.plugins.origin import MODULE_NAME, is_users
from pipeline.optimizers.plugins.plugin import from_function
from pipeline.optimizers.rule import Rule
from pipeline.text import did_you_mean, listing

# The extra of this project that installs each library.
EXTRAS = {"torch": "torch", "pytorch_optimizer": "torch", "optax": "optax", "jax": "optax"}


def from_object(value: Any, name: str = "", files: Sequence[Path] = (), folder: str = "") -> Rule:
    """A NumPy function, or what builds a PyTorch or an Optax optimizer."""
    if not callable(value):
        refuse_built_optimizer(value)
        raise PipelineError(f"An optimizer must be a name, a function or a class, not {value!r}.")
    return (adapt if library_of(value) else from_function)(value, name, files, folder)


def from_file(file: str, name: str, folders: Sequence[PathLike[str]]) -> Rule:
    """The optimizer `name` of a file, or its only one. The file leaves no trace in this process."""
    path = _find(Path(file).expanduser(), [Path(folder) for folder in folders])
    with _own_modules(path.parent) as imported:
        module = _execute(path)
        name = name or _only_rule(module, path)
        files = [Path(each.__file__) for each in imported().values() if each.__file__]
        return from_object(_named(module, name, str(path)), name, files, str(path.parent))


def from_module(module_name: str, name: str) -> Rule:
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise _cannot_load(module_name, error) from error
    if module_name == "optax" and not hasattr(module, name) and hasattr(module.contrib, name):
        module = module.contrib
    return from_object(_named(module, name, module_name), f"{module_name}:{name}")


def _find(file: Path, folders: Sequence[Path]) -> Path:
    tried = dict.fromkeys((folder / file).resolve() for folder in (Path(), *folders))
    for path in tried:
        if path.is_file():
            return path
    raise PipelineError(
        f"Cannot find the optimizer's file {file}. Looked for {' and '.join(map(str, tried))}."
    )


@contextmanager
def _own_modules(folder: Path) -> Iterator[Callable[[], dict[str, ModuleType]]]:
    """Import `folder`'s modules afresh, and forget them after: two plug-ins may each have a
    `helpers.py`, and either may be edited. Yields a function that lists those imported."""
    importlib.invalidate_caches()
    siblings = [
        name
        for name in list(sys.modules)
        if name != "__main__"
        and is_users(name)
        and PathFinder.find_spec(name.partition(".")[0], [str(folder)])
    ]
    hidden = {name: sys.modules.pop(name) for name in siblings}
    known, path, no_bytecode = set(sys.modules), list(sys.path), sys.dont_write_bytecode

    def imported() -> dict[str, ModuleType]:
        return {name: sys.modules[name] for name in set(sys.modules) - known if is_users(name)}

    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    try:
        yield imported
    finally:
        for name in imported():
            del sys.modules[name]
        sys.modules.update(hidden)
        sys.path[:], sys.dont_write_bytecode = path, no_bytecode


def _execute(path: Path) -> ModuleType:
    module = sys.modules[MODULE_NAME] = ModuleType(MODULE_NAME)
    module.__file__ = str(path)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise _cannot_load(path.name, error) from error
    return module


def _cannot_load(source: str, error: BaseException) -> PipelineError:
    remedy = ""
    if isinstance(error, ModuleNotFoundError):
        extra = EXTRAS.get(str(error.name).partition(".")[0])
        remedy = " Check its name, or install it."
        if extra:
            remedy = f' Install it, in this project\'s folder, with: pip install -e ".[{extra}]"'
    return PipelineError(f"Cannot load {source}: {describe_error(error)}{remedy}")


def _rule_names(module: ModuleType) -> list[str]:
    """The NumPy rules that a file defines or, if there are none, its other optimizers."""
    own = {
        name: value
        for name, value in vars(module).items()
        if (inspect.isfunction(value) or inspect.isclass(value))
        and value.__module__ == MODULE_NAME
        and not name.startswith("_")
    }
    rules = [
        name
        for name, value in own.items()
        if inspect.isfunction(value) and list(inspect.signature(value).parameters)[1:2] == ["step"]
    ]
    return rules or [name for name, value in own.items() if library_of(value)]


def _only_rule(module: ModuleType, path: Path) -> str:
    names = _rule_names(module)
    if len(names) != 1:
        found = "no function of (w, step), and no optimizer of PyTorch or Optax"
        if names:
            found = f"several rules ({', '.join(names)})"
        example = names[0] if names else "FUNCTION"
        raise PipelineError(f"{path} holds {found}. Name one, as in {path.name}:{example}.")
    return names[0]


def _named(module: ModuleType, name: str, source: str) -> Any:
    value = getattr(module, name, None)
    if not callable(value):
        refuse_built_optimizer(value)
        names = _rule_names(module) or [n for n, each in vars(module).items() if library_of(each)]
        hint = did_you_mean(name, names) or f" Its rules: {listing(names, 20) or 'none'}."
        raise PipelineError(f"{source} has no function {name}.{hint}")
    return value
