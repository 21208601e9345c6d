"""Checks a config's values against the annotations of the dataclass that they fill."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import MISSING, fields
from difflib import get_close_matches
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pipeline.config.tree import as_list
from pipeline.errors import PipelineError
from pipeline.grouping import grouped

WANTED = {float: "a number", int: "a whole number", bool: "true or false", str: "text"}


def fill(kind: Any, section: str, values: dict[str, Any]) -> Any:
    hints = field_types(kind)
    for field in fields(kind):
        if field.name not in values and field.default is MISSING:
            raise PipelineError(f"{section}.{field.name} is not set. Give it a value.")
    return kind(**{k: coerce(f"{section}.{k}", hints[k], value) for k, value in values.items()})


@cache
def field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in fields(kind)}


def coerce(key: str, hint: Any, value: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return None if value is None else coerce(key, arguments[0], value)
    if origin is tuple:
        return tuple(coerce(key, arguments[0], item) for item in as_list(value))
    if origin is Literal:
        if value not in arguments:
            choices = [str(choice) for choice in arguments]
            raise PipelineError(f"{key} must be one of {', '.join(choices)}, not {_shown(value)}.")
        return value
    if origin is Annotated:
        if (number := coerce(key, arguments[0], value)) not in arguments[1]:
            raise PipelineError(f"{key} must be {arguments[1]}, not {value}.")
        return number
    if hint not in WANTED:  # A plug-in's setting of some other type.
        return tuple(value) if isinstance(value, list) else value
    return _scalar(key, hint, value)


def unknown_key(key: str, known: Iterable[str]) -> PipelineError:
    """Suggests keys of the same name in any group, or else the nearest name."""
    group, _, name = key.rpartition(".")
    by_name = grouped(sorted(known), lambda other: other.rpartition(".")[2])
    siblings = [each for each, keys in by_name.items() if f"{group}.{each}" in keys]
    nearest = [name] if name in by_name else get_close_matches(name, siblings or by_name, n=1)
    hint = f" Did you mean {' or '.join(by_name[nearest[0]])}?" if nearest else ""
    return PipelineError(f"There is no setting {key}.{hint} `--cfg job` lists the settings.")


def _scalar(key: str, kind: type, value: Any) -> Any:
    if isinstance(value, bool):
        if kind is bool:
            return value
        if kind is str:
            raise PipelineError(
                f"{key} must be text, but YAML reads yes, no, on, off, true and false as truth "
                "values. Put the word in quotes."
            )
    elif kind is str and isinstance(value, str | int | float):
        return str(value)
    elif kind in (int, float) and isinstance(value, str | int | float):
        with suppress(ValueError, OverflowError):
            number = float(value)
            if math.isfinite(number) and (kind is float or number.is_integer()):
                return value if type(value) is kind else kind(number)
    raise PipelineError(f"{key} must be {WANTED[kind]}, not {_shown(value)}.")


def _shown(value: Any) -> str:
    return "null" if value is None else repr(value)
