"""Describes a function by its code, and by the helpers and constants that it reaches.

A function from a notebook has no file to hash, and a constant may matter only late in training.
"""

import ast
import functools
import inspect
import os
import textwrap
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pipeline.errors import PipelineError
from pipeline.optimizers.plugins.origin import is_users


class Fingerprint:
    """`text` is the same in every process and folder. `modules` are the user's that it met."""

    def __init__(self, function: object, folder: str = "") -> None:
        self.modules: set[str] = set()
        self._folder = folder
        # Holding each value keeps its id from being used again.
        self._seen: dict[int, tuple[int, object]] = {}
        self.text = repr(self._describe(function))

    def _describe(self, value: Any) -> object:
        if isinstance(value, str | os.PathLike):
            return str(value).replace(self._folder, "")
        if value is None or value is ... or isinstance(value, int | float | complex | bytes):
            return value
        if isinstance(value, set | frozenset):
            return sorted(repr(self._describe(item)) for item in value)
        if type(value) is tuple:
            return [self._describe(item) for item in value]
        if id(value) not in self._seen:
            self._seen[id(value)] = len(self._seen), value
            return self._describe(self._parts(value))
        return f"#{self._seen[id(value)][0]}"

    def _parts(self, value: Any) -> object:
        if type(value) in (list, dict):
            return tuple(value.items() if isinstance(value, dict) else value)
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            return value.co_code, value.co_exceptiontable, value.co_consts, names
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, ModuleType):
            public = tuple(item for item in vars(value).items() if not item[0].startswith("__"))
            return public if self._enters(value.__name__) else value.__name__
        if isinstance(value, type):
            members = tuple(item for item in vars(value).items() if item[0] != "__firstlineno__")
            return (value.__bases__, members) if self._enters(value.__module__) else repr(value)
        if isinstance(value, property | functools.cached_property):
            return value.fget if isinstance(value, property) else value.func
        if hasattr(type(value), "cache_info") or isinstance(value, classmethod | staticmethod):
            return value.__wrapped__
        try:
            parts = value.__reduce_ex__(4)
        except Exception:  # Such a value holds no numbers, or fails when the rule is pickled.
            return type(value)
        if isinstance(parts, str):
            return parts
        return tuple(tuple(part) if isinstance(part, Iterator) else part for part in parts)

    def _function_parts(self, function: FunctionType) -> object:
        # A library's function too may wrap the user's, as a decorator does.
        held = tuple(cell.cell_contents for cell in function.__closure__ or ())
        shared = held, function.__defaults__, function.__kwdefaults__
        if not self._enters(function.__globals__.get("__name__", "__main__")):
            # Not its other attributes: importing PyTorch adds some to Python's own functions.
            wrapped = vars(function).get("__wrapped__")
            return function.__module__, function.__qualname__, shared, wrapped
        nodes = _syntax_nodes(function.__code__)
        _refuse_late_imports(function.__code__, nodes)
        # `step.t` does not read a notebook's variable `t`.
        attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        attributes -= {node.id for node in nodes if isinstance(node, ast.Name)}
        names, scope = sorted(_names_used(function.__code__) - attributes), function.__globals__
        used = tuple(scope[name] for name in names if name in scope)
        return function.__code__, used, shared, vars(function)

    def _enters(self, module_name: str) -> bool:
        if is_users(module_name):
            self.modules.add(module_name)
        return module_name in self.modules


def _names_used(code: CodeType) -> set[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_names_used, inner))


def _syntax_nodes(code: CodeType) -> list[ast.AST]:
    try:
        lines, first_line = inspect.getsourcelines(code)
        tree = ast.parse(textwrap.dedent("".join(lines)))
    except (OSError, SyntaxError):  # It has no source, or is a lambda within a longer statement.
        return []
    return list(ast.walk(ast.increment_lineno(tree, first_line - 1)))


def _refuse_late_imports(code: CodeType, nodes: list[ast.AST]) -> None:
    """A helper file imported at call time would be neither in the digest nor on the worker."""
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for alias in node.names:
            name = (getattr(node, "module", None) or alias.name).partition(".")[0]
            sibling = PathFinder.find_spec(name, [str(Path(code.co_filename).parent)])
            if sibling and sibling.origin and is_users(name):
                raise PipelineError(
                    f"{code.co_filename}, line {node.lineno}: {name} is imported "
                    "inside a function, so it cannot travel with the rule. Move the import to the "
                    "top of the file."
                )
