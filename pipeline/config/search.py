"""Reads `optimizer.search`: the values that a comparison may give an optimizer's settings."""

from collections.abc import Collection
from typing import Any

from pipeline.compare.space import USUAL_SEARCH, Choices, SearchSpace, Span
from pipeline.config.tree import Tree
from pipeline.config.values import coerce
from pipeline.errors import PipelineError
from pipeline.optimizers import Rule

SPACINGS = ("log", "linear", "near_one")


def given_search(optimizer: Tree) -> Tree:
    search = optimizer.get("search") or {}
    if not isinstance(search, dict):
        raise PipelineError("optimizer.search must give ranges, as in optimizer.search.lr=[a,b].")
    return search


def search_space(rule: Rule, optimizer: Tree, fixed: Collection[str] = ()) -> SearchSpace:
    """The usual ranges and then the config's, less the settings that are `fixed`."""
    usual = {k: span for k, span in USUAL_SEARCH.items() if type(rule.defaults.get(k)) is float}
    given = {
        name: None if values is None else _values(rule, name, values)
        for name, values in given_search(optimizer).items()
        if name in rule.defaults
    }
    space = usual | given
    return {name: values for name, values in space.items() if values and name not in fixed}


def _values(rule: Rule, name: str, given: Any) -> Span | Choices:
    key, is_number = f"optimizer.search.{name}", type(rule.defaults[name]) in (int, float)
    if isinstance(given, dict) and given:
        kind, given = list(given.items())[-1]  # An override is merged in after a file's.
    elif is_number and not (isinstance(given, list) and len(given) > 2):
        kind = USUAL_SEARCH[name].spacing if name in USUAL_SEARCH else "log"
    else:
        kind = "choices"
    if kind != "choices" and not (is_number and kind in SPACINGS):
        kinds = f"{', '.join(SPACINGS)} or choices" if is_number else "only choices"
        raise PipelineError(f"{key} takes {kinds}, not {kind}: write {key}.choices=[a,b,c].")
    values = coerce(key, tuple[rule.setting_type(name), ...], given)  # type: ignore[misc]
    if kind == "choices":
        if not values:
            raise PipelineError(f"{key} lists no choices. Give some, or set it to null.")
        return Choices(tuple(dict.fromkeys(values)))
    if len(values) != 2 or values[0] >= values[1]:
        raise PipelineError(f"{key} must be [low,high], with low below high.")
    if (kind == "log" and values[0] <= 0) or (kind == "near_one" and values[1] >= 1):
        limit = "start above 0" if kind == "log" else "end below 1"
        raise PipelineError(
            f"{key} is searched on a logarithmic scale, so it must {limit}. For even steps, write "
            f'"{key}.linear=[{values[0]:g},{values[1]:g}]".'
        )
    return Span(values[0], values[1], kind)
