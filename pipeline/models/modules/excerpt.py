"""Writes a file of code for a class or function that was passed as an object.

Its notebook or script cannot be saved whole, since running that again would train again. So the
file holds only its definition, and the definitions, imports and constants that this names.
"""

import ast
import dataclasses
import functools
import inspect
import linecache
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from types import FunctionType
from typing import Any

import numpy as np

from pipeline.user_code import is_users, name_of

ENTRY = "build_network"  # What the file calls the class or function.
# With this, names that only annotations use need no definition.
LAZY_ANNOTATIONS = "from __future__ import annotations"


class NoSourceError(Exception):
    """Says which part cannot be written as code."""


def excerpt(value: Any) -> str:
    """A file of code in which `ENTRY` stands for the value."""
    writer = _Writer()
    writer.define(ENTRY, value)
    code = "\n\n".join([LAZY_ANNOTATIONS, *writer.statements]) + "\n"
    try:
        exec(code, {"__name__": "__main__"})  # A fault should show now, and not in a saved model.
    except Exception as error:
        raise NoSourceError(f"it does not run apart from its surroundings ({error})") from error
    return code


class _Writer:
    """Each statement follows those that it needs."""

    def __init__(self) -> None:
        self.statements: dict[str, None] = {}
        self._values: dict[str, Any] = {}

    def define(self, name: str, value: Any) -> None:
        if not self._is_new(name, value):
            return
        if inspect.ismodule(value) and not is_users(value.__name__):
            self.statements[f"import {value.__name__} as {name}"] = None
        elif (code := self._expression(value)) != name:
            self.statements[f"{name} = {code}"] = None

    def _is_new(self, name: str, value: Any) -> bool:
        if name in self._values and self._values[name] is not value:
            raise NoSourceError(f"it uses two different things called {name}")
        is_new = name not in self._values
        self._values[name] = value
        return is_new

    def _expression(self, value: Any) -> str:
        """Code that gives the value."""
        code = self._expression
        if value is None or type(value) in (bool, int, str, bytes, range):
            return repr(value)
        if type(value) is float:
            return repr(value) if np.isfinite(value) else f"float('{value}')"
        if type(value) in (list, tuple, set):
            return f"{type(value).__name__}([{', '.join(map(code, value))}])"
        if type(value) is dict:
            return "{" + ", ".join(f"{code(k)}: {code(v)}" for k, v in value.items()) + "}"
        if inspect.isclass(value) or inspect.isroutine(value):
            return self._definition(value)
        if isinstance(value, functools.partial):
            return self._call(functools.partial, value.func, *value.args, **value.keywords)
        if dataclasses.is_dataclass(value):
            fields = [each.name for each in dataclasses.fields(value) if each.init]
            return self._call(type(value), **{name: getattr(value, name) for name in fields})
        if isinstance(value, PurePath):
            return self._call(type(value), str(value))
        if isinstance(value, np.ndarray | np.generic):
            return self._call(np.array, value.tolist(), value.dtype.str) + "[()]"
        if type(value).__module__ == "torch":
            return self._of_torch(value)
        raise NoSourceError(f"it uses a {type(value).__name__} from outside its own body")

    def _of_torch(self, value: Any) -> str:
        """A tensor, a number type or a device."""
        self.statements["import torch"] = None
        if hasattr(value, "numpy"):
            return f"torch.tensor({self._expression(value.numpy(force=True))}, dtype={value.dtype})"
        return "torch." + repr(value).removeprefix("torch.")

    def _call(self, function: Any, /, *arguments: Any, **keywords: Any) -> str:
        parts = [*map(self._expression, arguments)]
        parts += [f"{name}={self._expression(value)}" for name, value in keywords.items()]
        return f"{self._expression(function)}({', '.join(parts)})"

    def _definition(self, value: Any) -> str:
        """Write a class or function, or import it from its library. Returns its name."""
        name, home = value.__name__, value.__module__ or "__main__"
        if not is_users(home):
            if getattr(sys.modules[home], name, None) is not value:
                raise NoSourceError(f"{name} cannot be imported from {home}")
            self.statements[f"import {home}"] = None
            return f"{home}.{name}"
        node = _class_node(value) if inspect.isclass(value) else _function_node(value)
        if not isinstance(node, ast.Lambda):
            self._is_new(name, value)  # From here on, it may name itself.
        for used, meaning in _outside_names(value, node):
            self.define(used, meaning)
        if isinstance(node, ast.Lambda):
            return f"({ast.unparse(node)})"
        self.statements[ast.unparse(node)] = None
        return name


def _functions_of(value: Any) -> list[FunctionType]:
    """A function itself, or the methods that were written in a class's body."""
    members = vars(value).values() if inspect.isclass(value) else [value]
    functions = (inspect.unwrap(getattr(each, "fget", each)) for each in members)
    return [
        each
        for each in functions
        if inspect.isfunction(each) and each.__module__ == value.__module__
    ]


def _nodes(file: str) -> Iterator[Any]:
    """All the parts of a file or a notebook cell."""
    with suppress(SyntaxError):
        yield from ast.walk(ast.parse("".join(linecache.getlines(file))))


def _function_node(value: Any) -> ast.AST:
    for code in (function.__code__ for function in _functions_of(value)):
        nodes = [
            node
            for node in _nodes(code.co_filename)
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and getattr(node, "name", "<lambda>") == code.co_name
            and _first_line(node) == code.co_firstlineno
        ]
        if len(nodes) == 1:
            return nodes[0]
    raise NoSourceError(f"Python has not kept the text of {name_of(value)}")


def _first_line(node: ast.FunctionDef | ast.Lambda) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _class_node(value: type) -> ast.AST:
    """A class does not know where it stands, but its methods do."""

    def definitions(file: str) -> list[Any]:
        return [n for n in _nodes(file) if isinstance(n, ast.ClassDef) and n.name == value.__name__]

    for code in (method.__code__ for method in _functions_of(value)):
        for node in definitions(code.co_filename):
            if node.lineno <= code.co_firstlineno <= node.end_lineno:
                return node
    # One without methods is in its module's file, or in the latest notebook cell that has its name.
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    cells = [name for name, entry in linecache.cache.items() if entry[1:2] == (None,)]
    for place in [file] if file else reversed(cells):
        if len(found := definitions(place)) == 1:
            return found[0]
    raise NoSourceError(f"Python has not kept the text of {value.__name__}")


def _outside_names(value: Any, node: ast.AST) -> Iterator[tuple[str, Any]]:
    """The names that a definition takes from around it, with their values."""
    around = dict(getattr(sys.modules.get(value.__module__), "__dict__", {}))
    for function in _functions_of(value):
        around |= function.__globals__
    for function in _functions_of(value):
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        around |= {name: cell.cell_contents for name, cell in cells}
    # The compiler knows which names are local, such as an argument called `x`.
    tables = [symtable.symtable(f"{LAZY_ANNOTATIONS}\n{ast.unparse(node)}", "excerpt", "exec")]
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if symbol.is_global() and symbol.is_referenced() and symbol.get_name() in around:
                yield symbol.get_name(), around[symbol.get_name()]
