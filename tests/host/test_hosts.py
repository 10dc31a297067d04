"""Sessions in a process of their own, and their viewers."""

import asyncio
import json
import sys
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sisyphus_agents.client.client import Client
from sisyphus_agents.client.detached import start_detached
from sisyphus_agents.config import sockets
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.host import wire
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import Answer, Command, Prompt
from sisyphus_agents.protocol.data import kinds_of
from sisyphus_agents.protocol.errors import HostGone, Refusal, UsageError
from support.harness import PATIENCE, eventually, wait_until, write
from support.model import Cut, call


async def first(client, kind, **fields):
    async with asyncio.timeout(PATIENCE):
        async for batch in client.events():
            for event in batch:
                if isinstance(event, kind) and all(getattr(event, key) == value for key, value in fields.items()):
                    return event
    return None


@pytest.fixture
async def opened(harness):
    clients = []

    async def start(**options):
        clients.append(await Client.opened(harness.options(preset="standard", **options), embedded=True))
        return clients[-1]

    yield start
    for client in clients:
        await client.close()


def cards(harness):
    return json.loads(harness.sisyphus("sessions", "--json").stdout)


async def test_a_detached_turn_waits_for_the_user_and_then_holds_no_process(harness):
    harness.home = harness.root / ("long" * 30)  # too long for a socket's address
    harness.home.mkdir()
    harness.script("main", write("new.txt"), "Stored.")
    options = harness.options(home=harness.home, preset="standard", permissions="ask")
    starter = await Client.opened(options)
    await starter.submit(Prompt("Store it."))
    await starter.close(stop=False)
    (host,) = harness.hosts()

    viewer = await Client.attached(options, starter.id)
    asked = await first(viewer, ev.Asked)
    (card,) = await viewer.ask(q.Board())
    assert (card.state, card.asked, card.title) == ("waiting", asked, "Store it.")
    await viewer.submit(Answer(asked.id, "once"))
    await viewer.close(stop=False)
    await eventually(lambda: not host.is_running())
    assert harness.repo.read("new.txt") and not list((harness.home / "data/hosts").iterdir())


def test_a_killed_host_is_seen_and_its_session_goes_on(harness):
    harness.script("main", Cut("halfway", silent=True), "Recovered.")
    id = harness.sisyphus("exec", "--detach", "Think.").stdout.strip()
    wait_until(harness.asked)
    waiting = harness.start("wait", id, "--json")
    assert "open in another process" in harness.sisyphus("exec", "-r", id, "More.").stderr
    harness.hosts()[0].kill()
    assert json.loads(waiting.communicate()[0])["status"] == "interrupted" and waiting.returncode == 130
    assert [(one["state"], one["status"]) for one in cards(harness)] == [("closed", "interrupted")]
    assert harness.sisyphus("exec", "-r", id, "Go on.").stdout == "Recovered.\n"


async def test_a_late_viewer_sees_the_reply_in_progress(harness, opened):
    harness.script("main", Cut("halfway", silent=True))
    owner = await opened()
    await owner.submit(Prompt("Think."))
    await first(owner, ev.Delta)
    viewer = await Client.attached(owner.options, owner.id)
    assert "halfway".startswith((await first(viewer, ev.Delta)).text)
    with pytest.raises(Refusal, match="empty"):
        await viewer.submit(Prompt(" "))
    await viewer.close()
    assert (await first(owner, ev.TurnEnded)).status == "interrupted"


async def test_a_limit_that_comes_too_late_is_refused(harness, opened):
    owner = await opened()
    await owner.submit(Prompt("Think."))
    with pytest.raises(UsageError, match="does not take --max-cost"):
        await start_detached(harness.options(resume=owner.id, max_cost=1), Prompt("More."))


async def test_a_scripts_session_asks_only_while_somebody_is_attached(harness, opened):
    harness.script("main", write("a.txt"))
    script = await opened(unattended=True, permissions="ask")
    viewer = await Client.attached(script.options, script.id)
    await script.submit(Prompt("Write."))
    await first(viewer, ev.Asked)
    assert (await viewer.ask(q.FindSession(script.id))).state == "waiting"
    await viewer.close(stop=False)
    assert (await first(script, ev.Answered)).choice == "absent"


async def test_a_viewer_that_stops_reading_is_dropped_and_holds_nothing_up(harness, opened, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.host.viewer.STALLED_SECONDS", 0.01)
    owner = await opened()
    viewer = await Client.attached(owner.options, owner.id)
    await first(viewer, ev.Configured)
    events = viewer.events(viewer.seq)
    following = asyncio.ensure_future(anext(events))
    await viewer.current_seq()
    viewer._link._writer.transport.pause_reading()
    harness.script("main", "word " * 100_000)
    await owner.submit(Prompt("Talk."))
    assert (await first(owner, ev.TurnEnded)).status == "answered"
    await asyncio.sleep(0.05)
    viewer._link._writer.transport.resume_reading()
    with pytest.raises(HostGone):
        await following
        async for _ in events:
            pass


async def test_a_host_of_another_version_is_named_and_unharmed(opened, monkeypatch):
    owner = await opened()
    monkeypatch.setattr("sisyphus_agents.client.link.__version__", "99.0")
    with pytest.raises(UsageError, match=r"this is 99\.0"):
        await Client.attached(owner.options, owner.id)
    assert await owner.ask(q.Listing("presets"))


async def test_a_sandboxed_command_cannot_reach_its_host(harness, opened):
    owner = await opened()
    if not (await first(owner, ev.Configured)).sandbox:
        pytest.skip("there is no sandbox")
    path = sockets.socket_path(Places.find(harness.repo.path), owner.id)
    code = "import os, socket; s = socket.socket(socket.AF_UNIX); os.chdir({!r}); s.connect({!r}); print(s.recv(999))"
    harness.repo.write({"knock.py": code.format(str(path.parent), path.name)})
    harness.script("main", call("bash", command=f"{sys.executable} knock.py"))
    await owner.submit(Prompt("Knock."))
    assert "No such file" in (await first(owner, ev.ToolFinished)).text
    # Even where the socket is in view.
    argv = ("bwrap", "--unshare-user", "--dev-bind", "/", "/", sys.executable, harness.repo.path / "knock.py")
    knock = await asyncio.create_subprocess_exec(*argv, stdout=asyncio.subprocess.PIPE)
    assert b"cannot be reached from a sandbox" in (await knock.communicate())[0]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.text(st.characters(exclude_characters="\0") | st.just("\udce9")).filter(
        lambda text: not any("\ud800" <= one < "\udc00" for one in text)
    )
)
def test_any_text_crosses_the_wire(text):
    for value in (Prompt(text), q.CheckOutput(text)):
        assert wire.decode_message(wire.frame(None, value)[12:]) == value
    request = wire.Request(1, Options(Path(text)))
    assert wire.decode(wire.frame(request, None)[8:-4], wire.Request) == request


def test_every_command_query_and_answer_can_be_encoded():
    for kind in (*kinds_of(Command), *kinds_of(q.Query)):
        assert msgspec.json.schema(kind)
    for kind in kinds_of(q.Query):
        assert wire._decoder(wire.answer_type(kind))
