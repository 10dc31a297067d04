"""Mends arguments in which a model sent a list or an object as a string of JSON."""

import json
from contextlib import suppress
from typing import Any

_KINDS: dict[type, str] = {list: "array", dict: "object"}


def unquoted(value: Any, schema: Any) -> Any:
    """Text stays text wherever the schema takes text."""
    if not isinstance(schema, dict):
        return value
    options = [one for one in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())) if isinstance(one, dict)]
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")) and not _taking("string", options):
        with suppress(ValueError, RecursionError):
            if _taking(_KINDS[type(decoded := json.loads(value, strict=False))], options):
                value = decoded
    shape = _taking(_KINDS.get(type(value), ""), options)
    if shape and isinstance(value, list):
        return [unquoted(item, shape.get("items")) for item in value]
    if shape and isinstance(value, dict):
        return {key: unquoted(item, shape.get("properties", {}).get(key)) for key, item in value.items()}
    return value


def _taking(kind: str, options: list[dict[str, Any]]) -> dict[str, Any] | None:
    for option in options:
        if (types := option.get("type")) == kind or (isinstance(types, list) and kind in types):
            return option
    return None
