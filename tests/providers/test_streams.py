"""Replies as servers stream them, and what goes back."""

import asyncio

import pytest

from sisyphus_agents.protocol.messages import Message, ToolCall, ToolResult, ToolSchema, Usage, calls_of, text_of
from sisyphus_agents.providers.base import ProviderError
from support.model import Call, Cut, Failure, Garbled, Raw, Truncated, call
from support.providers import APIS, PNG, user

every_api = pytest.mark.parametrize("api", APIS)


def chunks(*deltas, usage=None):
    body = [{"choices": [{"delta": delta}]} for delta in deltas]
    return Raw([*body, {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}, "[DONE]"])


def items(*output, usage=None):
    done = [{"type": "response.output_item.done", "output_index": i, "item": item} for i, item in enumerate(output)]
    return Raw([*done, {"type": "response.completed", "response": {"status": "completed", "usage": usage}}])


def blocks(*content, stop="end_turn", usage=None):
    events = [{"type": "message_start", "message": {"usage": usage}}]
    for index, (block, *deltas) in enumerate(content):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    ending = {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 7}}
    return Raw([*events, ending, {"type": "message_stop"}])


@every_api
async def test_text_and_calls_make_a_round_trip(wire, api):
    wire.configure(api)
    wire.server.script("main", ["Läuft.", call("read", path="a"), call("glob")])
    reply = await wire.ask(tools=(ToolSchema("read", "Reads.", {"type": "object"}),))
    calls = calls_of(reply.parts)
    assert [(one.name, one.arguments) for one in calls] == [("read", '{"path": "a"}'), ("glob", "{}")]
    assert text_of(reply.parts) == "".join(text for kind, text in wire.deltas if kind == "text") == "Läuft."
    assert (wire.last.tools, reply.cut, reply.usage.output) == ({"read"}, False, 100)
    result = Message("tool", (ToolResult(calls[0].id, "caf\udce9", images=(PNG,)),))
    await wire.ask(user("Hello."), Message("assistant", reply.parts, "local/main"), result)
    assert all(piece in wire.last.news for piece in ("caf?", PNG.data, "interrupted"))


@every_api
@pytest.mark.parametrize("broken", [Cut(call("write", path="a")), Cut("Hal", silent=True), Garbled("Hi"), Raw([])])
async def test_a_broken_stream_is_transient(wire, api, broken):
    wire.configure(api, "[limits]\nstall_seconds = 0.2")
    wire.server.script("main", broken)
    with pytest.raises(ProviderError) as caught:
        await wire.ask()
    assert caught.value.kind == "transient"


@every_api
async def test_the_token_limit_marks_a_reply_as_cut(wire, api):
    wire.configure(api)
    wire.server.script("main", Truncated(Call("write", '{"pa')), Call("write", '{"pa'))
    assert [(await wire.ask()).cut, (await wire.ask()).cut] == [True, False]


async def test_a_cut_call_that_claims_to_be_complete_is_cut(wire):
    wire.configure("openai-responses")
    wire.server.script("main", items({"type": "function_call", "call_id": "c", "name": "write", "arguments": "{"}))
    assert (await wire.ask()).cut


@every_api
async def test_a_silent_stream_can_be_cancelled(wire, api):
    wire.configure(api)
    wire.server.script("main", Cut("Hal", silent=True))
    task = asyncio.create_task(wire.ask())
    while not wire.deltas:
        await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert text_of((await wire.ask()).parts) == "Done."


SEALED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SEAL"}
ANSWER = {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Hi"}]}
THINKING = ({"type": "thinking", "thinking": ""}, {"thinking": "Hm"}, {"signature": "SEAL"})
SIGNED = blocks(THINKING, ({"type": "text", "text": "Hi"},))
DETAIL = {"type": "reasoning.text", "index": 0}
GOOGLE = {"id": "a", "function": {"name": "ls"}, "extra_content": {"google": {"thought_signature": "SEAL"}}}


@pytest.mark.parametrize(
    ("api", "stream", "echo"),
    [
        ("anthropic", SIGNED, '{"type": "thinking", "signature": "SEAL", "thinking": "Hm"}'),
        (
            "anthropic",
            blocks(({"type": "redacted_thinking", "data": "SEAL"},), ({"type": "text", "text": "Hi"},)),
            '{"type": "redacted_thinking", "data": "SEAL"}',
        ),
        ("openai-responses", items(SEALED, ANSWER), '"phase": "commentary"'),
        ("openai-chat", chunks({"reasoning_content": "SEAL"}, {"content": "Hi"}), '"reasoning_content": "SEAL"'),
        ("openai-chat", chunks({"tool_calls": [GOOGLE]}), '"thought_signature": "SEAL"'),
        (
            "openai-chat",
            chunks({"content": [{"type": "thinking", "thinking": [{"text": "SEAL"}]}]}, {"content": "Hi"}),
            '"type": "thinking"',
        ),
        (
            "openai-chat",
            chunks(
                {"reasoning_details": [DETAIL | {"text": "H"}]},
                {"content": "Hi", "reasoning_details": [DETAIL | {"text": "m", "signature": "SEAL"}]},
            ),
            '"text": "Hm", "signature": "SEAL"',
        ),
    ],
)
async def test_reasoning_goes_back_to_its_own_model_only(wire, api, stream, echo):
    wire.configure(api)
    wire.server.script("main", stream)
    parts = (await wire.ask()).parts
    await wire.ask(user("Hello."), Message("assistant", parts, "local/main"))
    assert echo in wire.last.text and "SEAL" in wire.last.text
    await wire.ask(user("Hello."), Message("assistant", parts, "local/other"))
    assert echo not in wire.last.text and "SEAL" not in wire.last.text


async def test_reasoning_that_is_no_longer_accepted_is_left_out(wire):
    wire.configure("anthropic")
    wire.server.script("main", SIGNED, Failure(400, "Invalid `signature` in `thinking` block"))
    history = (user("Hello."), Message("assistant", (await wire.ask()).parts, "local/main"))
    with pytest.raises(ProviderError) as caught:
        await wire.ask(*history)
    await wire.ask(*history)
    assert caught.value.kind == "transient" and "SEAL" not in wire.last.text


async def test_a_model_that_turns_out_to_take_no_images_gets_a_note(wire):
    models = wire.configure("openai-chat")
    wire.server.script("main", Failure(400, "This model does not support image input"))
    with pytest.raises(ProviderError) as caught:
        await wire.ask(Message("user", (PNG,)))
    await wire.ask(Message("user", (PNG,)))
    assert caught.value.kind == "transient" and not models.info("local/main").images
    assert "left out" in wire.last.news and PNG.data not in wire.last.text


async def test_calls_without_index_or_fresh_id_are_told_apart(wire):
    wire.configure("openai-chat")
    pieces = [{"id": name, "function": {"name": "ls", "arguments": "{}"}} for name in ("old", "b", "")]
    wire.server.script("main", chunks({"tool_calls": pieces}))
    reply = await wire.ask(user("Hello."), Message("assistant", (ToolCall("old", "ls", "{}"),)))
    assert len({one.id for one in calls_of(reply.parts)} - {"old", ""}) == 3


async def test_a_character_split_between_chunks_is_whole_and_missing_usage_is_estimated(wire):
    wire.configure("openai-chat")
    wire.server.script("main", chunks({"content": "\ud83d"}, {"content": "\ude00"}))
    reply = await wire.ask(user("word " * 800))
    assert text_of(reply.parts) == "😀" and 1000 <= reply.usage.input < 1100


CACHED = {"cached_tokens": 60, "cache_write_tokens": 30}


@pytest.mark.parametrize(
    ("api", "stream"),
    [
        ("openai-chat", chunks(usage={"prompt_tokens": 100, "total_tokens": 107, "prompt_tokens_details": CACHED})),
        ("openai-responses", items(usage={"input_tokens": 100, "output_tokens": 7, "input_tokens_details": CACHED})),
        (
            "anthropic",
            blocks(usage={"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}),
        ),
    ],
)
async def test_input_includes_cached_tokens(wire, api, stream):
    wire.configure(api)
    wire.server.script("main", stream)
    assert (await wire.ask()).usage == Usage(100, 7, 60, 30)


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
SPENT = {"type": "response.failed", "response": {"error": {"code": "insufficient_quota", "message": "Spent"}}}


@pytest.mark.parametrize(
    ("api", "stream", "kind", "words"),
    [
        ("anthropic", blocks(stop="refusal"), "fatal", "refused"),
        ("anthropic", blocks(stop="model_context_window_exceeded"), "overflow", "window"),
        ("anthropic", Raw([OVERLOADED]), "transient", "Overloaded"),
        ("openai-responses", Raw([SPENT]), "quota", "Spent"),
        ("openai-chat", Raw([{"error": {"code": 402, "message": "Pay"}}]), "quota", "Pay"),
        ("openai-chat", Raw([{"choices": [{"finish_reason": "content_filter"}]}]), "fatal", "filter"),
    ],
)
async def test_failures_inside_a_stream(wire, api, stream, kind, words):
    wire.configure(api)
    wire.server.script("main", stream)
    with pytest.raises(ProviderError, match=words) as caught:
        await wire.ask()
    assert caught.value.kind == kind
