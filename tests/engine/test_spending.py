"""What the budget counts, and how long a request is tried."""

import asyncio
from types import SimpleNamespace

import pytest

from sisyphus_agents.loop import requests
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_tui.state import View
from support.model import Cut, Failure, Raw, call

DOLLAR_A_REPLY = '[models."local/main"]\ninput_price = 0\noutput_price = 10000'
WORDS = "word " * 80  # a hundred tokens, by the estimate


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
async def test_broken_replies_count_and_a_refused_request_does_not(harness, api):
    harness.api, harness.config = api, DOLLAR_A_REPLY
    harness.script("main", Failure(500, "down"), then=Cut(WORDS))
    assert ((await harness.turn(max_cost=1.5)).status, len(harness.asked())) == ("limit", 3)
    assert View.of(harness.last.events).spend.cost == 2
    assert (await harness.open(latest=True)).session.cost == 2


async def test_a_reply_that_the_user_stops_counts(harness):
    harness.config = DOLLAR_A_REPLY
    harness.script("main", Cut(WORDS, silent=True))
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    await driver.next(ev.Delta)
    driver.submit(cmd.Interrupt())
    assert (await driver.rest()).status == "interrupted" and driver.session.cost >= 0.5


async def test_a_hosts_own_cost_counts(harness):
    function = {"name": "read", "arguments": '{"path": "README.md"}'}
    choice = {"delta": {"tool_calls": [{"id": "a", "function": function}]}, "finish_reason": "tool_calls"}
    harness.script("main", Raw([{"choices": [choice], "usage": {"prompt_tokens": 9, "cost": 5.0}}]))
    assert ((await harness.turn(max_cost=1)).status, harness.last.session.cost) == ("limit", 5)
    assert not harness.last.all(ev.Notice)


@pytest.mark.parametrize(("config", "warnings"), [("[limits]\nmax_cost = 3", 1), ("", 0)])
async def test_a_limit_that_cannot_hold_is_named_once(harness, config, warnings):
    harness.config = config
    harness.script("main", call("read", path="README.md"))
    await harness.turn()
    assert ["no known price" in one.text for one in harness.last.all(ev.Notice)] == [True] * warnings


async def test_the_default_limit_is_named_too_for_a_host_that_is_not_local(harness, monkeypatch, loopback_only):
    monkeypatch.setenv("HTTP_PROXY", harness.model.url)
    monkeypatch.setattr("support.model.APIS", {"http://far.invalid/v1/chat/completions": "chat"})
    harness.config = '[providers.far]\napi = "openai-chat"\nbase_url = "http://far.invalid/v1"'
    assert (await harness.turn(model="far/main")).status == "answered"
    assert "$20.00 cannot hold" in harness.last.all(ev.Notice)[0].text


async def test_a_rate_limit_that_names_no_wait_is_tried_for_over_a_minute(harness, monkeypatch):
    monkeypatch.setattr(requests, "FIRST_DELAY", 0.5)
    monkeypatch.setattr(requests, "asyncio", SimpleNamespace(sleep=lambda _: asyncio.sleep(0)))
    harness.script("main", *[Failure(429, "Rate limit exceeded")] * 5)
    assert (await harness.turn()).status == "answered"
    assert sum(one.delay for one in harness.last.all(ev.Retrying)) > 60


async def test_a_safety_stop_goes_neither_back_nor_to_a_fallback(harness):
    harness.config = '[agents.standard]\nfallback = ["local/model-b"]'
    harness.script("main", call("read", path="README.md"), Failure(400, "Blocked.", "misalignment_policy_violation"))
    ended = await harness.turn(preset="standard")
    assert (ended.status, len(harness.asked()), harness.asked("model-b")) == ("error", 2, [])
    assert "safety system" in ended.reason
