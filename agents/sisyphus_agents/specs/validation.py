"""Reads a spec, naming every fault by its place; and the JSON Schema that editors check one against."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.json_schema import models_json_schema

from sisyphus_agents.config.files import faults
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.text import at_most, count, encodable, headline
from sisyphus_agents.specs.layers import layer_names, load_layer
from sisyphus_agents.specs.models import Spec, unknown

_LISTED = 100
_IN_JSON_TERMS = {r"a valid dictionary or instance of \w+": "an object", "a valid (tuple|list)": "a list"}


def load_spec(path: Path, name: str) -> Spec:
    try:
        with path.open("rb") as file:
            return parse_spec(file.read(PROMPT_BYTES + 1), name)
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}.") from None


def parse_spec(content: bytes, name: str) -> Spec:
    data, names = _decode(content, name), layer_names()
    layer = data.get("layer")
    problems = list(_repeated_names(data.get("boulders")))
    if isinstance(layer, str) and (layer := layer.strip()) and layer not in names:
        problems.insert(0, f"layer: {unknown('layer', layer, names)}")
    # Without a known layer, the criteria are still worth checking against those that are installed.
    checks = {
        check: kind
        for one in ([layer] if layer in names else names)
        for check, kind in load_layer(one).criteria().items()
    }
    try:
        spec = Spec.model_validate(data, context=checks)
    except ValidationError as error:
        raise refusal(name, problems + [_in_json_terms(fault) for fault in faults(error)]) from None
    if problems:
        raise refusal(name, problems)
    return spec


def refusal(name: str, problems: list[str]) -> UsageError:
    lines = at_most(_LISTED, problems)
    return UsageError(encodable("\n  ".join([f"{name} has {count(len(problems), 'fault')}:", *lines])))


def json_schema() -> dict[str, Any]:
    kinds = dict.fromkeys(kind for name in layer_names() for kind in load_layer(name).criteria().values())
    references, shared = models_json_schema([(kind, "validation") for kind in kinds])
    schema = Spec.model_json_schema()
    schema["$defs"] |= shared.get("$defs", {}) | {"Criterion": {"anyOf": list(references.values())}}
    schema["properties"]["layer"] = {"enum": layer_names()}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema


def _decode(content: bytes, name: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if repeated := [key for key, times in Counter(key for key, _ in pairs).items() if times > 1]:
            raise UsageError(f'{name} has the key "{headline(repeated[0])}" twice in one object. Keep one.')
        return dict(pairs)

    if len(content) > PROMPT_BYTES:
        raise UsageError(f"{name} is over the limit of {PROMPT_BYTES:,} bytes. Put long text in source files.")
    try:
        data = json.loads(content, object_pairs_hook=without_repeats)
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        place, what = f"line {error.lineno}, column {error.colno}", error.msg.removesuffix(" at")
        habits = "JSON takes straight double quotes, and no comments or trailing commas."
        raise UsageError(f"{name} is not valid JSON at {place}: {what}. {habits}") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{name} is nested too deeply, or holds an overlong number.") from None
    if not isinstance(data, dict):
        raise UsageError(f"{name} must be one JSON object, with title, layer, output and boulders.")
    return data


def _repeated_names(boulders: Any) -> Iterator[str]:
    first: dict[str, int] = {}
    for index, boulder in enumerate(boulders if isinstance(boulders, list) else ()):
        name = boulder.get("name") if isinstance(boulder, dict) else None
        if isinstance(name, str) and (other := first.setdefault(name.strip().casefold(), index)) != index:
            yield f"boulders[{index}].name: boulders[{other}] has this name too"


def _in_json_terms(fault: str) -> str:
    for python, plain in _IN_JSON_TERMS.items():
        fault = re.sub(python, plain, fault)
    return fault.replace(" after validation", "")
