"""The built-in rules, and the way from a name, a file or a function to a `Rule`."""

import inspect
import re
from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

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


def load_rule(reference: str | Callable[..., Any], folders: Sequence[PathLike[str]] = ()) -> Rule:
    """The rule for a built-in name, `file.py`, `file.py:name`, `module:name`, or an object.

    A relative path is tried against the working folder, then against `folders`.
    """
    for name, rule in RULES.items():
        if reference is rule.function or (isinstance(reference, str) and reference == name):
            return rule
    from pipeline.optimizers import loading

    if not isinstance(reference, str | PathLike):
        return loading.from_object(reference)
    text = str(reference)
    if match := re.fullmatch(r"(?i)(.+\.py)(?::([^:/\\]*))?", text):
        return loading.from_file(match[1], match[2] or "", folders)
    if match := re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", text):
        return loading.from_module(match[1], match[2])
    raise PipelineError(
        f"There is no optimizer {text}.{did_you_mean(text, RULES)} `{program()} optimizers` "
        "lists the built-in ones. Name your own as file.py:NAME, and an installed one as "
        "module:NAME, such as torch.optim:Adam."
    )
