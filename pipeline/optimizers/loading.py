"""Reads a rule from a Python file, and leaves no trace of it in the importing process."""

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
from pipeline.optimizers.plugins.blame import describe_error
from pipeline.optimizers.plugins.origin import MODULE_NAME, is_users
from pipeline.optimizers.plugins.plugin import from_function
from pipeline.optimizers.rule import Rule
from pipeline.text import did_you_mean


def from_file(file: str, name: str, folders: Sequence[PathLike[str]]) -> Rule:
    """The function `name` of a file or, without a name, its only rule."""
    path = _find(Path(file).expanduser(), [Path(folder) for folder in folders])
    with _own_modules(path.parent) as imported:
        module = _execute(path)
        name = name or _only_rule(module, path)
        files = [Path(each.__file__) for each in imported().values() if each.__file__]
        return from_function(_function(module, name, path), name, files, str(path.parent))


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
        raise PipelineError(f"Cannot load {path.name}: {describe_error(error)}") from error
    return module


def _rule_names(module: ModuleType) -> list[str]:
    return [
        name
        for name, value in vars(module).items()
        if inspect.isfunction(value)
        and value.__module__ == MODULE_NAME
        and not name.startswith("_")
        and list(inspect.signature(value).parameters)[1:2] == ["step"]
    ]


def _only_rule(module: ModuleType, path: Path) -> str:
    names = _rule_names(module)
    if len(names) != 1:
        found = f"several rules ({', '.join(names)})" if names else "no function of (w, step)"
        example = names[0] if names else "FUNCTION"
        raise PipelineError(f"{path} holds {found}. Name one, as in {path.name}:{example}.")
    return names[0]


def _function(module: ModuleType, name: str, path: Path) -> Callable[..., Any]:
    function = vars(module).get(name)
    if not callable(function):
        names = _rule_names(module)
        hint = did_you_mean(name, names) or f" Its rules: {', '.join(names) or 'none'}."
        raise PipelineError(f"{path} has no function {name}.{hint}")
    return function
