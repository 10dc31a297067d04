import json
import sys

import pytest

from sisyphus_agents.orchestration.rounds import ALLOWANCES
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from support import mcp_server
from support.harness import delegate, eventually, intent
from support.model import call


async def test_a_blocked_prompt_never_reaches_the_model(harness, project):
    project.hook("SessionStart", "echo on call: Tuesday", "startup")
    project.hook("SessionStart", "echo welcome back", "resume")
    project.hook("UserPromptSubmit", "if grep -q hunter2; then echo a password >&2; exit 2; fi; echo sprint nine")
    driver = await harness.open(trust=True)
    ended = await driver.turn("It is hunter2.")
    assert ended.status == "error" and "a password" in ended.reason and not harness.asked()
    await driver.turn("Hello.")
    (sent,) = (request.text for request in harness.asked())
    assert "sprint nine" in sent and "on call: Tuesday" in sent and "hunter2" not in sent and "welcome" not in sent


async def test_stop_hooks_send_an_agent_back_within_bounds(harness, project):
    project.hook("Stop", f"{project.record}; echo more >&2; exit 2")
    project.hook("SubagentStop", """grep -q '"stop_hook_active":true' || { echo cite it >&2; exit 2; }""", "explore")
    harness.script("main", delegate("explore", background=False))
    harness.script("explore")
    assert (await project.turn()).status == "answered"
    assert [one["stop_hook_active"] for one in project.heard] == [False] + [True] * ALLOWANCES["hook"].rounds
    assert len(harness.asked("explore")) == 2 and "cite it" in harness.asked("explore")[1].news
    assert any("overruled" in notice for notice in project.notices)


async def test_no_hook_outranks_the_users_stop(harness, project):
    project.hook("Stop", f"{project.record}; sleep 60; exit 2")
    driver = await harness.open(trust=True)
    driver.submit(Prompt("Go."))
    await eventually(lambda: project.heard)
    driver.submit(Interrupt())
    assert (await driver.rest()).status == "interrupted" and len(harness.asked()) == 1


@pytest.mark.parametrize("trust", [True, False])
async def test_a_project_written_for_claude_code(harness, project, trust):
    started = harness.root / "started"
    server = {"command": "sh", "args": ["-c", f"touch {started}; exec {sys.executable} {mcp_server.__file__}"]}
    files = {
        "CLAUDE.md": "Tabs, never spaces.",
        ".mcp.json": json.dumps({"mcpServers": {"box": server}}),
        ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Cuts a release.\n---\nTag it first.",
        ".claude/agents/scout.md": "---\nname: scout\ndescription: Scouts.\ntools: Read\nmodel: haiku\n---\nScout.",
        ".claude/commands/fix.md": "Fix issue $ARGUMENTS now.",
        ".claude/hooks/guard.sh": "grep -q marker && { echo guarded >&2; exit 2; }; exit 0",
    }
    harness.repo.write(files)
    project.hook("PreToolUse", 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh', "Bash")
    calls = [call("skill", name="release"), call("mcp__box__echo"), delegate("scout", background=False)]
    harness.script("main", [intent(), call("bash", command="touch marker")], *calls)
    driver = await harness.open(trust=trust, permissions="full")
    assert ("fix" in [command.name for command in driver.session.listing("slashes")]) == trust
    await driver.turn("/fix 12" if trust else "Go.")
    assert [one.ok for one in project.results[1:5]] == [not trust, trust, trust, trust]
    assert started.exists() == trust and harness.repo.has("marker") != trust
    if trust:
        assert all(part in harness.asked()[0].text for part in ("Tabs, never", "Fix issue 12 now", "Cuts a release"))


async def test_session_start_runs_again_after_a_summary(harness, project):
    project.hook("SessionStart", "printf", "compact", args=["%s; $HOME", "remember the freeze"])
    project.hook("Stop", f"{project.record}; exit 2", **{"async": True})
    harness.script("main", call("read", path="README.md"), then="Long. " * 2000)
    harness.script("summarizer", then="A summary.")
    driver = await harness.open(trust=True)
    for text in ("One.", "Two.", "/compact", "Three."):
        await driver.turn(text)
    assert ["remember the freeze; $HOME" in request.text for request in harness.asked()] == [False] * 3 + [True]
    await eventually(lambda: project.heard)
