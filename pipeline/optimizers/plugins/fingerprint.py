"""Describes a function by what it computes: its code, and the helpers and constants it reaches."""

import dis
import functools
import os
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import pipeline
from pipeline.errors import PipelineError

# What a plug-in's file is called while it is loaded.
MODULE_NAME = "_pipeline_plugin"
_LIBRARIES = tuple(
    os.path.normcase(folder) + os.sep
    for folder in (str(Path(os.__file__).parent), *pipeline.__path__)
)
_INSTALLED = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


def is_users(module_name: str) -> bool:
    """Whether a module is the user's own, which a worker cannot be expected to have."""
    if module_name in ("__main__", MODULE_NAME) or module_name not in sys.modules:
        return True
    found = getattr(sys.modules[module_name], "__dict__", {})
    file = found.get("__file__")
    folders = getattr(found.get("__spec__"), "submodule_search_locations", None) or [""]
    place = os.path.normcase(file or next(iter(folders)))
    in_library = place.startswith(_LIBRARIES) or any(part in place for part in _INSTALLED)
    return bool(place) and not in_library and (not file or file.endswith(".py"))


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
        shared = held, function.__defaults__, function.__kwdefaults__, vars(function)
        if not self._enters(function.__globals__.get("__name__", "__main__")):
            return function.__module__, function.__qualname__, shared
        names, scope = sorted(set(_globals_read(function.__code__))), function.__globals__
        return function.__code__, tuple(scope[name] for name in names if name in scope), shared

    def _enters(self, module_name: str) -> bool:
        if is_users(module_name):
            self.modules.add(module_name)
        return module_name in self.modules


def _globals_read(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _globals_read(instruction.argval)
        elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
        elif instruction.opname == "IMPORT_NAME":
            _refuse_late_sibling(code, instruction)


def _refuse_late_sibling(code: CodeType, instruction: dis.Instruction) -> None:
    """A module imported at call time would be neither in the digest nor on the worker."""
    name, file = instruction.argval.partition(".")[0], Path(code.co_filename)
    sibling = PathFinder.find_spec(name, [str(file.parent)])
    if sibling and sibling.origin and is_users(name):
        line = instruction.positions and instruction.positions.lineno
        raise PipelineError(
            f"{file}, line {line}: {name} is imported inside a function, so it cannot travel "
            "with the rule. Move the import to the top of the file."
        )
