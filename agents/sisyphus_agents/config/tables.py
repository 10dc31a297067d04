"""Merges and builds nested tables, as TOML and JSON give them."""

from collections.abc import Sequence
from typing import Any

Tree = dict[str, Any]


def merged(lower: Tree, upper: Tree) -> Tree:
    """The upper value wins, unless both are tables."""
    both = (key for key in upper if isinstance(upper[key], dict) and isinstance(lower.get(key), dict))
    return lower | upper | {key: merged(lower[key], upper[key]) for key in both}


def nested(key: Sequence[str], value: object) -> Tree:
    """`["a", "b"]` gives `{"a": {"b": value}}`."""
    first, *rest = key
    return {first: nested(rest, value) if rest else value}
