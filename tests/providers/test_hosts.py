"""What single hosts refuse, and the odd things that they send."""

import asyncio
import json

import pytest

from sisyphus_agents.protocol.messages import Message, Reasoning, Text, ToolCall, ToolResult, ToolSchema, text_of
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.schemas import narrowed
from support.model import Failure, Raw
from support.providers import APIS, PNG, user

GEMINI_KEYWORDS = {"type", "description", "default", "enum", "anyOf", "items", "properties", "required", "pattern"}
GEMINI_KEYWORDS |= {"minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"}
TOOLS = (ToolSchema("read", "Reads.", {"type": "object"}),)
SAID = {"choices": [{"delta": {"content": "Hi."}}]}
STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def keywords(node):
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])]
    return set(node).union(*map(keywords, inner))


async def test_gemini_gets_only_the_keywords_that_it_knows(harness):
    harness.script("model-gemini")
    for preset in ("sisyphus", "atlas"):
        await harness.turn(model="local/model-gemini", preset=preset)
    functions = [tool["function"] for one in harness.asked("model-gemini") for tool in one.body["tools"]]
    schemas = [one["parameters"] for one in functions if "parameters" in one]
    assert len(functions) > len(schemas) > 20
    assert all(one["properties"] and keywords(one) <= GEMINI_KEYWORDS for one in schemas)


def test_a_servers_schema_keeps_its_meaning_when_narrowed():
    properties = {
        "title": {"anyOf": [{"type": "string", "format": "uri"}, {"type": "null"}], "default": None},
        "kind": {"const": "file"},
        "level": {"type": ["integer", "null"], "enum": [1, 2], "exclusiveMinimum": 0},
        "rows": {"type": "array", "uniqueItems": True},
    }
    given = {"type": "object", "properties": properties, "required": ["kind", "gone"], "additionalProperties": False}
    assert narrowed(given) == {
        "type": "object",
        "properties": {
            "title": {"type": "string"},
            "kind": {"type": "string", "enum": ["file"]},
            "level": {"type": "integer", "description": "One of: 1, 2"},
            "rows": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["kind"],
    }


@pytest.mark.parametrize(
    ("api", "model", "complaint", "field"),
    [
        ("openai-chat", "main", "Extra inputs are not permitted: stream_options", "stream_options"),
        ("openai-chat", "gpt-oss", "`reasoning_effort` is not supported with this model", "reasoning_effort"),
        ("openai-responses", "gpt-6-sol", "Your organization must be verified for reasoning summaries.", "summary"),
        ("openai-responses", "main", "Unknown parameter: 'prompt_cache_key'.", "prompt_cache_key"),
        ("anthropic", "claude-opus-5", "tools.0.custom.eager_input_streaming: Extra inputs", "eager_input_streaming"),
    ],
)
async def test_an_extra_that_is_refused_is_left_out_for_every_lane(wire, api, model, complaint, field):
    await wire.configure(api).prepare(f"local/{model}")
    wire.server.script(model, *[Failure(400, complaint)] * 2, "Hi.", Failure(400, complaint))

    def ask():
        return wire.ask(model=f"local/{model}", tools=TOOLS, cache_key="k", effort="high", effort_is_default=True)

    assert [error.kind for error in await asyncio.gather(ask(), ask(), return_exceptions=True)] == ["transient"] * 2
    await ask()
    assert [f'"{field}"' in json.dumps(one.body) for one in wire.server.asked(model)] == [True, True, False]
    with pytest.raises(ProviderError) as caught:
        await ask()
    assert caught.value.kind != "transient"


async def test_an_effort_that_the_user_chose_is_not_left_out(wire):
    wire.configure("openai-chat")
    wire.server.script("main", Failure(400, "`reasoning_effort` is not supported with this model"))
    with pytest.raises(ProviderError, match=r"config\.toml"):
        await wire.ask(effort="high")


async def test_a_model_that_cannot_reason_beside_tools_is_told_not_to(wire):
    wire.configure("openai-chat")
    wire.server.script("main", Failure(400, "To use function tools, set reasoning_effort to 'none'."))
    with pytest.raises(ProviderError):
        await wire.ask(tools=TOOLS)
    await wire.ask(tools=TOOLS)
    assert wire.last.body["reasoning_effort"] == "none"


async def test_thinking_that_is_bound_to_other_tools_is_left_out(wire):
    wire.configure("anthropic")
    wire.server.script("main", Failure(400, "Invalid `signature` in `thinking` block. `tools.3` differs."))
    thought = Reasoning("Hm.", {"anthropic": {"type": "thinking", "signature": "SIGNED"}})
    history = user("Hello."), Message("assistant", (thought, Text("Hi.")), "local/main"), user("More.")
    with pytest.raises(ProviderError):
        await wire.ask(*history)
    await wire.ask(*history)
    assert ["SIGNED" in json.dumps(one.body) for one in wire.server.asked()] == [True, False]


@pytest.mark.parametrize(
    "stream",
    [
        [SAID, {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}, "[DONE]"],
        ["null", SAID, STOP],
        ["", SAID, " ", STOP],
        [SAID, STOP, "{half a line"],
    ],
)
async def test_a_whole_reply_in_an_odd_stream_counts(wire, stream):
    wire.configure("openai-chat")
    wire.server.script("main", Raw(stream))
    assert text_of((await wire.ask()).parts) == "Hi."


async def test_a_call_that_the_host_could_not_parse_is_tried_again(wire):
    wire.configure("openai-chat")
    wire.server.script("main", Raw([{"choices": [{"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"}]}]))
    with pytest.raises(ProviderError) as caught:
        await wire.ask()
    assert caught.value.kind == "transient"


@pytest.mark.parametrize("api", APIS)
async def test_an_error_with_status_200_gives_its_reason(wire, api):
    wire.configure(api)
    wire.server.script("main", Failure(200, "Insufficient balance"))
    with pytest.raises(ProviderError, match="Insufficient balance") as caught:
        await wire.ask()
    assert caught.value.kind == "quota"


async def test_a_failed_call_with_an_image_is_not_marked_as_an_error(wire):
    wire.configure("anthropic")
    wire.server.script("main")
    calls = Message("assistant", (ToolCall("a", "read", "{}"), ToolCall("b", "read", "{}")))
    results = ToolResult("a", "Failed.", ok=False), ToolResult("b", "Failed.", ok=False, images=(PNG,))
    await wire.ask(user("Hello."), calls, Message("tool", results))
    assert [block["is_error"] for block in wire.last.body["messages"][-1]["content"]] == [True, False]


@pytest.mark.parametrize("provider", ["deepseek", "local"])
async def test_deepseek_gets_reasoning_content_on_every_assistant_message(wire, provider):
    def strict(request):
        lacking = any(one["role"] == "assistant" and "reasoning_content" not in one for one in request.body["messages"])
        return Failure(400, "The `reasoning_content` in the thinking mode must be passed back.") if lacking else "Hi."

    wire.configure("openai-chat", 'api_key_env = ""', provider)
    wire.server.script("main", then=strict)
    history = user("Hello."), Message("assistant", (Text("Hi."),), "other/model"), user("More.")
    if provider == "local":  # a gateway, which shows what is behind it only by this complaint
        with pytest.raises(ProviderError) as caught:
            await wire.ask(*history)
        assert caught.value.kind == "transient"
    assert text_of((await wire.ask(*history, model=f"{provider}/main")).parts) == "Hi."


@pytest.mark.parametrize(
    ("model", "places"),
    [
        ("mistral/main", {"prompt_cache_key"}),
        ("moonshot/kimi-k3", {"prompt_cache_key"}),
        ("openrouter/main", {"prompt_cache_key", "x-session-id"}),
        ("xai/main", {"x-grok-conv-id"}),
        ("groq/main", set()),
    ],
)
async def test_each_host_gets_the_cache_key_in_its_own_place(wire, model, places):
    provider, name = model.split("/")
    wire.configure("openai-chat", 'api_key_env = ""', provider)
    await wire.ask(model=model, cache_key="talk-1")
    (sent,) = wire.server.asked(name)
    assert {place for place, value in (sent.body | sent.headers).items() if value == "talk-1"} == places


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0}, 0),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"cost": "free"}, None),
        ({"cost": -1}, None),
    ],
)
async def test_a_hosts_own_cost_is_read(wire, usage, cost):
    wire.configure("openai-chat")
    wire.server.script("main", Raw([SAID, STOP | {"usage": {"prompt_tokens": 9} | usage}]))
    assert (await wire.ask()).cost == cost
