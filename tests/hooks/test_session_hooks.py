from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.harness import delegate, eventually, write
from support.model import Failure, call


def heard(project, *keys):
    return [tuple(one.get(key) for key in ("hook_event_name", *keys)) for one in project.heard]


async def test_a_failed_call_is_heard_whether_it_ran_or_gave_up(harness, project):
    project.hook("PostToolUseFailure", f"{project.record}; echo see the runbook >&2; exit 2", "Bash|Read")
    harness.script("main", call("bash", command="true"), call("bash", command="exit 7"), call("read", path="gone"))
    await project.turn(preset="standard")
    assert [one["tool_name"] for one in project.heard] == ["Bash", "Read"]
    assert "Exit code 7" in project.heard[0]["error"] and "does not exist" in project.heard[1]["error"]
    assert ["runbook" in one.news for one in harness.asked()] == [False, False, True, True]


async def test_a_hook_can_deny_a_permission_but_not_grant_it_and_waits_are_announced(harness, project, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.features.hooks.around_session.IDLE_SECONDS", 0)
    for matcher, decision in (("Bash", {"behavior": "deny", "message": "Not today"}), ("Write", {"behavior": "allow"})):
        project.reply("PermissionRequest", matcher, hookSpecificOutput={"decision": decision})
    project.hook("Notification", project.record)
    harness.script("main", call("bash", command="touch made"), write("a.txt"))
    driver = await harness.open(trust=True, permissions="ask", preset="standard")
    driver.submit(Prompt("Go."))
    asked = await driver.next(ev.Asked)
    await eventually(lambda: project.heard)
    driver.submit(Answer(asked.id, "deny"))
    await eventually(lambda: len(project.heard) == 2)
    assert "a.txt" in asked.title and "Not today" in harness.asked()[1].news and not harness.repo.has("made")
    assert [one["notification_type"] for one in project.heard] == ["permission_prompt", "idle_prompt"]


async def test_a_lanes_start_a_failed_turn_and_the_sessions_end(harness, project):
    project.reply("SubagentStart", "explore", hookSpecificOutput={"additionalContext": "Mind the vendor folder"})
    for event in ("SubagentStart", "StopFailure", "SessionEnd"):
        project.hook(event, project.record, **{"async": event == "SessionEnd"})
    harness.script("main", delegate("explore", background=False), Failure(401, "Bad key."))
    harness.script("explore", call("read", path="README.md"))
    assert (await project.turn()).status == "error"
    assert harness.asked("explore")[-1].text.count("vendor folder") == 1
    assert heard(project, "agent_type", "error", "reason") == [
        ("SubagentStart", "explore", None, None),
        ("StopFailure", None, "unknown", None),
        ("SessionEnd", None, None, "other"),
    ]


async def test_hooks_surround_a_summary_and_can_block_one_that_was_asked_for(harness, project):
    project.hook("PreCompact", "grep -q keep-all && { echo not now >&2; exit 2; }; exit 0", "manual")
    project.hook("PreCompact", project.record)
    project.hook("PostCompact", project.record)
    harness.script("summarizer", then="THE-SUMMARY")
    driver = await harness.open(trust=True)
    await driver.turn()
    assert "not now" in (await driver.turn("/compact keep-all")).reason and not driver.all(ev.Compacted)
    await driver.turn("/compact tests")
    assert heard(project, "trigger", "custom_instructions")[1:] == [
        ("PreCompact", "manual", "tests"),
        ("PostCompact", "manual", None),
    ]
    assert "THE-SUMMARY" in project.heard[-1]["compact_summary"]
