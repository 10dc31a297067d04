"""Requests fit the SDKs' own types, and a process loads only the SDK that it uses."""

import collections.abc
import functools
import re
import subprocess
import sys
import types
import typing

import pytest
from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types import Model as ClaudeModel
from anthropic.types.beta import message_create_params as beta_params
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types import ChatModel
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from typing_extensions import get_type_hints, is_typeddict

from sisyphus_agents.config.files import read_toml
from sisyphus_agents.config.sources import BUILT_IN
from sisyphus_agents.protocol.messages import Message, Reasoning, Text, ToolCall, ToolResult, ToolSchema, text_of
from sisyphus_agents.providers.base import ProviderError
from support.providers import APIS, PNG, user
from support.site import STREAM, as_stream, site

HOSTS = read_toml(BUILT_IN)["providers"]
BODY_TYPES = {
    "anthropic": MessageCreateParamsStreaming,
    "openai-chat": CompletionCreateParamsStreaming,
    "openai-responses": ResponseCreateParamsStreaming,
}
TOOLS = (ToolSchema("read", "Reads.", {"type": "object", "properties": {"path": {"type": "string"}}}),)
THOUGHT = Reasoning(
    "Hm.",
    {
        "anthropic": {"type": "thinking", "signature": "SEAL"},
        "openai-responses": {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "SEAL"},
    },
)
TUNINGS = [{}, {"effort": "high"}, {"effort": "max"}, {"thinking": False, "temperature": 0.2}]


def faults(value, kind, place="body"):
    """List where the value departs from the type. Unlike pydantic, this also finds unknown keys and looks in lists."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return faults(value, arguments[0], place)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, option, place) for option in arguments), key=len)
    if origin is typing.Literal:
        return [] if value in arguments else [f"{place} = {value!r}"]
    if is_typeddict(kind) and isinstance(value, dict):
        return table_faults(value, fields_of(kind), place)
    if origin in (list, collections.abc.Iterable):
        if not isinstance(value, list):
            return [f"{place} is no list"]
        return [fault for item in value for fault in faults(item, arguments[0], f"{place}[]")]
    fits = not is_typeddict(kind) and isinstance(value, origin or kind)
    return [] if fits else [f"{place} is no {kind}"]


@functools.cache
def fields_of(kind):
    return get_type_hints(kind, include_extras=True)


def table_faults(table, fields, place):
    required = {name for name, kind in fields.items() if typing.get_origin(kind) is typing.Required}
    found = [f"{place}.{name} is missing" for name in required - table.keys()]
    for name, value in table.items():
        found += faults(value, fields[name], f"{place}.{name}") if name in fields else [f"{place}.{name} is unknown"]
    return found


def conversation(model):
    """It holds each kind of part that is ever sent."""
    calls = (ToolCall("a", "read", '{"path": "a"}'), ToolCall("b", "read", "{}"))
    results = (ToolResult("a", "Read.", images=(PNG,)), ToolResult("b", "Failed.", ok=False))
    return (
        Message("user", (Text("Hello."), PNG)),
        Message("assistant", (THOUGHT, Text("I will read."), *calls), model),
        Message("tool", results),
        Message("assistant", (Text("Done."),), model),
        user("More."),
    )


@pytest.mark.parametrize(
    ("api", "name"),
    [
        *(("anthropic", name) for name in [*HOSTS["anthropic"]["models"], "claude-opus-4-5"]),
        *(("openai-responses", name) for name in HOSTS["openai"]["models"]),
        ("openai-chat", HOSTS["openai"]["models"][0]),
    ],
)
async def test_a_request_fits_the_sdks_type(wire, api, name):
    vendor = api.partition("-")[0]
    wire.configure(api, 'api_key_env = ""', vendor)
    model = f"{vendor}/{name}"
    for tuning in TUNINGS:
        await wire.ask(*conversation(model), model=model, tools=TOOLS, cache_key="k", **tuning)
        sent = wire.server.asked(name)[-1]
        if api == "anthropic":  # The SDK's types have no temperature, which only this older version of the API takes.
            assert sent.headers["anthropic-version"] == "2023-06-01"
            sent.body.pop("temperature", None)
        kind = beta_params.MessageCreateParamsStreaming if "anthropic-beta" in sent.headers else BODY_TYPES[api]
        assert faults(sent.body, kind) == []


def test_the_comparison_with_a_type_finds_what_is_wrong():
    body = {"model": "m", "stream": True, "colour": 1, "messages": [{"role": "robot", "content": "Hi."}]}
    assert faults(body, MessageCreateParamsStreaming) == [
        "body.max_tokens is missing",
        "body.colour is unknown",
        "body.messages[].role = 'robot'",
    ]


def test_the_sdks_know_the_suggested_models():
    claudes = {name for literal in typing.get_args(ClaudeModel) for name in typing.get_args(literal)}
    assert set(HOSTS["anthropic"]["models"]) <= claudes - DEPRECATED_MODELS.keys()
    assert set(HOSTS["openai"]["models"]) <= set(typing.get_args(ChatModel))


@pytest.mark.parametrize(("api", "loaded"), [("anthropic", "anthropic"), ("openai-chat", "openai")])
def test_only_the_sdk_in_use_is_loaded_and_only_once_it_is_needed(api, loaded):
    program = f"""
import sys
import sisyphus_agents.engine.check, sisyphus_agents.engine.doctor, sisyphus_agents.host.host
from sisyphus_agents.providers.clients import load_sdk
print(*{{"anthropic", "openai"}} & sys.modules.keys())
load_sdk({api!r})
print(*{{"anthropic", "openai"}} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"\n{loaded}\n"


@pytest.mark.parametrize(("api", "dialect"), list(zip(APIS, ["chat", "responses", "messages"], strict=True)))
async def test_an_address_keeps_its_query_and_keep_alives_are_passed_over(wire, api, dialect):
    def answer(visit):
        return 200, STREAM, [b"retry: 100\n\n", b"event: ping\ndata: alive\n\n", *as_stream(dialect)]

    with site(answer) as server:
        wire.configure_table(f'api = "{api}"\nbase_url = "{server.url}/team/v1/?version=2"')
        assert text_of((await wire.ask()).parts) == "Hi."
    path, _, query = server.visits[-1].path.partition("?")
    assert path.startswith(f"/team/v1/{dialect}") and query == "version=2"
    assert "x-stainless-os" not in server.visits[-1].headers


@pytest.mark.parametrize("api", APIS)
async def test_an_error_that_only_its_events_name_marks_gives_its_reason(wire, api):
    with site(lambda visit: (200, STREAM, [b"event: error\ndata: Insufficient balance\n\n"])) as server:
        wire.configure(api, url=server.url)
        with pytest.raises(ProviderError, match="Insufficient balance"):
            await wire.ask()


async def test_a_messages_stream_needs_no_event_names(wire):
    unnamed = [re.sub(rb"(?m)^event:.*\n", b"", event) for event in as_stream("messages")]
    answers = [[b"data:\n\n", *unnamed, b"data: [DONE]\n\n"], [b'data: {"error": "Insufficient balance"}\n\n']]
    with site(lambda visit: (200, STREAM, answers[0])) as server:
        wire.configure("anthropic", url=server.url)
        assert text_of((await wire.ask()).parts) == "Hi."
        del answers[0]
        with pytest.raises(ProviderError, match="Insufficient balance"):
            await wire.ask()
