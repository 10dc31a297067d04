"""Any log, once repaired, is a request that its API takes."""

import json
import random

import pytest

from sisyphus_agents.config.schema import ModelFacts, Provider
from sisyphus_agents.protocol.messages import Image, Message, Reasoning, Text, ToolCall, ToolResult
from sisyphus_agents.providers.base import Request
from sisyphus_agents.providers.history import repair
from sisyphus_agents.providers.models import ADAPTERS
from sisyphus_agents.providers.quirks import quirks_of
from support.providers import APIS, PNG, user
from support.wire import history_fault

TEXTS = ["", " \n", "hi", "\udce9", "好"]
IDS = ["", "a", "b", "functions.read:0", "x" * 90, "é|\udce9"]
ARGUMENTS = ["", "{}", '{"a": 1}', '{"a', "[]", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}', "\udce9", "[" * 5000]
IMAGES = [PNG, Image("image/png", "not an image"), Image("image/png", ""), Image("image/png", "éééé")]
NATIVES = {
    "anthropic": {"type": "thinking", "signature": "s"},
    "openai-chat": {"field": "reasoning_content"},
    "openai-responses": {"type": "reasoning", "encrypted_content": "e"},
}


def any_message(dice):
    pick, role = dice.choice, dice.choice(["user", "assistant", "tool"])
    if role == "tool":
        return Message(role, (ToolResult(pick(IDS), pick(TEXTS), images=tuple(dice.sample(IMAGES, pick([0, 2])))),))
    if role == "user":
        return Message(role, tuple(pick([Text(pick(TEXTS)), pick(IMAGES)]) for _ in range(dice.randrange(3))))
    parts = [
        pick(
            [
                Text(pick(TEXTS)),
                Reasoning(pick(TEXTS), pick([None, NATIVES])),
                ToolCall(pick(IDS), pick(["read", "", "a.b c"]), pick(ARGUMENTS)),
            ]
        )
        for _ in range(dice.randrange(5))
    ]
    return Message(role, tuple(parts), pick(["local/main", "local/other"]))


def quirks(api, model="local/main"):
    return quirks_of(model, Provider(api=api, base_url="http://localhost"), ModelFacts())


def sent(api, messages, model="local/main"):
    steps = repair(messages, model, known := quirks(api, model))
    body = ADAPTERS[api].body(Request(model, "", ()), steps, known) | {"max_tokens": 1}
    return json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))


@pytest.mark.parametrize(("api", "wire_name"), list(zip(APIS, ["chat", "responses", "messages"], strict=True)))
def test_any_history_is_valid_and_keeps_what_each_step_sent(api, wire_name):
    dice, key = random.Random(7), "input" if wire_name == "responses" else "messages"
    for _ in range(300):
        log = [any_message(dice) for _ in range(dice.randrange(12))]
        whole = sent(api, log)
        assert history_fault(wire_name, whole) is None, log
        for end in (index for index, message in enumerate(log) if message.role == "assistant"):
            earlier = sent(api, log[:end])[key]
            assert whole[key][: len(earlier)] == earlier, log


def test_results_find_their_calls_past_a_users_message():
    calls = Message("assistant", (ToolCall("a", "ls", "{}"), ToolCall("a", "ls", "{}")))
    results = [Message("tool", (ToolResult("a", text),)) for text in ("one", "two")]
    last = repair([user("Go."), calls, results[0], user("Wait."), results[1]], "local/main", quirks("anthropic"))[-1]
    assert ([result.text for result in last.results], last.said) == (["one", "two"], [Text("Wait.")])


def test_an_image_is_sent_as_what_it_is_or_not_at_all():
    shown = Message("user", (Image("image/jpeg", PNG.data), Image("image/png", "AAAA")))
    image, note = repair([shown], "local/main", quirks("anthropic"))[0].said
    assert image == PNG and "unreadable" in note.text


def test_another_models_calls_are_dressed_for_strict_hosts():
    log = [user("Go."), Message("assistant", (ToolCall("toolu_0123456789", "ls", "{}"),), "a/b"), user("Stop.")]
    mistral = sent("openai-chat", log, "mistral/large")["messages"]
    assert [message["role"] for message in mistral] == ["user", "assistant", "tool", "assistant", "user"]
    assert len(mistral[2]["tool_call_id"]) == 9
    assert "reasoning_content" in sent("openai-chat", log, "deepseek/flash")["messages"][1]
    assert "extra_content" in sent("openai-chat", log, "gemini/gemini-4")["messages"][1]["tool_calls"][0]
