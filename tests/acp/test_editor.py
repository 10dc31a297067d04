"""`sisyphus acp`, driven by the protocol's own client."""

import asyncio
import base64
import contextlib
import functools
import io
import json
import signal
import socket
import sys

import pytest
from PIL import Image

import acp
from acp import RequestError, schema
from sisyphus_agents.client.client import Client
from sisyphus_tui.acp.agent import AcpAgent
from sisyphus_tui.cli.servers import options_in
from support import mcp_server
from support.harness import PATIENCE, delegate, eventually, intent, write
from support.model import Cut, Failure, Raw, call

PLANNING = [intent(), call("start_plan", request="Set it.")]


def plan(title="Write the value"):
    return call("submit_plan", title="Values", steps=[{"id": "1", "title": title}])


class Editor:
    """Picks the given options in turn. None never answers."""

    def __init__(self, picks):
        self.picks, self.updates, self.requests = list(picks), [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.requests.append((tool_call, options))
        assert any(one.tool_call_id == tool_call.tool_call_id for one in self.all("tool_call"))
        if (pick := self.picks.pop(0)) is None:
            await asyncio.Event().wait()
        outcome = schema.DeniedOutcome() if pick == "dismiss" else schema.AllowedOutcome(option_id=pick)
        return schema.RequestPermissionResponse(outcome=outcome)

    def all(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.all(kind) if update.content.type == "text")

    def call(self, start):
        """The call whose title starts so, and its last update."""
        first = next(one for one in self.all("tool_call") if one.title.startswith(start))
        return first, [one for one in self.all("tool_call_update") if one.tool_call_id == first.tool_call_id][-1]

    async def say(self, *blocks):
        blocks = [schema.TextContentBlock(text=one) if isinstance(one, str) else one for one in blocks]
        async with asyncio.timeout(PATIENCE):
            return await self.agent.prompt(session_id=self.id, prompt=blocks)


@contextlib.asynccontextmanager
async def editing(harness, *picks, servers=(), **options):
    """Over a pair of sockets, as a process of its own would spend most of a test on its imports."""
    harness.script("metis", then="No risk.")
    harness.script("momus", then=call("submit_review", verdict="PASS", findings=[]))
    editor, served = (
        Editor(picks),
        AcpAgent(
            functools.partial(options_in, harness.options(cwd=harness.root, **options)),
            await Client.start(harness.options(), embedded=True),
        ),
    )
    ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
    with contextlib.redirect_stdout(sys.stdout):  # the agent replaces it
        speaking = asyncio.create_task(acp.run_agent(served, *reversed(theirs)))
        editor.agent = agent = acp.connect_to_agent(editor, *reversed(ours))
        try:
            editor.about = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            editor.session = await agent.new_session(cwd=str(harness.repo.path), mcp_servers=list(servers))
            editor.id = editor.session.session_id
            yield editor
        finally:
            await served.close()
            await agent.close()
            ours[1].close()
            await speaking
            theirs[1].close()


async def test_a_turn_with_a_lane_a_question_a_plan_and_a_permission_and_its_replay(harness):
    harness.config = '[checks]\ntests = "grep -qx good value.txt"'
    harness.script("explore", call("read", path="README.md"), "FOUND")
    harness.script(
        "main",
        delegate("explore", background=False),
        call("ask_user_question", question="Which value?", options=["BAD ONE", "GOOD ONE"]),
        PLANNING,
        plan(),
        write("value.txt", "good\n"),
        call("complete_step", id="1"),
        "It is set.",
    )
    path = str(harness.repo.path / "value.txt")
    async with editing(harness, "option-2", "approve", "once", allow=("grep",)) as editor:
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="ask")
        answer = await editor.say("Set it.")
        assert (answer.stop_reason, answer.field_meta["status"]) == ("end_turn", "verified")
        assert "GOOD ONE" in harness.asked()[2].news
        _, (approval, _), (permission, options) = editor.requests
        assert "Write the value" in approval.content[0].content.text and "PASS" in approval.content[0].content.text
        assert (permission.content[0].path, permission.content[0].new_text) == (path, "good\n")
        assert {"allow_once", "reject_once"} <= {one.kind for one in options}
        assert editor.all("current_mode_update")[-1].current_mode_id == "ask"
        assert "plan" in [one.name for one in editor.all("available_commands_update")[0].available_commands]
        assert not editor.all("user_message_chunk")

        for replayed in (False, True):
            assert editor.text().count("It is set.") == 1 and "**verified**" in editor.text()
            started, ended = editor.call("write")
            assert (started.kind, started.locations[0].path, ended.status) == ("edit", path, "completed")
            assert (ended.content[0].old_text, ended.content[0].new_text) == (None, "good\n")
            lane = editor.call("Lane explore-1")[1]
            assert lane.status == "completed" and "FOUND" in lane.content[0].content.text
            assert editor.call("explore-1: read")[0].kind == "read"
            assert [(one.content, one.status) for one in editor.all("plan")[-1].entries] == [
                ("Write the value", "completed")
            ]
            if not replayed:
                await editor.agent.close_session(session_id=editor.id)
                (listed,) = (await editor.agent.list_sessions(cwd=str(harness.repo.path))).sessions
                editor.updates.clear()
                loaded = await editor.agent.load_session(cwd=listed.cwd, session_id=listed.session_id, mcp_servers=[])
        assert editor.text("user_message_chunk") == "Set it." and loaded.modes.current_mode_id == "ask"
        assert len(editor.requests) == 3
        assert (await editor.say("Thanks.")).field_meta["status"] == "answered"


async def test_the_next_message_answers_a_question_or_comments_on_a_plan(harness):
    harness.script("main", call("ask_user_question", question="Name?"), PLANNING, plan(), plan("Shorter"), "Dropped.")
    async with editing(harness, "write", "revise", "reject") as editor:
        for words in ("Set it.", "MY NAME", "MY COMMENT"):
            assert (await editor.say(words)).stop_reason == "end_turn"
    news = [request.news for request in harness.asked()]
    assert "answered: MY NAME" in news[1] and "MY COMMENT" in news[3] and "rejected" in news[4]
    assert editor.all("plan")[-1].entries == []


async def test_only_a_known_option_grants_and_a_dismissed_plan_is_asked_again(harness):
    writes = [write("a.txt"), write("b.txt"), write("c.txt")]
    harness.script("main", intent(), writes, PLANNING, plan(), "It still waits.", "Dropped.")
    async with editing(harness, "deny", "dismiss", "unheard-of", "dismiss", "reject", permissions="ask") as editor:
        assert (await editor.say("Set it.")).stop_reason == "cancelled"
        assert (await editor.say("Well?")).stop_reason == "end_turn"
    assert not editor.picks and not list(harness.repo.path.glob("*.txt"))
    assert editor.call("write")[1].status == "failed"


async def test_cancel_errors_and_settings(harness):
    harness.script("main", Cut("Thinking", silent=True), [intent(), write("a.txt")], Failure(401, "NO SUCH THING"))
    harness.script("model-other", call("todo_write", todos=[{"text": "Look", "state": "done"}]), "From the other.")
    async with editing(harness, None, permissions="ask") as editor:
        agent, id = editor.agent, editor.id
        await agent.set_config_option(config_id="preset", session_id=id, value="standard")
        for under_way in (lambda: "Thinking" in editor.text(), lambda: editor.requests):
            turn = asyncio.create_task(editor.say("Work."))
            await eventually(under_way)
            await agent.cancel(session_id=id)
            assert (await turn).stop_reason == "cancelled"
        assert not harness.repo.has("a.txt") and editor.call("write")[1].status == "failed"
        with pytest.raises(RequestError, match="NO SUCH THING"):
            await editor.say("Work.")

        changed = await agent.set_config_option(config_id="model", session_id=id, value="local/model-other")
        assert [one.current_value for one in changed.config_options] == ["ask", "local/model-other", "standard"]
        await editor.say("Work.")
        assert "From the other." in editor.text() and editor.all("plan")[-1].entries[0].content == "Look"

        for refused, words in [
            (agent.set_session_mode(session_id=id, mode_id="wild"), "no mode"),
            (agent.set_config_option(config_id="model", session_id=id, value="x"), "PROVIDER/MODEL"),
            (agent.prompt(session_id="nothing", prompt=[]), "No session"),
            (agent.new_session(cwd=str(harness.root / "nowhere"), mcp_servers=[]), "not a folder"),
            (agent.load_session(cwd=str(harness.repo.path), session_id="", mcp_servers=[]), "has no session"),
            (editor.say(), "empty"),
            (editor.say(schema.AudioContentBlock(data="", mime_type="audio/wav")), "Audio"),
        ]:
            with pytest.raises(RequestError, match=words):
                await refused


async def test_images_files_and_thoughts(harness):
    harness.config = '[models."local/main"]\nimages = true'
    deltas = [({"reasoning_content": "PONDER"}, None), ({"content": "Seen."}, None), ({}, "stop")]
    harness.script(
        "main", Raw([{"choices": [{"index": 0, "delta": one, "finish_reason": end}]} for one, end in deltas])
    )
    (linked := harness.repo.path / "my notes.txt").write_text("LINKED TEXT")
    Image.new("RGB", (2, 2)).save(picture := io.BytesIO(), "PNG")
    data = base64.b64encode(picture.getvalue()).decode()
    buffer = schema.TextResourceContents(uri=(harness.repo.path / "README.md").as_uri(), text="UNSAVED TEXT")
    async with editing(harness) as editor:
        with pytest.raises(RequestError, match="image"):
            await editor.say(schema.ImageContentBlock(data="AAAA", mime_type="image/png"))
        await editor.say(
            "Compare",
            schema.ResourceContentBlock(name="notes", uri=linked.as_uri()),
            schema.ImageContentBlock(data=data, mime_type="image/png"),
            schema.EmbeddedResourceContentBlock(resource=buffer),
        )
    (request,) = harness.asked()
    assert all(part in request.text for part in ("LINKED TEXT", "UNSAVED TEXT", data))
    assert (editor.text("agent_thought_chunk"), editor.text()) == ("PONDER", "Seen.")


async def test_the_editors_mcp_servers_are_used(harness):
    server = schema.McpServerStdio(name="box", command=sys.executable, args=[mcp_server.__file__], env=[])
    harness.script("main", [intent(), call("mcp__box__echo", text="HEARD")])
    async with editing(harness, servers=[server], permissions="full") as editor:
        await editor.say("Echo.")
    assert editor.about.agent_capabilities.mcp_capabilities.http
    assert editor.call("mcp__box__echo")[1].status == "completed" and "HEARD" in harness.asked()[1].news


@pytest.mark.parametrize("ending", ["stdin", "signal"])
def test_stdout_is_protocol_alone_and_the_end_closes_the_session(harness, ending):
    harness.script("main", Cut("Thinking", silent=True))
    process = harness.start("acp")

    def ask(id, method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}), file=process.stdin)
        process.stdin.flush()
        return json.loads(process.stdout.readline())

    print("{not json", file=process.stdin, flush=True)
    assert json.loads(process.stdout.readline())["error"]["code"] == -32700
    assert ask(1, "initialize", protocolVersion=1)["result"]["agentCapabilities"]["loadSession"]
    assert ask(2, "no/such")["error"]["code"] == -32601
    id = ask(3, "session/new", cwd=str(harness.repo.path), mcpServers=[])["result"]["sessionId"]  # before any update
    ask(4, "session/prompt", sessionId=id, prompt=[{"type": "text", "text": "Work."}])
    assert any("agent_message_chunk" in line and json.loads(line) for line in process.stdout)
    if ending == "signal":
        process.send_signal(signal.SIGTERM)
        process.wait(PATIENCE)
    rest, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors) == (0, "")
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in rest.splitlines())
    (log,) = harness.home.rglob(f"{id}.jsonl")
    ended = [event for event in map(json.loads, log.read_text().splitlines()) if event["type"] == "turn_ended"]
    assert [event["status"] for event in ended] == ["interrupted"]


async def test_the_verdict_lists_the_examples(harness):
    example = {"name": "The value", "quote": "value.txt must say good", "command": "grep -qx good value.txt"}
    harness.config = '[checks]\ntests = "test -f value.txt"'
    harness.script("tester", then=call("submit_examples", examples=[example]))
    harness.script("main", [intent(), write("value.txt", "good\n")])
    async with editing(harness) as editor:
        await editor.say("The file value.txt must say good.")
        assert "“value.txt must say good” by the tester (The value): failed before, passes now" in editor.text()
