"""Commands written for Claude Code: their shell snippets, and names that a built-in has."""

import random
import subprocess

import pytest

from sisyphus_agents.catalog.skills import MarkdownCommand
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from support.harness import eventually
from support.model import call


async def test_a_snippets_output_takes_its_place_and_a_typed_one_stays_text(harness, project):
    body = "On !`git branch --show-current`, wow!`x`\n```!\necho $1\necho two\n```\nDo $ARGUMENTS"
    harness.repo.write({".claude/commands/ship.md": body.replace("\n", "\r\n")})
    assert (await project.turn("/ship one !`touch typed`")).status == "answered"
    sent = harness.asked()[0].body["messages"][-1]["content"]
    assert "On main, wow!`x`\none\ntwo\nDo one !`touch typed`" in str(sent) and not harness.repo.has("typed")


@pytest.mark.parametrize("by", ["user", "model"])
async def test_the_gate_judges_each_snippet(harness, project, by):
    project.rules(deny=["Bash(touch:*)"])
    project.hook("PreToolUse", project.record, "Bash")
    harness.repo.write({".claude/skills/look/SKILL.md": "First !`touch made` then !`echo $((6*7))nd` end"})
    harness.script("main", call("skill", name="look") if by == "model" else "Done.")
    await project.turn("/look" if by == "user" else "Go.")
    sent = harness.asked()[-1].news
    assert "deny Bash(touch:*)" in sent and "then 42nd end" in sent and not harness.repo.has("made")
    assert [one["tool_input"]["command"] for one in project.heard] == ["echo $((6*7))nd"]


async def test_a_stop_ends_a_snippet_and_sends_nothing(harness, project):
    harness.repo.write({".claude/commands/slow.md": f"!`touch {harness.root}/began; sleep 600`"})
    driver = await harness.open(trust=True, permissions="full", preset="standard")
    driver.submit(Prompt("/slow"))
    await eventually((harness.root / "began").exists)
    driver.submit(Interrupt())
    assert (await driver.rest()).status == "interrupted" and not harness.asked()
    assert [one.ok for one in project.results] == [False]


def test_an_argument_is_never_shell_code():
    chance, script, expected = random.Random(1), [], []
    line = """printf '%s|' "it's $ARGUMENTS" '"$ARGUMENTS' "$(printf %s $ARGUMENTS)" $ARGUMENTS"""
    command = MarkdownCommand("c", "", f"```!\n# don't\n{line}\n```")
    for _ in range(200):
        word = "x" + "".join(chance.choices([*"'\"\\`$;*#a", "$(id)", "$1"], k=chance.randrange(6)))
        script.append(command.expand(word)[1].command)
        expected.append(f"it's {word}|\"{word}|{word}|{word}|")
    assert subprocess.check_output(["bash"], input="\n".join(script), text=True) == "".join(expected)


async def test_the_users_command_takes_a_built_ins_name(harness, project):
    harness.repo.write({f".claude/commands/{name}.md": f"MY-{name} $ARGUMENTS" for name in ("plan", "init")})
    driver = await harness.open(trust=True, preset="standard")
    for text in ("/plan a cache", "/init", "/sisyphus:init"):
        await driver.turn(text)
    mine, init, built_in = (one.news for one in harness.asked())
    assert "MY-plan a cache" in mine and "MY-init" in init and "AGENTS.md" in built_in and not driver.plan
    driver.submit(Prompt("/sisyphus:plan"))
    assert (await eventually(lambda: driver.plan)).locks
