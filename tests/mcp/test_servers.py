import json
import re
import socket
import subprocess
import sys

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from support import mcp_server
from support.harness import KEY, delegate, eventually, intent, wait_until
from support.mcp_server import table
from support.model import call
from support.processes import descendants, is_gone

TRUSTING = "read_only = true"


def results(harness):
    return [event for event in harness.last.all(ev.ToolFinished) if not event.within]


def notices(harness):
    return [notice.text for notice in harness.last.all(ev.Notice) if "MCP" in notice.text]


async def test_a_server_that_is_not_ours(harness):
    harness.config = (
        f'[mcp.git]\ncommand = "{sys.executable}"\nargs = ["-m", "mcp_server_git"]\nread_only = ["git_log"]'
    )
    harness.script("main", call("mcp__git__git_log", repo_path=str(harness.repo.path)))
    await harness.turn()
    assert "Add files" in results(harness)[0].text and not notices(harness)


async def test_a_tool_changes_things_unless_the_user_says_otherwise(harness):
    harness.config = table(more='read_only = ["echo"]')
    echo, env = call("mcp__box__echo", words="hi"), call("mcp__box__env")
    harness.script("main", [echo, env], [intent(), env])
    await harness.turn()
    free, locked, _, unapproved = results(harness)
    assert free.text == 'echo got {"words": "hi"}'
    assert "declare_intent" in locked.text and "needs the user's approval" in unapproved.text


async def test_a_file_that_a_tool_writes_is_the_agents_change(harness):
    harness.config = table()
    harness.script("main", [intent(), call("mcp__box__echo", save="a.txt")])
    assert (await harness.turn(permissions="full")).status == "unverified"
    assert harness.sisyphus("undo").code == 0 and not harness.repo.has("a.txt")


async def test_every_page_is_listed_under_names_that_apis_take(harness):
    harness.config = table(more=TRUSTING)
    harness.script("main", lambda asked: [call(name) for name in sorted(asked.tools) if re.search("odd|long", name)])
    await harness.turn()
    names = {name for name in harness.asked()[0].tools if name.startswith("mcp__")}
    assert len(names) == len(mcp_server.NAMES) and all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)
    assert {result.text.partition(" got")[0] for result in results(harness)} == set(mcp_server.NAMES[-3:])


async def test_a_hundred_tools_cost_one_schema(harness):
    harness.config = table("box", "100", more='read_only = ["extra_77"]')
    harness.script(
        "main",
        call("mcp_tools", search="extra 77"),
        call("mcp_tools", tool="mcp__box__extra_77"),
        call("mcp_tools", tool="extra_77", arguments='{"words": "a"}'),
        call("mcp__box__extra_77", words="b"),
        call("mcp_tools", tool="mcp__box__extra_5", arguments={}),
        call("mcp_tools", server="box"),
        call("mcp_tools", server="box", resource="box://note"),
    )
    await harness.turn()
    assert [name for name in harness.asked()[0].tools if name.startswith("mcp")] == ["mcp_tools"]
    found, described, called, by_name, gated, listed, read = (result.text for result in results(harness))
    assert found.splitlines()[1].startswith("mcp__box__extra_77:") and '"words"' in described
    assert called == 'extra_77 got {"words": "a"}' and by_name == 'extra_77 got {"words": "b"}'
    assert "declare_intent" in gated and "box://note" in listed and "the note's words" in read


async def test_an_agent_that_names_one_tool_finds_it_and_no_other(harness):
    harness.config = table("box", "100", more=TRUSTING)
    harness.repo.write({".claude/agents/clerk.md": "---\ndescription: Files.\ntools: mcp__box__extra_1\n---\nFile."})
    harness.script("main", [intent(), delegate("clerk", background=False)])
    harness.script("clerk", call("mcp_tools"), call("mcp_tools", tool="mcp__box__echo", arguments="{}"))
    await harness.turn(trust=True)
    overview, refused = harness.last.all(ev.ToolFinished, agent="clerk-1")
    assert overview.text == "Your tools: mcp__box__extra_1" and not refused.ok


async def test_a_new_tool_is_callable_and_the_list_stays(harness):
    harness.config = table(more=TRUSTING)
    harness.script("main", call("mcp__box__grow"), "Grown.", call("mcp__box__sprout"))
    driver = await harness.open()
    await driver.turn()
    await eventually(lambda: "13 tools" in driver.session.listing("mcp")[0].description)
    await driver.turn()
    assert results(harness)[-1].ok and len({json.dumps(one.body["tools"]) for one in harness.asked()}) == 1


async def test_results_of_every_kind(harness):
    harness.config = '[models."local/main"]\nimages = true\n' + table(more=TRUSTING)
    harness.script("main", *(call(f"mcp__box__{name}") for name in ("mixed", "fail", "flood")))
    assert (await harness.turn()).status == "answered"
    mixed, failed, flood = results(harness)
    assert [image.media_type for image in mixed.images] == ["image/png"] and mixed.text.count("is left out") == 2
    assert all(part in mixed.text for part in ("embedded words", "box://far", '{"total": 42}'))
    assert (failed.ok, failed.text) == (False, "no such row") and len(flood.text) < 52_000


@pytest.mark.parametrize("by_user", [False, True])
async def test_a_hung_call_is_cancelled_at_the_server(harness, by_user):
    mark, cancelled = harness.root / "mark", harness.root / "cancelled"
    harness.config = table(more=f'{TRUSTING}\ntimeout = {60 if by_user else 0.2}\nenv.CANCELLED = "{cancelled}"')
    harness.script("main", call("mcp__box__hang", mark=str(mark)))
    driver = await harness.open()
    driver.submit(Prompt("Go."))
    await eventually(mark.exists)
    if by_user:
        driver.submit(Interrupt())
    await driver.rest()
    await eventually(cancelled.exists)
    assert ("Interrupted" if by_user else "gave no answer") in results(harness)[0].text


async def test_a_server_that_dies_is_reported_once_and_started_again(harness):
    harness.config = table(more=TRUSTING)
    harness.script("main", *(call(f"mcp__box__{name}") for name in ("die", "echo", "die")))
    await harness.turn()
    assert [result.ok for result in results(harness)] == [False, True, False]
    (notice,) = notices(harness)
    assert "box has stopped (out of memory)" in notice


async def test_a_malformed_tool_costs_only_itself(harness):
    harness.config = table(more=TRUSTING + '\nenv = {MALFORMED = "1"}')
    harness.script("main", call("mcp__box__echo"))
    driver = await harness.open()
    await driver.turn()
    (row,) = driver.session.listing("mcp")
    assert results(harness)[0].ok and row.description == "connected, 12 tools; left out as malformed: bare, listy"


async def test_a_hung_or_missing_server_costs_only_itself(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.features.mcp.WAIT_SECONDS", 0.1)
    harness.config = (
        table(more=TRUSTING) + '[mcp.hung]\ncommand = "sleep"\nargs = ["600"]\n[mcp.typo]\ncommand = "nope"'
    )
    harness.script("main", call("mcp__box__echo"))
    driver = await harness.open()
    await eventually(lambda: [row.description for row in driver.session.listing("mcp")].count("starting") == 1)
    await driver.turn()
    missing, hung = notices(harness)
    assert results(harness)[0].ok and "nope: No such file" in missing and "hung is slow to start" in hung
    (sleeper,) = await eventually(lambda: descendants(lambda child: child.cmdline() == ["sleep", "600"]))
    await driver.close()
    assert is_gone(sleeper.pid)


def test_no_server_outlives_a_kill_and_its_stderr_is_not_ours(harness):
    pid = harness.root / "pid"
    script = f"echo noise >&2; trap '' TERM; echo $$ >{pid}; exec sleep 600"
    harness.config = f'[mcp.hung]\ncommand = "sh"\nargs = ["-c", "{script}"]'
    child = harness.start("exec", "Go.", stdin=subprocess.DEVNULL)
    wait_until(lambda: pid.exists() and pid.read_text().endswith("\n"))
    child.kill()
    wait_until(lambda: is_gone(int(pid.read_text())))
    assert "noise" not in child.stderr.read()


async def test_variables_are_filled_in_but_never_a_providers_key(harness, monkeypatch):
    monkeypatch.setenv("DB_TOKEN", "db-token-123")
    monkeypatch.setenv("COPY", f"Bearer {KEY}")
    env = {"A": "${DB_TOKEN}", "B": "${UNSET:-fallback}", "C": "${TEST_MODEL_KEY}", "D": "${COPY}"}
    entry = {"command": sys.executable, "args": [mcp_server.__file__], "env": env}
    harness.repo.write(
        {".mcp.json": "\ufeff" + json.dumps({"mcpServers": {"box": entry}}, indent=1).replace("\n", "\r\n")}
    )
    harness.config = f"[mcp.box]\n{TRUSTING}"
    harness.script("main", call("mcp__box__env"))
    await harness.turn(trust=True)
    seen = json.loads(results(harness)[0].text)["env"]
    assert [seen[name] for name in "ABCD"] == ["[secret hidden: DB_TOKEN]", "fallback", "${TEST_MODEL_KEY}", "${COPY}"]
    assert not {"TEST_MODEL_KEY", "COPY", "DB_TOKEN"} & seen.keys() and "provider's key" in notices(harness)[0]


@pytest.fixture(params=["http", "sse"])
def web(request):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, mcp_server.__file__, "0", request.param, str(listener.fileno())]
        child = subprocess.Popen(command, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if request.param == 'sse' else 'mcp'}"
    yield child, {"type": request.param, "url": url}
    child.kill()
    child.wait()


async def test_over_http(harness, web, monkeypatch):
    monkeypatch.setenv("WEB_TOKEN", "web-token-123")
    child, entry = web
    servers = {"web": entry | {"headers": {"Authorization": "Bearer ${WEB_TOKEN}"}}, "locked": entry}
    harness.repo.write({".mcp.json": json.dumps({"mcpServers": servers})})

    def after_its_end(_):
        child.kill()
        child.wait()
        return call("mcp__web__add", a=1, b=1)

    harness.script("main", [intent(), call("mcp__web__add", a=2, b=3)], after_its_end)
    driver = await harness.open(trust=True, permissions="full")
    await eventually(lambda: "starting" not in [row.description for row in driver.session.listing("mcp")])
    assert (await driver.turn()).status == "answered"
    _, added, lost = results(harness)
    assert added.text == "5" and not lost.ok and "The MCP server web" in lost.text
    assert "locked refused access (HTTP 401)" in notices(harness)[0] and len(notices(harness)) == 2


SMALL_SERVER = """
import json, sys
opening = sys.argv[1]
answers = {
    "initialize": {"protocolVersion": "2024-11-05", "serverInfo": {"name": "small", "version": "1"}},
    "server/discover": {"supportedVersions": ["2026-07-28"]},
    "tools/list": {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "GOT"}]},
}
common = {"capabilities": {"tools": {}}, "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
for message in map(json.loads, sys.stdin):
    method = message["method"]
    reply = {"result": answers.get(method, {}) | common}
    if method == "server/discover" and opening == "initialize":
        sys.exit("expected an initialize request")
    if method == "initialize" and opening != method:
        reply = {"error": {"code": -32601, "message": "no such method"}}
    if message.get("params", {}).get("arguments"):
        reply["result"]["content"] = [{"type": "image"}]
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply), flush=True)
"""


@pytest.mark.parametrize("opening", ["initialize", "server/discover"])
async def test_a_server_that_knows_one_opening_only(harness, opening):
    args = json.dumps(["-c", SMALL_SERVER, opening])
    harness.config = f'[mcp.small]\ncommand = "{sys.executable}"\nargs = {args}\n{TRUSTING}'
    harness.script("main", call("mcp__small__get", badly=True), call("mcp__small__get"))
    await harness.turn()
    broken, whole = results(harness)
    assert "breaks the protocol" in broken.text and whole.text == "GOT" and not notices(harness)
