"""Checks values against the JSON schemas. These load jsonschema, so call them in a thread."""

from typing import Any

from sisyphus_agents.orchestration.forms import Form, Misfit, find_json, json_demand
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline


class Shaped(Form[Any]):
    """The answer is a last message in JSON that fits a schema."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self._schema = schema

    def demand(self, *, has_tools: bool) -> str:
        return json_demand(self._schema)

    def read(self, text: str) -> Any:
        return read_answer(text, self._schema)


def check_schema(schema: dict[str, Any]) -> None:
    from jsonschema import SchemaError

    try:
        _validator(schema).check_schema(schema)
    except SchemaError as error:
        raise Refusal(f"That is no JSON schema: {error.json_path}: {headline(error.message, 200)}. Mend it.") from None


def check_value(value: Any, schema: dict[str, Any]) -> None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # With no registry of ours, it would fetch any address that a $ref names.
        errors = list(_validator(schema)(schema, registry=Registry()).iter_errors(value))
    except (Unresolvable, RecursionError):
        raise Refusal("A $ref in the schema leads outside it or in a circle. Write the schema out.") from None
    if errors:
        raise Misfit("; ".join(f"{error.json_path}: {headline(error.message, 200)}" for error in errors[:5]))


def read_answer(text: str, schema: dict[str, Any]) -> Any:
    """The JSON of an answer, which may be in a code fence or have words around it."""
    value = find_json(text)
    check_value(value, schema)
    return value


def _validator(schema: dict[str, Any]) -> Any:
    """Of the draft that the schema names, else the latest."""
    from jsonschema.validators import Draft202012Validator, validator_for

    is_named = isinstance(schema.get("$schema"), str)
    return validator_for(schema, default=Draft202012Validator) if is_named else Draft202012Validator
