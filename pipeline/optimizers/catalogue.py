"""The built-in rules, and their list as read from their signatures and docstrings."""

import inspect

from pipeline.optimizers.rule import Rule
from pipeline.optimizers.rules import (
    adagrad,
    adam,
    adam_variants,
    articles,
    descent,
    layerwise,
    lbfgs,
    levenberg,
    matrix,
    self_tuning,
    signs,
    wrappers,
)

_FAMILIES = (
    articles,
    descent,
    adagrad,
    adam,
    adam_variants,
    signs,
    layerwise,
    self_tuning,
    matrix,
    wrappers,
    levenberg,
    lbfgs,
)
# Every public function that a family's file defines is a rule.
RULES = {
    name: Rule(name, value)
    for family in _FAMILIES
    for name, value in vars(family).items()
    if inspect.isfunction(value) and value.__module__ == family.__name__ and name[0] != "_"
}


def rows() -> list[dict[str, str]]:
    """For each rule: its `name`, its `settings` with their defaults, and its `source`."""
    return [
        {"name": name, "settings": _settings(rule), "source": _source(rule)}
        for name, rule in RULES.items()
    ]


def _settings(rule: Rule) -> str:
    """As they are written on the command line."""
    return " ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={str(value).lower()}"
        for name, value in rule.defaults.items()
        if name in rule.parameters
    )


def _source(rule: Rule) -> str:
    """The docstring's first line ends with the papers, in brackets."""
    summary = (inspect.getdoc(rule.function) or "").partition("\n")[0]
    return summary.rpartition("(")[2].removesuffix(").")
