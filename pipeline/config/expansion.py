"""Turns overrides into one config a job, in the order of Hydra's own sweeper.

Paths and column names are quoted for Hydra's grammar on the way, so that they work as typed.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from os.path import exists, expanduser
from typing import Any, NamedTuple

from hydra.core.override_parser.types import (
    IntervalSweep,
    Override,
    Quote,
    QuotedString,
    RangeSweep,
)

from pipeline.config.composer import SEARCH_PATH, Composer, plugin_option
from pipeline.config.tree import Tree, flattened, merged, nested, without
from pipeline.config.values import field_types
from pipeline.errors import PipelineError
from pipeline.sweep import MAX_RUNS
from pipeline.tables import DataSpec

# What Hydra's settings may hold without our having to hand the sweep over to Hydra.
UNDERSTOOD = ("hydra.mode", "hydra.sweeper.params", SEARCH_PATH)
# Only a sweeper that optimizes has one of these settings: they are Optuna's, Nevergrad's and Ax's.
OPTIMIZING_KEYS = {"direction", "optim", "ax_config"}

_DATA_TYPES = {f"data.{name}": hint for name, hint in field_types(DataSpec).items()}
LISTS = {key for key, hint in _DATA_TYPES.items() if hint == tuple[str, ...]}
LISTS |= {"model.hidden_matrices", "compare.names"}
PATHS = {"data.train", "data.test"}
NEVER_SWEPT = {"tracking.uri", "tracking.experiment", "engine.address", "compare.baseline"}
NEVER_SWEPT |= {"data.date_format", "data.separator"}  # Their commas belong to the value.
TEXT = {key for key, hint in _DATA_TYPES.items() if hint in (str, str | None)}
TEXT |= LISTS | NEVER_SWEPT | {"optimizer", "optimizer.name", "optimizer.function", "function"}
TEXT |= {"model", "model.name", "model.module"}

_HYDRA_SYNTAX = re.compile(r"(choice|glob|range|sort|shuffle)\(.*\)|\{.*:.*\}")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


class AxisValue(NamedTuple):
    """One value of one override. `typed` is for people, and `text` for Hydra."""

    value: Any
    typed: str
    text: str


@dataclass(frozen=True)
class Axis:
    """One override and its values. `text` is the whole override, for Hydra."""

    key: str
    text: str
    choices: list[AxisValue]
    is_group: bool = False
    is_delete: bool = False
    is_interval: bool = False  # Its choices are then the two ends.


class ComposedJob(NamedTuple):
    """One job's config, and the overrides that select it alone: for people, and for Hydra."""

    config: Tree
    typed: tuple[str, ...]
    for_hydra: tuple[str, ...]


class Expansion:
    """The jobs of a command, in the order of Hydra's own sweeper."""

    def __init__(self, composer: Composer, overrides: Sequence[str], multirun: bool) -> None:
        self._composer = composer
        self._bases: dict[tuple[str, ...], Tree] = {}
        self.hydra_overrides = [
            text
            for text in overrides
            if (key := _key(text)).startswith(("hydra.", "hydra/"))
            and (key == SEARCH_PATH or not key.startswith(UNDERSTOOD))
        ]
        axes = [self._axis(text) for text in overrides if text not in self.hydra_overrides]
        # A single choice may name an experiment, whose sweep the command line then refines.
        fixed = [axis for axis in axes if len(axis.choices) == 1]
        hydra = self._config(fixed, [axis.choices[0] for axis in fixed]).get("hydra") or {}
        self.is_multirun = (
            multirun or len(fixed) < len(axes) or str(hydra.get("mode")).upper() == "MULTIRUN"
        )
        if self.is_multirun:
            params = flattened((hydra.get("sweeper") or {}).get("params") or {})
            axes = [self._axis(f"{key}={value}") for key, value in params.items()] + axes
        last = {axis.key: axis for axis in axes}
        self.axes = [axis for key, axis in last.items() if not key.startswith(UNDERSTOOD)]
        if self.optimizes:
            self.axes = [_ends_only(axis) for axis in self.axes]
        elif intervals := [axis.key for axis in self.axes if axis.is_interval]:
            raise PipelineError(
                f"{intervals[0]}=interval(…) has no fixed values. List them, use range(), or let "
                "a sweeper choose them: hydra/sweeper=optuna."
            )
        _check_count(math.prod(len(axis.choices) for axis in self.axes))

    def __iter__(self) -> Iterator[ComposedJob]:
        for choices in product(*(axis.choices for axis in self.axes)):
            config = self._config(self.axes, choices)
            yield ComposedJob(
                {key: value for key, value in config.items() if key != "hydra"},
                tuple(choice.typed for choice in choices),
                (*(choice.text for choice in choices), *self.hydra_overrides),
            )

    @property
    def hydra_plugins_or_overrides(self) -> list[str]:
        """What the command line, or a defaults list, asks of Hydra itself."""
        keys = [key for key in map(_key, self.hydra_overrides) if key != SEARCH_PATH]
        return keys or (["a hydra/… group"] if self._composer.uses_hydra_groups else [])

    @property
    def hydra_file_settings(self) -> list[str]:
        """What the config files that were composed so far ask of Hydra itself."""
        nodes = (flattened(base.get("hydra") or {}, "hydra.") for base in self._bases.values())
        return sorted({key for node in nodes for key in node if not key.startswith(UNDERSTOOD)})

    @property
    def hydra_settings(self) -> list[str]:
        """If there are any, only Hydra's own sweeper and launcher can do what was asked."""
        return self.hydra_plugins_or_overrides + self.hydra_file_settings

    @cached_property
    def optimizes(self) -> bool:
        """Whether a sweeper chooses the jobs by the values that earlier jobs returned."""
        if not (self.hydra_plugins_or_overrides and self.is_multirun):
            return False
        groups = [axis.choices[0].text for axis in self.axes if axis.is_group]
        sweeper = self._composer.compose_with_hydra([*groups, *self.hydra_overrides]).hydra.sweeper
        if "maximize" in str(sweeper.get("direction")):
            raise PipelineError("Jobs return an error, so set hydra.sweeper.direction=minimize.")
        return not OPTIMIZING_KEYS.isdisjoint(sweeper)

    def _config(self, axes: Sequence[Axis], choices: Sequence[AxisValue]) -> Tree:
        pairs = list(zip(axes, choices, strict=True))
        groups = tuple(choice.text for axis, choice in pairs if axis.is_group)
        if groups not in self._bases:
            self._bases[groups] = self._composer.compose(
                [choice.value for axis, choice in pairs if axis.is_group]
            )
        config = self._bases[groups]
        for axis, choice in pairs:
            if axis.is_group:
                continue
            try:
                if axis.is_delete:
                    config = without(config, axis.key)
                else:
                    config = merged(config, nested(axis.key, choice.value))
            except KeyError:
                raise PipelineError(f"Cannot delete {axis.key}: no config file sets it.") from None
            except IndexError as error:
                raise PipelineError(f"Cannot set {axis.key}: {error}.") from None
        return config

    def _axis(self, typed: str) -> Axis:
        head, equals, value = typed.partition("=")
        key = _key(typed)
        quoted = quote_value(key, value)
        override = self._composer.parse(f"{head}{equals}{quoted}")
        is_group = self._composer.is_group(override.key_or_group)
        if head.startswith("~"):
            return Axis(key, typed, [AxisValue(override, typed, typed)], is_group, is_delete=True)
        values = self._values(override, typed)
        if not is_group or isinstance(values[0], dict):
            # With `++` Hydra too accepts the settings that only a rule's signature declares.
            texts = [(value, _text(value)) for value in values]
            choices = [AxisValue(v, f"{key}={_plain(t)}", f"++{key}={t}") for v, t in texts]
            return Axis(key, f"++{key}={quoted}", choices, is_interval=override.is_interval_sweep())
        # Our own groups are in every config, so a `+` before one has nothing to add.
        prefix = "" if self._composer.is_default(key) else "+"
        choices = [self._option(prefix, key, value) for value in values]
        options = ",".join(choice.text.partition("=")[2] for choice in choices)
        return Axis(key, f"{prefix}{key}={options}", choices, is_group=True)

    def _option(self, prefix: str, group: str, value: Any) -> AxisValue:
        option = str(value)
        if group in ("optimizer", "model") and re.search(r"(?i)\.py|:|^<", option):
            option = plugin_option(group, option)
        self._composer.require_option(group.partition("@")[0], option)
        text = f"{prefix}{group}={quote(option)}"
        return AxisValue(
            self._composer.parse(text), f"{prefix}{group}={_plain(quote(str(value)))}", text
        )

    @staticmethod
    def _values(override: Override, typed: str) -> list[Any]:
        if not override.is_sweep_override():
            return [override.value()]
        if isinstance(sweep := override._value, IntervalSweep):
            return [sweep.start, sweep.end]
        if isinstance(sweep, RangeSweep):
            if not sweep.step or sweep.start is None or sweep.stop is None:
                raise PipelineError(f"{typed} has a step of 0.")
            with suppress(OverflowError, ValueError):
                _check_count(math.ceil((sweep.stop - sweep.start) / sweep.step))
        values = [
            Override._convert_value(value)
            for value in islice(override.sweep_iterator(), MAX_RUNS + 1)
        ]
        if not values:
            raise PipelineError(f"{typed} matches nothing, so there would be no run.")
        return values


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _ends_only(axis: Axis) -> Axis:
    """An optimizing sweeper tries few of the values, so only the first and last are checked."""
    if axis.is_group or len(axis.choices) <= 2:
        return axis
    return replace(axis, choices=[axis.choices[0], axis.choices[-1]])


def _text(value: Any) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_text(item)}' for key, item in value.items())}}}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    return quote(value) if isinstance(value, str) else str(value)


def _plain(text: str) -> str:
    """Without quotes, unless a comma or a quote would then mean something else."""
    return text[1:-1] if re.fullmatch(r"'(?!null')[^,'\"\[(]+(?<!\\)'", text) else text


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise PipelineError(
            f"This sweep has at least {runs:,} runs; the limit is {MAX_RUNS:,}. Sweep fewer "
            "values, or split it into several commands."
        )


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_value(key: str, value: str) -> str:
    """The value of an override, with its text quoted. Commas still separate choices."""
    key = re.sub(r"\.\d+$", "", key)  # An item of a list is text if the list's items are.
    if key not in TEXT or not value or _HYDRA_SYNTAX.fullmatch(value):
        return value
    if key == "compare.names" and not value.startswith("["):  # It is never swept.
        value = f"[{value}]"
    if key in NEVER_SWEPT or (key in PATHS and exists(expanduser(value))):  # noqa: PTH110, PTH111
        return _quote_item(value)
    return ",".join(_quote_choice(key, choice) for choice in _split(value))


def _quote_choice(key: str, choice: str) -> str:
    if key in LISTS and choice.startswith("[") and choice.endswith("]"):
        return f"[{','.join(_quote_item(item) for item in _split(choice[1:-1]) if item)}]"
    return _quote_item(choice)


def _quote_item(item: str) -> str:
    return item if item == "null" or re.fullmatch(_QUOTED, item) else quote(item)


def _split(text: str) -> list[str]:
    """Split at the commas that stand outside brackets and outside quoted items."""
    items, depth = [""], 0
    for token in re.findall(rf"(?:^|(?<=[,\[]))\s*(?:{_QUOTED})|.", text, re.DOTALL):
        depth = max(0, depth + (token in "([{") - (token in ")]}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]
