"""A misread agent file never grants more than it lists."""

import random
from pathlib import Path

import pytest

from sisyphus_agents.catalog.claude_rights import ListedTool, read_rights
from sisyphus_agents.catalog.documents import Document
from sisyphus_agents.protocol.errors import UsageError

TOOLS = "tools: Read, Grep\n"
CLEAN = f"---\nname: scout\ndescription: Use when: you must look.\n{TOOLS}model: haiku\n---\nLook.\n"
READING = ("read", "read_image", "grep")
EXAMPLES = 'description: Use it. Examples:\n<example>\nuser: "a"\nassistant: Read it\nuser: "b"\n</example>\n'


def with_tools(text):
    return CLEAN.replace(TOOLS, text)


def with_description(text):
    return f"---\nname: scout\n{text}---\nLook.\n"


SAME = {
    "space": with_tools(" " + TOOLS),
    "tab": with_tools("\t" + TOOLS),
    "no-break space": with_tools("\u00a0" + TOOLS),
    "all indented": with_description(f"description: Looks.\n{TOOLS}").replace("\n", "\n  ", 3),
    "after a block": with_description(f"description: |\n  Looks.\n {TOOLS}"),
    "after examples": with_description(EXAMPLES + TOOLS),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n"),
    "html comment": "<!-- Ours,\nsince May. -->\n" + CLEAN,
    "hash comment": "# Ours.\n\n" + CLEAN,
    "letter case": with_tools("Tools : read, GREP\n"),
    "twice alike": with_tools(TOOLS * 2),
    "ragged list": with_tools("tools:\n  - Read\n\t- Grep\n"),
    "trailing comment": with_tools("tools: Read, Grep\t# not Bash\n"),
    "as in a skill": with_tools("allowed-tools: Read Grep\n"),
    "indented denial": with_tools("tools:\n  - Read\n  - Grep\n  - Bash\n disallowed_tools: Bash\n"),
}
REFUSED = {
    "twice": (with_tools(TOOLS + "tools: Bash\n"), "set twice"),
    "empty": (with_tools("tools:\n"), "is empty"),
    "misspelt": (with_tools("tols: Read, Grep\n"), "looks like a limit"),
    "no colon": (with_tools("tools Read, Grep\n"), "looks like a limit"),
    "as toml": (with_tools('tools = ["Read"]\n'), "looks like a limit"),
    "inside a block": (with_description(f"description: |\n  Looks.\n  {TOOLS}"), "looks like a limit"),
    "joined lines": (with_description(f"description: Looks. {TOOLS}"), "looks like a limit"),
    "misspelt denial": (with_tools("disalowedTools: Bash\n"), "looks like a limit"),
    "open bracket": (with_tools("tools: Read, Bash(git diff:*\n"), "is not a tool"),
    "prose": (with_tools("tools: Read but not Bash\n"), "is not a tool"),
    "misspelt mode": (with_tools("permissionMode: planning\n"), "no mode"),
    "no closing line": (CLEAN.replace("---\nLook", "Look"), "no closing"),
    "closed by a rule": (with_description(f"description: Looks.\n{TOOLS}\nBash\n"), "closing --- line missing"),
    "closed early": (with_tools("---\n" + TOOLS), "ends here"),
    "no opening line": (CLEAN.removeprefix("---\n"), "starts with front matter"),
}


@pytest.mark.parametrize("name", SAME)
def test_an_untidy_file_reads_as_the_clean_one(catalog_with, name):
    catalog = catalog_with({"~/.claude/agents/scout.md": SAME[name]})
    assert catalog.problems == []
    agent = catalog.agents["scout"]
    assert (agent.tools, agent.access, agent.prompt) == (READING, "read-only", "Look.")


@pytest.mark.parametrize("name", REFUSED)
def test_a_doubtful_file_is_refused_by_name(catalog_with, name):
    text, cause = REFUSED[name]
    catalog = catalog_with({"~/.claude/agents/scout.md": text})
    assert "scout" not in catalog.agents
    assert "scout.md:" in catalog.problems[0] and cause in catalog.problems[0]


def test_prose_about_tools_limits_nothing(catalog_with):
    catalog = catalog_with({"~/.claude/agents/scout.md": with_description(EXAMPLES + "# tools: Read\n")})
    assert "bash" in catalog.agents["scout"].tools


def test_a_heading_above_a_rule_is_no_front_matter():
    text = "# Release\n---\nTag it.\n---\nPush it."
    assert Document.parse(Path("release.md"), text).body == text


def test_no_slip_of_a_key_grants_another_tool():
    chance = random.Random(7)
    listed = [ListedTool("Read"), ListedTool("Grep")]
    for _ in range(2000):
        at = chance.randrange(len(CLEAN))
        slip = chance.choice(["", " ", "\t", "\n", ":", "-", '"', "x"])
        text = CLEAN[:at] + slip + CLEAN[at + chance.randrange(2) :]
        try:
            document = Document.parse(Path("scout.md"), text)
            allowed = read_rights(document).allowed if document.fence else []
        except UsageError:
            continue
        assert allowed is not None, text
        assert all(tool in listed or tool.name not in ("Bash", "Edit", "Write") for tool in allowed), text
