"""Cuts a tool's JSON Schema down to the part of OpenAPI that Gemini takes. One other keyword fails the request."""

from typing import Any

from sisyphus_agents.providers.base import Json

_KEPT = {
    "string": ("minLength", "maxLength", "pattern"),
    "number": ("minimum", "maximum"),
    "integer": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}


def narrowed(node: Any) -> Json:
    """What is lost here is still checked, by the tool itself."""
    node = node if isinstance(node, dict) else {}
    options = [one for key in ("anyOf", "oneOf", "allOf") for one in node.get(key, ()) if one.get("type") != "null"]
    if options and "type" not in node:
        about = {"description": node["description"]} if "description" in node else {}
        return narrowed(options[0] | about) if len(options) == 1 else {"anyOf": list(map(narrowed, options))} | about
    kind = _kind(node)
    kept = {"type": kind} | {key: node[key] for key in ("description", "default", *_KEPT.get(kind, ())) if key in node}
    choices = [node["const"]] if "const" in node else node.get("enum") or ()
    if kind == "string" and (words := [one for one in choices if one and isinstance(one, str)]):
        kept["enum"] = words
    elif choices:
        kept["description"] = f"{node.get('description', '')} One of: {', '.join(map(str, choices))}".strip()
    if kind == "array":
        kept["items"] = narrowed(node.get("items"))
    if kind == "object" and (properties := node.get("properties")):
        kept["properties"] = {name: narrowed(one) for name, one in properties.items()}
        kept["required"] = [name for name in node.get("required", ()) if name in properties]
    return {key: value for key, value in kept.items() if value not in (None, [])}


def _kind(node: Json) -> str:
    given = node.get("type", ())
    implied = "object" if "properties" in node else "array" if "items" in node else "string"
    return next((one for one in ([given] if isinstance(given, str) else given) if one != "null"), implied)
