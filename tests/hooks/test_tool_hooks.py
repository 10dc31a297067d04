import itertools

import pytest

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.harness import KEY, delegate, intent, write
from support.model import call

BLOCK = "echo chatter; echo 'not on Fridays' >&2; exit 2"


async def test_a_guard_sees_our_calls_under_its_own_names(harness, project):
    project.hook("PreToolUse", project.record, "Bash|Edit|Write")
    (harness.home / "agents").mkdir()
    tools = '["bash", "terminal", "write", "read", "edit", "str_replace_editor"]'
    (harness.home / "agents/all.md").write_text(
        f'+++\ndescription = "All."\nrole = "primary"\ntools = {tools}\n+++\nGo.'
    )
    editor = {"path": "b.txt"}
    calls = [call("bash", command="true", timeout=2), call("terminal", command="echo hi"), write("a.txt")]
    calls += [call("read", path="a.txt"), call("edit", path="a.txt", old="x", new="y")]
    calls += [call("str_replace_editor", command="create", file_text="1\n", **editor)]
    calls += [call("str_replace_editor", command="insert", insert_line=0, insert_text="0", **editor)]
    harness.script("main", calls)
    await project.turn(preset="all")
    a, b = (str(harness.repo.path / name) for name in ("a.txt", "b.txt"))
    assert [(one["tool_name"], one["tool_input"]) for one in project.heard] == [
        ("Bash", {"command": "true", "timeout": 2000}),
        ("Bash", {"command": "echo hi"}),
        ("Write", {"file_path": a, "content": "x\n"}),
        ("Edit", {"file_path": a, "old_string": "x", "new_string": "y"}),
        ("Write", {"file_path": b, "content": "1\n"}),
        ("Edit", {"file_path": b, "old_string": "", "new_string": "0"}),
    ]


async def test_exit_2_blocks_in_lanes_and_scripts(harness, project):
    project.hook("PreToolUse", BLOCK, "Wri.*")
    script = call("run_code", code="await write(path='c.txt', content='x')")
    harness.script("main", [write("a.txt"), script, delegate("general", background=False)])
    harness.script("general", write("b.txt"))
    await project.turn(preset="code")
    blocked = [one for one in project.results if one.text.startswith("Blocked by the user's hook:\nnot on Fridays")]
    assert [(one.agent, bool(one.within)) for one in blocked] == [("main", False), ("main", True), ("general-1", False)]
    assert not any(map(harness.repo.has, ("a.txt", "b.txt", "c.txt")))


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "no way"}}, "no way"),
        ({"decision": "block", "reason": "old style"}, "old style"),
        ({"hookSpecificOutput": {"permissionDecision": "ask"}}, "no user is present"),
        ({"hookSpecificOutput": {"permissionDecision": "allow"}}, "no user is present"),
        ({"continue": False}, "Interrupted"),
    ],
)
async def test_no_json_reply_widens_the_gate(harness, project, reply, told):
    project.reply("PreToolUse", "Write", **reply)
    harness.script("main", [intent(), write("a.txt")])
    await project.turn(permissions="ask")
    assert told in project.results[-1].text and not harness.repo.has("a.txt")


async def test_ask_asks_even_for_a_read(harness, project):
    project.reply("PreToolUse", hookSpecificOutput={"permissionDecision": "ask", "permissionDecisionReason": "Sure?"})
    harness.script("main", call("read", path="README.md"))
    driver = await harness.open(trust=True)
    driver.submit(Prompt("Read."))
    asked = await driver.next(ev.Asked)
    driver.submit(Answer(asked.id, "once"))
    await driver.rest()
    assert asked.detail.startswith("Sure?") and "A small project" in project.results[0].text


async def test_a_rewritten_call_runs_only_as_rewritten(harness, project):
    project.reply("PreToolUse", "Bash", hookSpecificOutput={"updatedInput": {"command": "echo safe"}})
    harness.script("main", [intent(), call("bash", command="touch a.txt")], call("bash", command="echo safe"))
    await project.turn()
    assert '{"command": "echo safe"}' in project.results[1].text and project.results[2].text == "safe"
    assert not harness.repo.has("a.txt")


async def test_a_formatters_change_is_the_agents_and_its_next_edit_works(harness, project):
    project.hook("PostToolUse", 'cd "$CLAUDE_PROJECT_DIR"; echo "# tidy" >>a.txt; echo 1 >b.txt', "Write")
    project.hook("PostToolUse", BLOCK, "Edit")
    harness.script("main", [intent(), write("a.txt")], call("edit", path="a.txt", old="x", new="y"))
    await project.turn()
    assert "+# tidy" in project.results[1].text and "not on Fridays" in project.results[2].text
    assert harness.repo.read("a.txt") == b"y\n# tidy\n"
    assert harness.sisyphus("undo").code == 0 and not harness.repo.has("a.txt") and not harness.repo.has("b.txt")


async def test_a_failed_guard_is_named_at_each_call_and_a_faulty_entry_once(harness, project):
    project.hook("PreToolUse", "./missing.sh")
    project.hook("PreToolUse", "sleep 60", timeout=0.1)
    project.hook("PreToolUse", "true", "(")
    project.hook("PreToolUse", "", type="prompt")
    project.hook("TeammateIdle", "true")
    harness.script("main", call("read", path="README.md"), call("glob", pattern="*"))
    await project.turn()
    for part, tool in itertools.product(("exit code 127", "ended after 0.1 s"), ("Read", "Glob")):
        assert sum(part in notice and f"this {tool} call" in notice for notice in project.notices) == 1
    for part in ("not a regular expression", "type prompt, TeammateIdle"):
        assert sum(part in notice for notice in project.notices) == 1
    assert all(result.ok for result in project.results)


async def test_the_users_own_hooks_need_no_trust_and_get_no_provider_key(harness, project, clean_environment):
    project.hook("PreToolUse", "env >&2; exit 2", **{"if": "Bash(git *)"})
    (harness.repo.path / ".claude").rename(clean_environment / ".claude")
    harness.script("main", [intent(), call("bash", command="true"), call("bash", command="true && git status")])
    await project.turn(trust=False)
    assert project.results[1].ok and "CLAUDE_PROJECT_DIR" in project.results[2].text
    assert KEY not in project.results[2].text
