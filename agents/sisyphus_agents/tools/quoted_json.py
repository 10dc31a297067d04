"""Mends arguments in which a model sent a list or an object as a string of JSON."""

import json
from contextlib import suppress
from typing import Any


def unquoted(value: Any, schema: Any) -> Any:
    """Return a value with each such string in it decoded. Text stays text wherever the schema takes text."""
    if not isinstance(schema, dict):
        return value
    options = [
        option for option in (schema, *schema.get("anyOf", ()), *schema.get("oneOf", ())) if isinstance(option, dict)
    ]
    if isinstance(value, str):
        value = _decoded(value, options)
    if isinstance(value, list) and (array := _taking("array", options)):
        return [unquoted(item, array.get("items")) for item in value]
    if isinstance(value, dict) and (table := _taking("object", options)):
        return {key: unquoted(item, table.get("properties", {}).get(key)) for key, item in value.items()}
    return value


def _decoded(text: str, options: list[dict[str, Any]]) -> Any:
    """Return the list or object that a text spells out, if the schema takes that and no text. Else return the text."""
    if text.lstrip().startswith(("[", "{")) and not _taking("string", options):
        with suppress(ValueError, RecursionError):
            decoded = json.loads(text, strict=False)
            if _taking("array" if isinstance(decoded, list) else "object", options):
                return decoded
    return text


def _taking(kind: str, options: list[dict[str, Any]]) -> dict[str, Any] | None:
    for option in options:
        if (types := option.get("type")) == kind or (isinstance(types, list) and kind in types):
            return option
    return None
