"""Turns overrides into one config a job, in the order of Hydra's own sweeper."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

from hydra.core.override_parser.types import Override, RangeSweep

from pipeline.config.composer import Composer, plugin_option
from pipeline.config.tree import Tree, flattened, merged, nested, without
from pipeline.config.typed_text import quote, quote_value
from pipeline.errors import PipelineError
from pipeline.sweep import MAX_RUNS

# What Hydra's settings may hold without our having to hand the sweep over to Hydra.
UNDERSTOOD = ("hydra.mode", "hydra.sweeper.params")


class Choice(NamedTuple):
    """One value of one override. `typed` is for people, and `text` for Hydra."""

    value: Any
    typed: str
    text: str


@dataclass(frozen=True)
class Axis:
    key: str
    is_group: bool
    is_delete: bool
    choices: list[Choice]

    @property
    def text(self) -> str:
        """The whole sweep over this key, for Hydra."""
        first, *others = (choice.text for choice in self.choices)
        return ",".join([first, *(other.partition("=")[2] for other in others)])


class Expansion:
    """Iterating gives each job's config, and the overrides that select that job alone."""

    def __init__(self, composer: Composer, overrides: Sequence[str], multirun: bool) -> None:
        self._composer = composer
        self._bases: dict[tuple[str, ...], Tree] = {}
        keys = [text.partition("=")[0].lstrip("+~") for text in overrides]
        self.for_hydra = [
            text
            for key, text in zip(keys, overrides, strict=True)
            if key.startswith(("hydra.", "hydra/")) and not key.startswith(UNDERSTOOD)
        ]
        axes = [self._axis(text) for text in overrides if text not in self.for_hydra]
        # A single choice may name an experiment, whose sweep the command line then refines.
        fixed = [axis for axis in axes if len(axis.choices) == 1]
        hydra = self._config(fixed, [axis.choices[0] for axis in fixed]).get("hydra") or {}
        if multirun or len(fixed) < len(axes) or str(hydra.get("mode")).upper() == "MULTIRUN":
            params = flattened((hydra.get("sweeper") or {}).get("params") or {})
            axes = [self._axis(f"{key}={value}") for key, value in params.items()] + axes
        last = {axis.key: axis for axis in axes}
        self.axes = [axis for key, axis in last.items() if not key.startswith(UNDERSTOOD)]
        _check_count(math.prod(len(axis.choices) for axis in self.axes))

    def __iter__(self) -> Iterator[tuple[Tree, tuple[str, ...]]]:
        for choices in product(*(axis.choices for axis in self.axes)):
            config = self._config(self.axes, choices)
            typed = tuple(choice.typed for choice in choices)
            yield {key: value for key, value in config.items() if key != "hydra"}, typed

    @property
    def needs_hydra(self) -> bool:
        return bool(self.for_hydra) or self._composer.uses_hydra_groups

    def _config(self, axes: Sequence[Axis], choices: Sequence[Choice]) -> Tree:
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
            if not axis.is_delete:
                config = merged(config, nested(axis.key, choice.value))
                continue
            try:
                config = without(config, axis.key)
            except KeyError:
                raise PipelineError(f"Cannot delete {axis.key}: no config file sets it.") from None
        return config

    def _axis(self, typed: str) -> Axis:
        head, equals, value = typed.partition("=")
        key, is_delete = head.lstrip("+~"), head.startswith("~")
        override = self._composer.parse(f"{head}{equals}{quote_value(key, value)}")
        is_group = self._composer.is_group(override.key_or_group)
        if is_delete:
            return Axis(key, is_group, True, [Choice(override, typed, typed)])
        values = self._values(override, typed)
        if not is_group or isinstance(values[0], dict):
            # With `++` Hydra too accepts the settings that only a rule's signature declares.
            texts = [(value, _text(value)) for value in values]
            return Axis(
                key,
                False,
                False,
                [Choice(v, f"{key}={_plain(t)}", f"++{key}={t}") for v, t in texts],
            )
        # Our own groups are in every config, so a `+` before one has nothing to add.
        prefix = "" if self._composer.is_default(key) else "+"
        return Axis(key, True, False, [self._option(prefix, key, value) for value in values])

    def _option(self, prefix: str, group: str, value: Any) -> Choice:
        option = str(value)
        if group == "optimizer" and (".py" in option or option.startswith("<")):
            option = plugin_option(option)
        self._composer.require_option(group.partition("@")[0], option)
        text = f"{prefix}{group}={quote(option)}"
        return Choice(
            self._composer.parse(text), f"{prefix}{group}={_plain(quote(str(value)))}", text
        )

    @staticmethod
    def _values(override: Override, typed: str) -> list[Any]:
        if not override.is_sweep_override():
            return [override.value()]
        if not override.is_discrete_sweep():
            raise PipelineError(f"{typed} has no fixed values. List them, or use range().")
        if isinstance(sweep := override._value, RangeSweep):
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


def _text(value: Any) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_text(item)}' for key, item in value.items())}}}"
    return quote(value) if isinstance(value, str) else "null" if value is None else str(value)


def _plain(text: str) -> str:
    """Without quotes, unless a comma or a quote would then mean something else."""
    return text[1:-1] if re.fullmatch(r"'(?!null')[^,'\"\[(]+(?<!\\)'", text) else text


def _check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise PipelineError(
            f"This sweep has at least {runs:,} runs; the limit is {MAX_RUNS:,}. Sweep fewer "
            "values, or split it into several commands."
        )
