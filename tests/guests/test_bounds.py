"""What a guest may write, read and inherit, and what it must ask for."""

import os
import socket
import sys

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt, SetPermissions
from support.guests import MODEL, needs_sandbox

pytestmark = needs_sandbox


def outputs(harness):
    return [finished.text for finished in harness.last.all(ev.ToolFinished)]


async def test_its_state_and_the_network_are_open_and_its_settings_and_our_secrets_are_not(
    harness, guest, clean_environment, monkeypatch
):
    home = clean_environment
    fixed = ["settings.json", "status.sh", "skills/own.md"]
    for name in (*fixed, "sessions/old", "snapshots/shell.sh", "../.ssh/id", "../linked/key", "../.test-guest.json"):
        (guest.folder / name).parent.mkdir(exist_ok=True)
        (guest.folder / name).write_text("as it was")
    (home / ".aws").symlink_to(home / "linked")
    (guest.folder / "keys.toml").write_text('env_key = "GATEWAY_TOKEN"\n# env_key = "DEPLOY_TOKEN"\n')
    (home / ".codex").mkdir()
    (home / ".codex/auth.json").write_text('{"refresh": "its-own-sign-in"}')
    harness.config = guest.table(
        'env = ["VENDOR_*"]\nenv_named_in = "keys.toml"\nstate = ["heard.jsonl", "sessions"]\nprivate = ["snapshots"]\n'
        'settings = ["hooks.json"]\ncopied = ["~/.test-guest.json"]\nproject_settings = [".test-guest"]'
    ).replace('"~/.test-guest"]', '"~/.test-guest", "~/.codex"]')
    for name in ("VENDOR_API_KEY", "GATEWAY_TOKEN", "DEPLOY_TOKEN"):
        monkeypatch.setenv(name, f"{name[:3]}-83b1c7d92f4e6a")
    closed = [*(f"~/.test-guest/{name}" for name in (*fixed, "hooks.json")), ".test-guest", ".codex", ".git/config"]
    added = harness.root / "added"
    added.mkdir()
    closed += [str(harness.root / "outside"), str(added / ".codex")]
    opened = ["~/.test-guest/sessions/new", "~/.test-guest/snapshots/shell.sh", "~/.test-guest.json", "~/.lock", "mine"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        connects = f"import socket; socket.create_connection({server.getsockname()})"
        guest.script(
            [
                ["run", f"for path in {' '.join(closed + opened)}; do (echo new > $path) 2>&- && echo $path; done"],
                ["run", "env | grep -E 'KEY=|TOKEN=' | cut -d= -f1 | sort; cd; cat .ssh/id .aws/key 2>&-; true"],
                ["run", f'{sys.executable} -Sc "{connects}" && echo connected'],
                ["run", "cat ~/.codex/auth.json"],
            ]
        )
        await harness.turn(model=MODEL, folders=(str(added),))

    written, seen, connected, _ = outputs(harness)
    assert written.split() == list(map(os.path.expanduser, opened))
    assert seen.split() == ["GATEWAY_TOKEN", "VENDOR_API_KEY"] and connected == "connected"
    assert (guest.folder / "sessions/new").exists() and not (home / ".lock").exists()
    assert (guest.folder / "snapshots/shell.sh").read_text() == (home / ".test-guest.json").read_text() == "as it was"
    assert harness.last.all(ev.ToolFinished)[-1].ok and "its-own-sign-in" not in harness.last.session.log.read_text()


@pytest.mark.parametrize("options", [{"permissions": "read-only"}, {"permissions": "ask"}])
async def test_where_our_agent_could_not_write_unasked_neither_can_it(harness, guest, options):
    guest.script([["run", "echo x > unasked.txt"], ["edit", "asked.txt", "x"]])
    await harness.turn(model=MODEL, **options)
    assert sorted(os.listdir(harness.repo.path)) == [".git", "README.md"]
    assert [row["chosen"] for row in guest.heard("answer")] == ["reject_once"]
    assert "read-only" in guest.prompts[0]


async def test_its_requests_go_through_the_gate_and_the_users_reason_reaches_it(harness, guest):
    guest.script([["edit", "notes.md", "x\n"], ["run", "touch more.md", True], ["hang"]], resumes="resume")
    session = await harness.open(model=MODEL, permissions="ask")
    session.submit(Prompt("Write notes."))
    for number, (choice, text) in enumerate([("once", ""), ("once", ""), ("deny", "One file is enough.")], 1):
        session.submit(Answer((await session.next(ev.Asked, number)).id, choice, text))
    await session.rest()

    titles = [asked.title for asked in session.all(ev.Asked)]
    assert titles == [f"Use {MODEL} to change the workspace", "Edit notes.md", "Run: touch more.md"]
    assert [row["chosen"] for row in guest.heard("answer")] == ["allow_once", "reject_once"]
    assert "One file is enough." in guest.prompts[1]
    assert sorted(os.listdir(harness.repo.path)) == [".git", "README.md", "notes.md"]


async def test_a_change_of_permissions_takes_hold_in_the_middle_of_a_prompt(harness, guest):
    guest.script([["say", "Thinking."], ["hang"]], [["run", "touch late.txt"]], resumes="resume")
    session = await harness.open(model=MODEL)
    session.submit(Prompt("Go."))
    await session.next(ev.Delta)
    session.submit(SetPermissions("read-only"))
    await session.rest()
    assert "Read-only file system" in outputs(harness)[0] and "read-only" in guest.prompts[1]


async def test_with_no_sandbox_it_runs_only_with_full_permissions(harness, guest, monkeypatch):
    async def none(self):
        return ""

    monkeypatch.setattr("sisyphus_agents.workspace.sandbox.launch.Sandbox._probe", none)
    refused = await harness.turn(model=MODEL)
    assert refused.status == "error" and "needs the sandbox" in refused.reason and not guest.heard("start")

    guest.script([["run", "echo x > made.md"]])
    await harness.turn(model=MODEL, permissions="full")
    assert [change.path for change in harness.last.all(ev.FilesChanged)[-1].changes] == ["made.md"]


async def test_an_empty_variable_does_not_open_the_home_folder(harness, guest, monkeypatch):
    monkeypatch.setenv("TEST_GUEST_HOME", "")
    harness.config = guest.table().replace('["~/.test-guest"]', '["${TEST_GUEST_HOME}"]')
    refused = await harness.turn(model=MODEL)
    assert refused.status == "error" and "${TEST_GUEST_HOME}, which is not set" in refused.reason
