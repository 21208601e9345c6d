"""Configs as plain nested dicts, which are a hundred times cheaper to patch than OmegaConf's."""

from collections.abc import Mapping
from typing import Any

Tree = dict[str, Any]


def merged(base: Any, patch: Any) -> Any:
    """`patch` over `base`, as OmegaConf merges. Neither is changed, and they may share parts."""
    if isinstance(base, list) and (positions := _positions(patch)):
        if max(positions) >= len(base):
            raise IndexError(f"the list has {len(base)} items, numbered from 0")
        return [merged(item, positions.get(at, item)) for at, item in enumerate(base)]
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return base if patch == "???" and base is not None else patch
    return base | {key: merged(base.get(key), value) for key, value in patch.items()}


def as_list(value: Any) -> list[Any]:
    """A list setting's items. One value counts as a list of one, also if set as `key.0=value`."""
    if list(_positions(value)) == [0]:
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _positions(patch: Any) -> dict[int, Any]:
    """The list items that an override such as `model.hidden.0=16` sets."""
    if isinstance(patch, dict) and all(str(key).isdecimal() for key in patch):
        return {int(key): value for key, value in patch.items()}
    return {}


def nested(key: str, value: Any) -> Tree:
    for part in reversed(key.split(".") if key else []):
        value = {part: value}
    return value


def without(tree: Any, key: str) -> Any:
    head, _, rest = key.partition(".")
    if isinstance(tree, list):
        return list(without({str(at): item for at, item in enumerate(tree)}, key).values())
    if not isinstance(tree, dict) or head not in tree:
        raise KeyError(key)
    if rest:
        return tree | {head: without(tree[head], rest)}
    return {name: value for name, value in tree.items() if name != head}


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        is_branch = isinstance(value, dict)
        flat.update(flattened(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value})
    return flat
