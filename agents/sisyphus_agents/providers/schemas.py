"""Cuts a tool's JSON Schema down to the part of OpenAPI that Gemini takes. One other keyword fails the request."""

from typing import Any

from sisyphus_agents.providers.base import Json

_COMBINERS = ("anyOf", "oneOf", "allOf")
_KEPT = {
    "string": ("minLength", "maxLength", "pattern"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}


def narrowed(node: Any) -> Json:
    """What is lost here is still checked, by the tool itself."""
    node = node if isinstance(node, dict) else {}
    options = [option for key in _COMBINERS for option in node.get(key, ()) if option.get("type") != "null"]
    if options and "type" not in node:
        return _any_of(options, node)
    kind = _kind(node)
    kept = {key: node[key] for key in ("description", "default", *_KEPT.get(kind, ())) if key in node}
    fields = {"type": kind} | kept | _choices(node, kind) | _contents(node, kind)
    return {key: value for key, value in fields.items() if value not in (None, [])}


def _any_of(options: list[Json], node: Json) -> Json:
    about = {"description": node["description"]} if "description" in node else {}
    if len(options) == 1:
        return narrowed(options[0] | about)
    return {"anyOf": [narrowed(option) for option in options]} | about


def _choices(node: Json, kind: str) -> Json:
    """Only words can be listed as choices, so any others go into the description."""
    choices = [node["const"]] if "const" in node else node.get("enum") or ()
    words = [choice for choice in choices if choice and isinstance(choice, str)]
    if kind == "string" and words:
        return {"enum": words}
    if choices:
        return {"description": f"{node.get('description', '')} One of: {', '.join(map(str, choices))}".strip()}
    return {}


def _contents(node: Json, kind: str) -> Json:
    if kind == "array":
        return {"items": narrowed(node.get("items"))}
    if kind == "object" and (properties := node.get("properties")):
        return {
            "properties": {name: narrowed(schema) for name, schema in properties.items()},
            "required": [name for name in node.get("required", ()) if name in properties],
        }
    return {}


def _kind(node: Json) -> str:
    given = node.get("type", ())
    implied = "object" if "properties" in node else "array" if "items" in node else "string"
    return next((one for one in ([given] if isinstance(given, str) else given) if one != "null"), implied)
