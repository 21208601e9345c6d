"""Configs as plain nested dicts, which are a hundred times cheaper to patch than OmegaConf's."""

from collections.abc import Mapping
from typing import Any

Tree = dict[str, Any]


def merged(base: Any, patch: Any) -> Any:
    """`patch` over `base`, as OmegaConf merges. Neither is changed, and they may share parts."""
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return base if patch == "???" and base is not None else patch
    return base | {key: merged(base.get(key), value) for key, value in patch.items()}


def nested(key: str, value: Any) -> Tree:
    for part in reversed(key.split(".") if key else []):
        value = {part: value}
    return value


def without(tree: Tree, key: str) -> Tree:
    head, _, rest = key.partition(".")
    if rest and isinstance(tree[head], dict):
        return tree | {head: without(tree[head], rest)}
    if rest or head not in tree:
        raise KeyError(key)
    return {name: value for name, value in tree.items() if name != head}


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        is_branch = isinstance(value, dict)
        flat.update(flattened(value, f"{prefix}{key}.") if is_branch else {f"{prefix}{key}": value})
    return flat
