"""A guest that fails gets a clear line with the remedy, loses nothing, and leaves no process."""

import json

import pytest

from sisyphus_agents.config.layers import load
from sisyphus_agents.engine.doctor import examine
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.errors import Refusal, UsageError
from support.guests import MODEL, needs_sandbox, processes_with

pytestmark = needs_sandbox
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def shell_guest(script, name="shell"):
    return f"[guests.{name}]\ncommand = {json.dumps(['sh', '-c', script])}\nsign_in = 'shell login'\n"


def answers(*messages):
    """Return a script that gives these answers to the first requests, and then stays."""
    lines = [json.dumps({"jsonrpc": "2.0", "id": id} | message) for id, message in enumerate(messages)]
    return "".join(f"read line; echo '{line}'; " for line in lines) + "sleep 4322"


GREETING = {"result": {"protocolVersion": 1}}
FAULTS = {
    "exits": (f"echo No GPU for {TOKEN} >&2; exit 3", "exited with code 3. Its last words: No GPU for"),
    "leaves-a-child": ("sleep 4322 & exit 3", "exited with code 3"),
    "silent": ("sleep 4322", "was silent for 2 seconds, and was stopped. Check that `command`"),
    "floods": ("yes Usage: agent", "wrote something that is not ACP: Usage: agent. Update it"),
    "endless-line": ("cat /dev/zero", "not ACP: a line of more than"),
    "other-version": (answers({"result": {"protocolVersion": 9}}), "speaks version 9 of the ACP protocol"),
    "wrong-answer": (answers(GREETING, {"result": {}}), "not ACP: sessionId"),
    "not-signed-in": (answers(GREETING, {"error": {"code": -32000}}), "is not signed in. Run `shell login`"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.sample(every=2)
async def test_a_guest_that_cannot_start(harness, fault):
    script, expected = FAULTS[fault]
    harness.config = shell_guest(script) + "[limits]\nstall_seconds = 2\n" * (fault == "silent")
    session = await harness.open(model="guest/shell")
    ended = await session.turn()
    assert ended.status == "error" and ended.reason.startswith("guest/shell ") and expected in ended.reason
    assert TOKEN not in session.session.log.read_text() and not processes_with("sleep 4322")


async def test_a_death_in_mid_turn_loses_neither_words_nor_changes(harness, guest):
    steps = [
        ["print", "a stray log line\n\n"],
        ["run", "echo x > half.md"],
        ["say", "So far"],
        ["die", "Out of memory"],
    ]
    guest.script(steps)
    session = await harness.open(model=MODEL)
    ended = await session.turn("Write HALF.")
    assert (ended.status, ended.text) == ("error", "So far")
    assert "exited with code 7. Its last words: Out of memory. Its changes so far are kept." in ended.reason
    assert [change.path for change in session.all(ev.FilesChanged)[-1].changes] == ["half.md"]

    assert (await session.turn("Go on.")).text == "Done."
    assert "Write HALF." in guest.prompts[1] and "So far" in guest.prompts[1]


async def test_a_missing_guest_is_named_with_how_to_get_it(harness, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(UsageError, match=r"needs the program codex-acp.*npm install -g @zed-industries/codex-acp"):
        await harness.open(model="guest/codex")
    with pytest.raises(UsageError, match="no guest is called 'nobody'"):
        await harness.open(model="guest/nobody")


def test_a_project_cannot_define_a_guest(harness):
    harness.repo.commit({".sisyphus/config.toml": '[guests.claude]\nenv = ["*"]\n'})
    config = load(harness.options(trust=True))
    assert "*" not in config.settings.guests["claude"].env and "[guests] is ignored" in config.warnings[0]


async def test_doctor_tries_each_guest_and_sends_no_prompt(harness, guest):
    harness.config += shell_guest("echo Broken >&2") + "[guests.absent]\ncommand = ['no-such-agent']\n"
    found = {item.text.split()[0]: item async for item in examine(harness.options()) if item.topic == "guest"}
    assert found[MODEL].level == "ok" and "scripted 1.0" in found[MODEL].text and not guest.prompts
    assert found["guest/shell"].level == found["guest/absent"].level == "fault"
    assert "Broken" in found["guest/shell"].text and "no-such-agent" in found["guest/absent"].text


async def test_what_needs_our_tools_is_refused(harness, guest):
    session = await harness.open(model=MODEL)
    for name in ("plan", "goal", "compact"):
        with pytest.raises(Refusal, match=MODEL):
            session.submit(Prompt(f"/{name} Ship it."))
