"""The built-in rules, and the way from a name, a file or a function to a `Rule`."""

import inspect
import re
from collections.abc import Callable, Sequence
from os import PathLike

from pipeline.arrays import Array
from pipeline.errors import PipelineError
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
from pipeline.text import did_you_mean, program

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


def load_rule(reference: str | Callable[..., Array], folders: Sequence[PathLike[str]] = ()) -> Rule:
    """The rule for a built-in name, for `file.py:function` or `file.py`, or for a function.

    A relative path is tried against the working folder, then against `folders`.
    """
    if callable(reference):
        from pipeline.optimizers.plugins.plugin import from_function

        built_in = (rule for rule in RULES.values() if rule.function is reference)
        return next(built_in, None) or from_function(reference)
    text = str(reference)
    if text in RULES:
        return RULES[text]
    if match := re.fullmatch(r"(.+\.py)(?::([^:/\\]*))?", text):
        from pipeline.optimizers.plugins.files import from_file

        return from_file(match[1], match[2] or "", folders)
    raise PipelineError(
        f"There is no optimizer {text}.{did_you_mean(text, RULES)} `{program()} "
        "optimizers` lists the built-in ones. Name your own as file.py:function."
    )
