"""The way from a name, a file or a function to a `Rule`."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from pipeline.optimizers.catalogue import RULES
from pipeline.optimizers.rule import Rule


def load_rule(reference: str | Callable[..., Any], folders: Sequence[PathLike[str]] = ()) -> Rule:
    """The rule for a built-in name, `file.py`, `file.py:name`, `module:name`, or an object.

    A relative path is tried against the working folder, then against `folders`.
    """
    for name, rule in RULES.items():
        if reference is rule.function or (isinstance(reference, str) and reference == name):
            return rule
    from pipeline.optimizers import plugins  # Only now, to keep start-up short.

    if isinstance(reference, str | PathLike):
        return plugins.from_text(str(reference), folders)
    return plugins.from_object(reference)
