"""What a host and a model take, from the rules in quirks.toml."""

import re
from functools import cache
from pathlib import Path
from typing import get_args
from urllib.parse import quote, urlsplit

from msgspec import Struct, convert, field
from msgspec.structs import replace

from sisyphus_agents.config.addresses import is_local
from sisyphus_agents.config.files import read_toml
from sisyphus_agents.config.schema import ModelFacts, Provider
from sisyphus_agents.config.tables import merged, nested
from sisyphus_agents.protocol.records import Effort
from sisyphus_agents.providers.base import Json, Request

LADDER: tuple[str, ...] = get_args(Effort)
_REPLIES_PER_WINDOW = 8  # hosts refuse a request whose prompt and output limit together exceed the window


class Quirks(Struct, frozen=True, forbid_unknown_fields=True):
    api: str
    call_id: str  # the pattern that a call's id must fit
    effort_field: str  # with a dot for each level
    max_output_field: str
    efforts: tuple[str, ...] | None = None  # None where nothing is known
    thinking_on: Json = field(default_factory=dict)
    thinking_off: Json = field(default_factory=dict)
    thinks: bool = False  # `thinking_on` is sent unasked
    thinks_at_effort: bool = False  # it thinks only when asked, and any effort asks
    budgets: dict[str, int] = field(default_factory=dict)  # thinking tokens by effort
    temperature: bool = True
    max_output: int | None = None
    default_output: int | None = None  # for a host whose own default is too low, or too costly to reserve
    images: bool = True
    cache_key: bool = False
    cache_header: str = ""  # carries the cache key
    marks_last_block: bool = False  # for the cache, where a marker on the whole request is refused
    server: str = ""  # whom to ask for the window; see windows.py
    prices: str = ""
    body: Json = field(default_factory=dict)  # added to every request
    beside_tools: Json = field(default_factory=dict)  # added to every request that has tools
    beta: str = ""  # Anthropic's name for a feature that `thinking_on` uses
    tool: Json = field(default_factory=dict)  # added to every tool
    call: Json = field(default_factory=dict)  # what a call needs where the model supplied none
    assistant_message: Json = field(default_factory=dict)  # the same for each of its messages
    narrow_schemas: bool = False  # it refuses most of JSON Schema
    reply_after_results: bool = False  # a user's message may not follow a result


@cache
def _rules() -> list[Json]:
    return list(read_toml(Path(__file__).with_name("quirks.toml"))["rule"])


def quirks_of(model: str, provider: Provider, facts: ModelFacts) -> Quirks:
    """Return what a model takes: the matching rules of `quirks.toml` in order, and then what is known of it."""
    name, _, own_name = model.partition("/")
    subject = {"api": provider.api, "host": f"{name} {urlsplit(provider.base_url).netloc}", "model": own_name}
    subject["cloud"] = provider.cloud or ""
    found: Json = {"api": provider.api, "server": "local" if is_local(provider.base_url) and not provider.cloud else ""}
    for rule in _rules():
        if all(re.search(pattern, subject[key], re.IGNORECASE) for key, pattern in rule["when"].items()):
            found |= {key: value for key, value in rule.items() if key != "when"}
    if facts.reasoning is False:
        found |= {"efforts": (), "thinking_on": {}, "thinking_off": {}, "budgets": {}}
    elif facts.reasoning and not found.get("efforts"):
        found["efforts"] = ("low", "medium", "high")
    return convert(found | facts.model_dump(include={"images", "max_output"}, exclude_none=True), Quirks)


def with_output_limit(quirks: Quirks, window: int) -> Quirks:
    """Fill in the output limit for a host that needs one, where none is set."""
    if quirks.max_output or not quirks.default_output:
        return quirks
    return replace(quirks, max_output=min(quirks.default_output, window // _REPLIES_PER_WINDOW))


def added_headers(request: Request, quirks: Quirks) -> dict[str, str]:
    headers = {}
    if quirks.cache_header and request.cache_key:
        headers[quirks.cache_header] = quote(request.cache_key)
    if quirks.beta:
        headers["Anthropic-Beta"] = quirks.beta
    return headers


def tuning(request: Request, quirks: Quirks) -> Json:
    """Effort, thinking, temperature, output limit and cache key, each in the form that the model takes."""
    fields = merged(quirks.body, _reasoning(request, quirks))
    # Claude takes a temperature only while it does not think.
    claude_thinks = quirks.api == "anthropic" and fields.get("thinking", {}).get("type") in ("enabled", "adaptive")
    if request.temperature is not None and quirks.temperature and not claude_thinks:
        fields["temperature"] = request.temperature
    if quirks.max_output:
        fields[quirks.max_output_field] = quirks.max_output
    if quirks.cache_key and request.cache_key:
        fields["prompt_cache_key"] = request.cache_key[-64:]
    return fields | quirks.beside_tools if request.tools else fields


def _reasoning(request: Request, quirks: Quirks) -> Json:
    chosen = None if request.effort_is_default else request.effort
    if request.thinking is False or request.effort == "none":
        return quirks.thinking_off or _effort("none" if quirks.efforts or chosen == "none" else None, quirks)
    effort = _effort(request.effort if quirks.efforts else chosen, quirks)
    return merged(effort, _thinking(request, quirks, is_chosen=chosen is not None))


def _thinking(request: Request, quirks: Quirks, *, is_chosen: bool) -> Json:
    """Return the fields that turn thinking on, if any. `is_chosen` says that the effort is the user's own."""
    # The user's temperature outranks a default, since some models take none while they think.
    defaults_apply = request.temperature is None or not quirks.temperature
    has_effort = is_chosen or (request.effort is not None and defaults_apply)
    is_asked = request.thinking or (quirks.thinks_at_effort and has_effort)
    if quirks.budgets and (is_asked or is_chosen):
        return {"thinking": {"type": "enabled", "budget_tokens": _thinking_budget(request, quirks)}}
    thinks_by_default = quirks.thinks and defaults_apply
    return quirks.thinking_on if is_asked or thinks_by_default else {}


def _thinking_budget(request: Request, quirks: Quirks) -> int:
    """Return the tokens for the request's effort: at most three quarters of a reply, and at least the API's least."""
    return max(1024, min(quirks.budgets[request.effort or "medium"], (quirks.max_output or 0) * 3 // 4))


def _effort(wanted: str | None, quirks: Quirks) -> Json:
    if wanted is None or quirks.efforts == ():
        return {}
    # The nearest that the model takes, and of two the higher.
    nearest = min(reversed(quirks.efforts or LADDER), key=lambda taken: abs(LADDER.index(taken) - LADDER.index(wanted)))
    return nested(quirks.effort_field.split("."), nearest)
