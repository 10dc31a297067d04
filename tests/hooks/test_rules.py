from support.harness import delegate, intent, write
from support.model import call


def bash(command):
    return call("bash", command=command)


async def test_denied_commands_however_they_are_written(harness, project):
    project.rules(deny=["Bash(git tag:*)", "Bash(uname *)"], ask=["Bash(date)"])
    denied = ["git tag", "true && git -C . tag v1", "A=1 uname -a", "echo $(/bin/uname)", "env uname", "sh -c 'uname'"]
    harness.script("main", [intent(), *map(bash, [*denied, "date", "echo git tags uname"])])
    await project.turn()
    *refused, asked, allowed = project.results[1:]
    assert len(refused) == len(denied) and all("settings deny" in result.text for result in refused)
    assert "no user is present" in asked.text and allowed.ok


async def test_denied_paths_by_any_tool(harness, project):
    harness.repo.commit({"vault/deep/a.txt": "needle hidden", "open.txt": "needle open", "src/vault/b.txt": "free"})
    (harness.repo.path / "link").symlink_to("vault")
    project.rules(deny=["Read(./vault/**)", "Edit(*.lock)", "Task(oracle)", "WebSearch"])
    denied = [call("read", path="vault/deep/a.txt"), call("read", path="link/deep/a.txt"), bash("cat vault/*/a.txt")]
    denied += [write("src/uv.lock"), bash("echo x > UV.LOCK"), delegate("oracle")]
    harness.script("main", [intent(), *denied], call("read", path="src/vault/b.txt"), call("grep", pattern="needle"))
    await project.turn()
    *refused, free, searched = project.results[1:]
    assert len(refused) == len(denied) and all("settings deny" in result.text for result in refused)
    assert free.ok and searched.text == "open.txt:1:needle open"


async def test_rules_hold_before_trust_but_hooks_do_not(harness, project):
    harness.repo.commit({"vault/a.txt": "hush"})
    project.rules(deny=["Read(./vault/**)"], ask=["Bash(date)"])
    project.hook("PreToolUse", project.record)
    harness.script("main", [call("read", path="vault/a.txt"), bash("date"), bash("true")])
    await project.turn(trust=False, preset="standard")
    assert [result.ok for result in project.results] == [False, False, True] and not project.heard


async def test_a_scoped_tool_is_not_the_whole_tool(harness, project):
    head = "description: Reviews.\ntools: Bash(git diff:*), Bash(git log:*), Write(docs/**)"
    harness.repo.write({".claude/agents/critic.md": f"---\n{head}\n---\nReview."})
    allowed = [bash("git diff HEAD && git log -1"), write("docs/a.md")]
    refused = [*map(bash, ["touch a", "git diff; touch a", "git diff $(touch a)", "git diff > a"]), write("a")]
    harness.script("main", [intent(), delegate("critic", background=False)])
    harness.script("critic", allowed + refused)
    await project.turn()
    assert [one.ok for one in project.results if one.agent == "critic-1"] == [True] * 2 + [False] * 5
    assert not harness.repo.has("a")


async def test_guards_that_would_not_apply_are_named(harness, project):
    agent = "---\ndescription: Reads.\nhooks:\n  PreToolUse: []\n---\nRead."
    harness.repo.write({".claude/settings.local.json": '{\n"hooks": }', ".claude/agents/reader.md": agent})
    project.rules(deny=["Bash(rm"])
    await project.turn()
    for part in ("line 2, column 10", "'Bash(rm' must be written", "own hooks are not run"):
        assert any(part in notice for notice in project.notices)


async def test_the_programs_checks_pass_the_same_rules_and_hooks(harness, project):
    harness.config = '[checks]\ndenied = "touch by-check"\nallowed = "true"'
    project.rules(deny=["Bash(touch:*)"])
    project.hook("PreToolUse", project.record, "Bash")
    step = {"id": "1", "title": "Mark it", "check": "touch by-step"}
    plan = [call("start_plan", request="Mark it."), call("submit_plan", title="Mark it", steps=[step])]
    harness.script("main", *plan, write("a.txt"), call("complete_step", id="1"))
    assert (await project.turn(preset="standard", approve_plan=True)).status == "failed"
    assert not harness.repo.has("by-step") and not harness.repo.has("by-check")
    assert "settings deny" in project.results[-1].text
    assert {one["tool_input"]["command"] for one in project.heard} == {"true"}
