"""What a request can do without, once a host has refused it. Each retry is announced."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from sisyphus_agents.providers.base import Json, Request
from sisyphus_agents.providers.quirks import Quirks

_NO_IMAGES = re.compile(
    r"(not|n't|no endpoints found that) support.{0,30}(image|vision)|(image|vision).{0,40}(not|only) supported"
    r"|unknown variant .image_url|not a multimodal"
)
_NO_EFFORT = re.compile(r"effort|output_config|support thinking|enable_thinking")
_AFFORDABLE = re.compile(r"can only afford (\d+)")  # by OpenRouter's balance
_PER_MINUTE = re.compile(r"request too large.*limit (\d+), requested (\d+)")  # Groq counts the output limit in
_MODELS_LIMIT = re.compile(r"max_\w*tokens\b.{0,80}?(?:less than or equal to|at most|\d >|\[1,)\W*(\d+)")
_SHORTEST_REPLY = 2048  # tokens; with fewer, the host's own complaint is of more use than a cut reply


def _without(table: Json, name: str) -> Json:
    return {key: value for key, value in table.items() if key != name}


def _without_field(name: str) -> Callable[[Quirks], Quirks]:
    return lambda quirks: replace(quirks, body=_without(quirks.body, name))


def _without_cache_markers(quirks: Quirks) -> Quirks:
    return replace(quirks, body=_without(quirks.body, "cache_control"), marks_last_block=False)


def _without_binding(quirks: Quirks) -> Quirks:
    if not quirks.beta or not quirks.thinking_on:
        return replace(quirks, beta="")
    return replace(quirks, beta="", thinking_on={"thinking": _without(quirks.thinking_on["thinking"], "block_binding")})


# By the words of a refusal, what is done about it.
_CONCESSIONS: dict[str, Callable[[Quirks], Quirks]] = {
    r"stream_options|include_usage": _without_field("stream_options"),
    r"encrypted.content is not supported|parameter: .include.": _without_field("include"),
    r"cache_control": _without_cache_markers,
    r"prompt_cache_key": lambda quirks: replace(quirks, cache_key=False),
    r"eager_input_streaming": lambda quirks: replace(quirks, tool={}),
    r"tool_stream": lambda quirks: replace(quirks, beside_tools={}),
    # A gateway or a model that does not know Anthropic's beta.
    r"block_binding.{0,40}(not permitted|unknown|supported)": _without_binding,
    r"unexpected value.{0,9}thinking-binding|invalid beta": _without_binding,
    # DeepSeek behind a gateway.
    r"reasoning_content.{0,60}(must be passed back|is missing)": (
        lambda quirks: replace(quirks, assistant_message={"reasoning_content": " "})
    ),
    # An organisation must be verified to get them.
    r"reasoning.summar": lambda quirks: replace(quirks, thinking_on={}),
    r"adaptive.thinking|thinking.(type.adaptive|display)|tag .adaptive": lambda quirks: replace(quirks, thinks=False),
    r"reasoning is mandatory|(thinking|reasoning).{0,60}cannot be disabled": (
        lambda quirks: replace(quirks, thinking_off={})
    ),
}


def without_rejected_fields(quirks: Quirks, request: Request, complaint: str) -> Quirks:
    """Return the quirks without what the complaint names, as far as that is ours to leave out."""
    words = complaint.lower()
    if _NO_IMAGES.search(words) and "format" not in words:
        return replace(quirks, images=False)
    if "set reasoning_effort to 'none'" in words:  # newer GPT models, with tools, over Chat Completions
        return replace(quirks, efforts=("none",), body=quirks.body | {"reasoning_effort": "none"})
    for pattern, concede in _CONCESSIONS.items():
        if re.search(pattern, words):
            quirks = concede(quirks)
    if request.effort and request.effort_is_default and _NO_EFFORT.search(words):
        quirks = replace(quirks, efforts=None, thinks_at_effort=False)
    return quirks


def with_shorter_replies(quirks: Quirks, complaint: str) -> Quirks:
    """Lower the output limit to what the complaint allows, if it names a number that leaves room for work."""
    if not quirks.max_output:
        return quirks
    allowed = _allowed_output(complaint.lower(), quirks.max_output)
    return replace(quirks, max_output=allowed) if _SHORTEST_REPLY <= allowed < quirks.max_output else quirks


def _allowed_output(words: str, asked: int) -> int:
    """What is left of a balance or of a minute shrinks as the conversation grows, so a quarter of it is kept back."""
    if affordable := _AFFORDABLE.search(words):
        return int(affordable[1]) * 3 // 4
    if per_minute := _PER_MINUTE.search(words):
        excess = int(per_minute[2]) - int(per_minute[1])
        return (asked - excess) * 3 // 4
    if limit := _MODELS_LIMIT.search(words):
        return int(limit[1])
    return asked
