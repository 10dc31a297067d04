"""Each suggested model gets what its host needs, and a refusal that can be mended is."""

import json
import typing

import pytest
from openai.types.responses import ResponseError

from sisyphus_agents.protocol.messages import Message, Reasoning, Text, ToolSchema
from sisyphus_agents.providers.base import ProviderError
from sisyphus_agents.providers.failures import classify
from support.model import Failure, Raw
from support.providers import user

TOOLS = (ToolSchema("read", "Reads.", {"type": "object"}),)
SHIPPED = {"effort": "high", "effort_is_default": True}
STOP = {"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}
IN_FLIGHT = "This request would exceed your available credits given your current in-flight requests."


def host(wire, model, *replies, api="openai-chat", more=""):
    """Point a built-in provider at the scripted server. Return a function that lists the requests so far."""
    provider, _, name = model.partition("/")
    wire.configure(api, f'api_key_env = ""\n{more}', provider)
    wire.server.script(name, *replies)
    return lambda: wire.server.asked(name)


async def failure(asking):
    with pytest.raises(ProviderError) as caught:
        await asking
    return caught.value


@pytest.mark.parametrize(
    ("model", "asked", "expected"),
    [
        ("groq/openai/gpt-oss-120b", {}, {"max_completion_tokens": 16384}),
        ("groq/qwen/qwen3.8-27b", {"thinking": False}, {"reasoning_effort": "none"}),
        ("openrouter/anthropic/claude-opus-5.6", {}, {"max_tokens": 32000}),
        ("openrouter/anthropic/claude-opus-5.6", {"thinking": False}, {"reasoning": {"effort": "low"}}),
        ("zai/glm-5.4", SHIPPED | {"tools": TOOLS}, {"reasoning_effort": "high", "tool_stream": True}),
        ("zai/glm-5.4", {"effort": "none"}, {"reasoning_effort": "low", "thinking": None, "tool_stream": None}),
        ("mistral/mistral-large-4", SHIPPED, {"reasoning_effort": "high"}),
        ("mistral/mistral-large-4", {"thinking": False}, {"reasoning_effort": "low"}),
        ("xai/grok-4.7", {"effort": "max"}, {"reasoning_effort": "xhigh"}),
        ("xai/grok-4.3", {"thinking": False}, {"reasoning_effort": "none"}),
        ("xai/grok-4.20-reasoning", SHIPPED, {"reasoning_effort": None}),
        ("qwen/qwen3.7-plus", {"effort": "high"}, {"enable_thinking": True, "reasoning_effort": None}),
        ("qwen/qwen3.8-max", SHIPPED, {"enable_thinking": True, "reasoning_effort": "xhigh"}),
        ("deepseek/deepseek-v4-pro", {"effort": "low"}, {"reasoning_effort": "high"}),
    ],
)
async def test_a_model_gets_the_fields_that_it_takes(wire, model, asked, expected):
    sent = host(wire, model)
    await wire.ask(model=model, **asked)
    assert {name: sent()[0].body.get(name) for name in expected} == expected


async def test_our_output_limit_leaves_room_in_a_small_window(wire):
    sent = host(wire, "openrouter/small", more='[models."openrouter/small"]\ncontext_window = 32000')
    await wire.ask(model="openrouter/small")
    assert sent()[0].body["max_tokens"] == 4000


@pytest.mark.parametrize(
    ("refusal", "limit"),
    [
        (Failure(402, "You requested up to 16000 tokens, but can only afford 8000."), 6000),
        (Failure(413, "Request too large on tokens per minute (TPM): Limit 8000, Requested 20000"), 3000),
        (Failure(400, "`max_tokens` must be less than or equal to `8192`"), 8192),
        (Failure(400, "max_tokens: 16000 > 4096, which is the maximum allowed number of output tokens"), 4096),
    ],
)
async def test_an_output_limit_that_is_too_high_is_lowered(wire, refusal, limit):
    sent = host(wire, "openrouter/main", refusal)
    error = await failure(wire.ask(model="openrouter/main"))
    assert error.kind == "transient" and f"within {limit:,} tokens" in str(error)
    await wire.ask(model="openrouter/main")
    assert [request.body["max_tokens"] for request in sent()] == [16000, limit]


@pytest.mark.parametrize(("affordable", "more"), [(900, ""), (8000, '[models."openrouter/main"]\nmax_output = 9000')])
async def test_a_limit_is_not_lowered_to_nothing_nor_if_it_is_the_users(wire, affordable, more):
    host(wire, "openrouter/main", Failure(402, f"You can only afford {affordable}."), more=more)
    assert (await failure(wire.ask(model="openrouter/main"))).kind == "quota"


async def test_a_model_that_must_think_gets_its_lowest_effort(wire):
    sent = host(wire, "openrouter/main", Failure(400, "Reasoning is mandatory for this endpoint."))
    assert (await failure(wire.ask(model="openrouter/main", thinking=False))).kind == "transient"
    await wire.ask(model="openrouter/main", thinking=False)
    assert [request.body["reasoning"] for request in sent()] == [{"enabled": False}, {"effort": "minimal"}]


async def test_a_key_for_several_workspaces_is_told_how_to_name_one(wire):
    host(wire, "anthropic/main", Failure(400, "anthropic-workspace-id is required for this key"), api="anthropic")
    error = await failure(wire.ask(model="anthropic/main"))
    assert error.kind == "fatal" and "under [providers.anthropic], add headers = { anthropic-workspace-id" in str(error)


async def test_claude_is_told_to_drop_stale_thinking_unless_a_gateway_refuses_that(wire):
    model = "anthropic/claude-opus-5-6"
    refusal = Failure(400, "thinking.adaptive.block_binding: Extra inputs are not permitted")
    sent = host(wire, model, refusal, api="anthropic", more='headers = { anthropic-beta = "mine" }')
    assert (await failure(wire.ask(model=model))).kind == "transient"
    await wire.ask(model=model)
    first, second = sent()
    assert first.body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert first.headers["anthropic-beta"] == "mine,thinking-binding-controls-2026-08-01"
    assert second.body["thinking"] == {"type": "adaptive", "display": "summarized"}
    assert second.headers["anthropic-beta"] == "mine"


def thought(seal):
    reasoning = Reasoning("Hm.", {"anthropic": {"type": "thinking", "signature": seal}})
    return Message("assistant", (reasoning, Text("Hi.")), "local/main")


async def test_refused_reasoning_stays_out_after_a_restart_and_newer_reasoning_goes_back(wire):
    host(wire, "local/main", Failure(400, "Invalid `signature` in `thinking` block"), api="anthropic")
    history = [user("Hello."), thought("OLD-SEAL"), user("More.")]
    await failure(wire.ask(*history))
    reply = await wire.ask(*history)
    history += [Message("assistant", reply.parts, "local/main"), user("Again."), thought("NEW-SEAL"), user("And?")]
    wire.configure("anthropic")  # a new process knows only what is in the log
    await wire.ask(*history)
    assert "OLD-SEAL" not in wire.last.text and "NEW-SEAL" in wire.last.text


async def test_only_the_first_reply_after_a_refusal_cuts_off_reasoning(wire):
    host(wire, "local/main", Failure(400, "Invalid `signature` in `thinking` block"), api="anthropic")
    history = [user("Hello."), thought("OLD-SEAL"), user("More.")]
    await failure(wire.ask(*history))
    for later in ([user("Again."), thought("NEW-SEAL"), user("And?")], [user("Last.")]):
        history += [Message("assistant", (await wire.ask(*history)).parts, "local/main"), *later]
    await wire.ask(*history)
    assert "OLD-SEAL" not in wire.last.text and "NEW-SEAL" in wire.last.text


async def test_mistral_gets_its_thinking_back_with_the_signature(wire):
    pieces = [{"thinking": [{"type": "text", "text": "Hm."}]}, {"thinking": [], "signature": "SEAL"}]
    thinking = [{"choices": [{"delta": {"content": [{"type": "thinking", **piece}]}}]} for piece in pieces]
    sent = host(wire, "mistral/main", Raw([*thinking, STOP]))
    reply = await wire.ask(model="mistral/main")
    await wire.ask(user("Hello."), Message("assistant", reply.parts, "mistral/main"), model="mistral/main")
    block = sent()[1].body["messages"][2]["content"][0]
    assert block == {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}], "signature": "SEAL"}


def test_of_the_codes_of_a_failed_response_only_three_are_retried():
    codes = typing.get_args(ResponseError.model_fields["code"].annotation)
    retried = {code for code in codes if classify(None, {"code": code, "message": "No."}).kind == "transient"}
    assert retried == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}


@pytest.mark.parametrize(
    ("status", "body", "headers", "kind", "wait"),
    [
        (402, IN_FLIGHT, {}, "transient", None),
        (402, IN_FLIGHT, {"retry-after": "120"}, "transient", 120),
        (402, {"message": IN_FLIGHT, "metadata": {"headers": {"Retry-After": "5"}}}, {}, "transient", 5),
        (402, "Payment required", {"retry-after": "2"}, "transient", 2),
        (402, "Payment required", {"retry-after": "3600"}, "quota", 3600),
        (402, "Payment required", {}, "quota", None),
        (403, "Slow down", {"retry-after": "3"}, "transient", 3),
        (401, "No", {"retry-after": "3"}, "fatal", None),
        (429, "Usage limit reached. Please retry after 6 seconds.", {}, "transient", 6),
        (429, "Please try again in 250ms.", {}, "transient", 0.25),
        (429, "Please try again in 7m12s.", {}, "quota", 432),
        (413, "Request too large on tokens per minute", {"retry-after": "9"}, "overflow", None),
        (500, "It cannot be done.", {"x-should-retry": "false"}, "fatal", None),
        (501, "Not implemented", {}, "fatal", None),
        (None, {"type": "permission_error", "message": "No."}, {}, "fatal", None),
        (None, {"type": "not_found_error", "message": "No."}, {}, "fatal", None),
        (None, {"type": "api_error", "message": "The image service is down."}, {}, "transient", None),
    ],
    ids=lambda value: json.dumps(value)[:24],
)
def test_what_may_pass_is_retried_and_what_lasts_is_not(status, body, headers, kind, wait):
    error = classify(status, body, headers)
    assert (error.kind, error.retry_after) == (kind, wait)
