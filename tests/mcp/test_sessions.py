"""Where a server runs, and what becomes of a call when its session has expired."""

import itertools
import json
import sys
import threading

import pytest

from sisyphus_agents.features.mcp import server as mcp_server
from sisyphus_agents.protocol import events as ev
from support.model import call
from support.site import site

ABOUT = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
TOOLS = {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]}
TELLS_ITS_FOLDER = f"""
import json, os, sys
answers = {{"initialize": {ABOUT}, "tools/list": {TOOLS}}}
answers["tools/call"] = {{"content": [{{"type": "text", "text": os.getcwd()}}]}}
for message in map(json.loads, sys.stdin):
    if "id" in message:
        print(json.dumps({{"jsonrpc": "2.0", "id": message["id"], "result": answers[message["method"]]}}), flush=True)
"""
NOT_FOUND = (404, {}, {"error": "gone"})
BAD_REQUEST = (400, {}, {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No valid session ID"}})
GET = call("mcp__shop__get")


def texts(harness):
    return [event.text for event in harness.last.all(ev.ToolFinished)]


def notices(harness):
    return [notice.text for notice in harness.last.all(ev.Notice) if "MCP" in notice.text]


async def run_in(harness, cwd):
    entry = {"command": sys.executable, "args": ["-c", TELLS_ITS_FOLDER], "cwd": cwd}
    harness.repo.write({"back end/keep": "", ".mcp.json": json.dumps({"mcpServers": {"shop": entry}})})
    harness.config = "[mcp.shop]\nread_only = true"
    harness.script("main", GET)
    await harness.turn(trust=True)


@pytest.mark.parametrize("cwd", ["back end", "${CLAUDE_PROJECT_DIR}/back end"])
async def test_a_server_runs_in_its_cwd(harness, cwd):
    await run_in(harness, cwd)
    assert texts(harness) == [str(harness.repo.path.resolve() / "back end")]


async def test_a_cwd_that_is_missing_is_named(harness):
    await run_in(harness, "front end")
    assert "its cwd, front end, is not a folder" in notices(harness)[0]


class Shop:
    """An MCP server over HTTP. Clearing its sessions is a restart."""

    def __init__(self, refusal, *, takes_calls=True):
        self.refusal, self.takes_calls = refusal, takes_calls
        self.sessions = set()
        self.numbers = itertools.count()
        self.calls = []

    def __call__(self, visit):
        if visit.method != "POST":
            return 405, {}, []
        message, headers = visit.body, {}
        if message["method"] == "initialize":
            headers["mcp-session-id"] = f"session-{next(self.numbers)}"
            self.sessions.add(headers["mcp-session-id"])
        elif visit.headers["mcp-session-id"] not in self.sessions:
            return self.refusal
        if "id" not in message:
            return 202, {}, []
        result = {"initialize": ABOUT, "tools/list": TOOLS}.get(message["method"])
        if message["method"] == "tools/call":
            if not self.takes_calls:
                return self.refusal
            self.calls.append(message)
            result = {"content": [{"type": "text", "text": "In stock."}]}
        return 200, headers, {"jsonrpc": "2.0", "id": message["id"], "result": result}


@pytest.mark.parametrize("refusal", [NOT_FOUND, BAD_REQUEST], ids=["404", "400"])
async def test_calls_outlast_a_restart_and_each_runs_once(harness, refusal):
    shop = Shop(refusal)

    def after_a_restart(_):
        shop.sessions.clear()
        return [call("mcp__shop__get", row=row) for row in range(3)]

    with site(shop) as server:
        harness.config = f'[mcp.shop]\nurl = "{server.url}/mcp"\nread_only = true'
        harness.script("main", GET, after_a_restart)
        await harness.turn()
    assert texts(harness) == ["In stock."] * 4 and len(shop.calls) == 4
    assert shop.sessions == {"session-1"} and not notices(harness)


async def test_a_server_that_forgets_every_session_is_given_up(harness):
    with site(Shop(NOT_FOUND, takes_calls=False)) as server:
        harness.config = f'[mcp.shop]\nurl = "{server.url}/mcp"\nread_only = true'
        harness.script("main", GET)
        await harness.turn()
    assert "forgets each session at once, so the call did not run" in texts(harness)[0]


async def test_a_call_that_was_running_when_the_session_expired_is_not_sent_again(harness, monkeypatch):
    monkeypatch.setattr(mcp_server, "_LAST_ANSWERS_SECONDS", 0)
    shop, begun, released = Shop(NOT_FOUND), threading.Event(), threading.Event()

    def answer(visit):
        if b'"slow"' in visit.content:
            shop.sessions.clear()
            begun.set()
            released.wait()
        elif b'"quick"' in visit.content:
            begun.wait()
        return shop(visit)

    with site(answer) as server:
        harness.config = f'[mcp.shop]\nurl = "{server.url}/mcp"\nread_only = true'
        harness.script("main", [call("mcp__shop__get", pace=pace) for pace in ("slow", "quick")])
        try:
            await harness.turn()
        finally:
            begun.set()
            released.set()
    quick, slow = sorted(texts(harness))
    assert quick == "In stock." and "forgot its session during the call. The call may have acted" in slow
    assert sum(b'"slow"' in visit.content for visit in server.visits) == 1
