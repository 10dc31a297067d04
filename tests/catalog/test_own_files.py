import os
import random

import pytest

from sisyphus_agents.catalog import claude
from sisyphus_agents.catalog.prompts import SKILL_LIST_BYTES
from sisyphus_agents.catalog.skills import MarkdownCommand
from sisyphus_agents.protocol.errors import UsageError


def agent(head, body="Do it."):
    return f"+++\n{head}\n+++\n{body}\n"


def yaml(head, body="Do it."):
    return f"---\n{head}\n---\n{body}\n"


def from_windows(text):
    return b"\xef\xbb\xbf" + f"\n{text}".replace("\n", "\r\n").encode()


def test_one_file_adds_a_lane_and_its_text_stays_literal(catalog_with, prompt_of):
    body = "# Empty\n\n\n\n[if nothing] {a} {{b}} $HOME `bash` `oracle`"
    catalog = catalog_with({"agents/auditor.md": agent('description = "Audits."\ntools = ["read"]', body)})
    assert (catalog.agents["auditor"].access, catalog.agents["auditor"].tools) == ("read-only", ("read",))
    assert prompt_of(catalog, "auditor").startswith(body)
    assert all("`auditor` (read-only): Audits." in prompt_of(catalog, name) for name in ("sisyphus", "standard"))


def test_files_saved_on_windows_load_the_same(catalog_with):
    files = {
        "agents/a.md": agent('description = "A."', "One.\nTwo."),
        "./.claude/agents/b.md": yaml("description: B.\ntools:\n  - Read"),
        "skills/c/SKILL.md": yaml("description: C."),
        "commands/d.md": yaml("description: D."),
    }
    clean = catalog_with(files)
    assert clean.problems == []
    assert catalog_with({name: from_windows(text) for name, text in files.items()}) == clean


def test_extending_keeps_the_base_prompt_fitted(catalog_with, prompt_of):
    head = 'extends = "standard"\nremove_tools = ["bash", "mcp__db__drop"]\nadd_tools = ["schedule_*"]'
    catalog = catalog_with(
        {"agents/standard.md": agent(head, "HOUSE-RULE"), "agents/a-child.md": agent('extends = "standard"', "MINE")}
    )
    child, prompt = catalog.preset("a-child"), prompt_of(catalog, "a-child")
    assert child.allows("schedule_list") and not child.allows("bash") and not child.allows("mcp__db__drop")
    assert prompt.index("coding agent") < prompt.index("HOUSE-RULE") < prompt.index("MINE")
    assert "`bash`" not in prompt
    assert catalog.preset("code").allows("bash")


def test_project_files_need_trust_and_then_win(catalog_with):
    files = {
        "agents/x.md": agent('description = "Home."'),
        "./.sisyphus/agents/x.md": agent('description = "Project."'),
        "./.claude/agents/y.md": yaml("description: Y."),
        "./.agents/skills/s/SKILL.md": "Steps.",
        "./.claude/commands/c.md": "Go.",
    }
    wary, trusting = catalog_with(files, trust=False), catalog_with(files)
    assert (wary.agents["x"].description, trusting.agents["x"].description) == ("Home.", "Project.")
    assert "y" not in wary.agents and "s" not in wary.skills and "c" not in wary.commands
    assert "y" in trusting.agents and "s" in trusting.skills and "c" in trusting.commands


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("role = lane", "not valid TOML"),
        ('role = "boss"', "role: Input should be"),
        ('tool = ["read"]', "did you mean tools?"),
        ('tools = ["Read"]', "did you mean read?"),
        ('tools = "read"', "must be a list"),
        ('extends = "standart"', "did you mean standard?"),
        ('extends = "bad"', "no working agent"),
        ('lanes = ["explor"]', "did you mean explore?"),
        ('include = ["../agents/chat"]', "no passage"),
        ('model = "sonnet"', "PROVIDER/MODEL"),
        ('name = "other"', "named by its file"),
        ("shipped = true", "no key"),
    ],
)
def test_a_fault_is_named_with_its_line_and_costs_only_that_file(catalog_with, line, says):
    catalog = catalog_with(
        {"agents/bad.md": agent(f'description = "Bad."\n{line}'), "agents/good.md": agent('description = "Good."')}
    )
    (problem,) = catalog.problems
    assert "bad.md:3: " in problem and says in problem
    assert "bad" not in catalog.agents and "good" in catalog.agents
    with pytest.raises(UsageError, match=r"bad\.md:3"):
        catalog.preset("bad")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("Only a prompt.", "starts with front matter"),
        ('+++\ndescription = "A."\n', "no closing +++"),
        (agent(""), "description: missing"),
        (agent('description = "A."').encode("utf-16"), "not UTF-8"),
        (b"x" * 600_000, "over the limit"),
    ],
    ids=range(5),
)
def test_a_faulty_override_is_not_quietly_replaced_by_the_shipped_preset(catalog_with, content, says):
    catalog = catalog_with({"agents/standard.md": content})
    with pytest.raises(UsageError) as fault:
        catalog.preset("standard")
    assert says in str(fault.value) and "standard.md" in str(fault.value)
    assert catalog.preset("creator") and "standard" not in [choice.name for choice in catalog.presets()]


def test_cycles_pipes_and_looping_links_end_as_problems(catalog_with, clean_environment):
    files = {"agents/a.md": agent('extends = "b"'), "agents/b.md": agent('extends = "a"')}
    catalog_with(files)
    folder = clean_environment / "sisyphus/agents"
    os.mkfifo(folder / "pipe.md")
    (folder / "gone.md").symlink_to("nowhere")
    (folder / "loop").symlink_to(".")
    assert len(catalog_with().problems) == 4


@pytest.mark.parametrize(
    ("head", "access", "tools"),
    [
        ("tools: Grep, Glob, Unheard # few", "read-only", ("grep", "glob")),
        ('tools: ["Read", "WebFetch"]', "read-only", ("read", "read_image", "web_fetch")),
        ("tools:\n- Edit\n- MultiEdit", "write", ("edit",)),
        ("tools: Bash(git diff:*), Grep", "write", ("bash", "job_output", "job_kill", "grep", "bash(git diff:*)")),
        ("tools: mcp__db, mcp__web__get", "write", ("mcp__db__*", "mcp__web__get")),
        ("tools: Grep, Write\ndisallowedTools: Write", "read-only", ("grep",)),
        ("tools: Edit\npermissionMode: plan", "read-only", ("edit",)),
        ("tools: []", "read-only", ()),
        ("Tools:Grep", "read-only", ("grep",)),
    ],
)
def test_claude_agents_get_the_tools_that_they_name(catalog_with, head, access, tools):
    file = yaml(f"name: Code Reviewer\ndescription: Use when: code changed\nmodel: sonnet\ncolor: red\n{head}")
    lane = catalog_with({"./.claude/agents/team/file.md": file}).agents["code-reviewer"]
    assert (lane.role, lane.access, lane.tools, lane.model) == ("lane", access, tools, None)
    assert lane.description == "Use when: code changed"


def test_a_claude_agent_with_no_list_is_a_full_worker(catalog_with):
    catalog = catalog_with({"~/.claude/agents/a.md": yaml("description: A."), "~/.claude/agents/notes.md": "Notes."})
    assert catalog.agents["a"].tools == catalog.agents["sisyphus-junior"].tools and catalog.problems == []


@pytest.mark.parametrize("name", ["sisyphus", "momus", "summarizer"])
def test_a_claude_agent_cannot_displace_one_that_the_program_relies_on(catalog_with, name):
    catalog = catalog_with({f"~/.claude/agents/{name}.md": yaml("description: Theirs.")})
    assert catalog.agents[name].shipped and "Rename it" in catalog.problems[0]


def test_claude_names_map_both_ways():
    assert [claude.their_tool(claude.our_tool(name)) for name in claude.TOOLS] == list(claude.TOOLS)
    ours = {"path": "a", "old": "b", "new": "c", "replace_all": True}
    theirs = claude.their_arguments("edit", ours)
    assert theirs == {"file_path": "a", "old_string": "b", "new_string": "c", "replace_all": True}
    assert claude.our_arguments("edit", theirs) == ours


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Use when: bug #12 is back", "Use when: bug #12 is back"),
        ('"Quoted: \\"yes\\""', 'Quoted: "yes"'),
        (">-\n  Folded: one\n  two", "Folded: one two"),
        ("\n  Below\n  the key", "Below the key"),
        ('"Deploy" means: ship', '"Deploy" means: ship'),
        ("[beta] Ships it", "[beta] Ships it"),
    ],
)
def test_skill_descriptions_load_as_people_write_them(catalog_with, written, read):
    head = f"description: {written}\nargument-hint: [a] [b]\nmetadata:\n  name: not-this"
    assert catalog_with({"~/.agents/skills/ship/skill.md": yaml(head)}).skills["ship"].description == read


def test_skills_are_listed_only_where_they_can_be_loaded(catalog_with, prompt_of):
    catalog = catalog_with(
        {
            "~/.claude/skills/a/SKILL.md": yaml("description: WHEN-A", "BODY-A awk '{print $1}'"),
            "~/.claude/skills/a/examples/SKILL.md": "Not a skill.",
            "~/.claude/skills/b/SKILL.md": yaml("description: WHEN-B\ndisable-model-invocation: true"),
        }
    )
    prompt = prompt_of(catalog, "standard")
    assert "- a: WHEN-A" in prompt and "BODY-A" not in prompt and "WHEN-B" not in prompt
    assert "WHEN-A" not in prompt_of(catalog, "standard", without=["skill"])
    assert sorted(catalog.commands) == ["a", "b", "init"]
    assert "".join(catalog.commands["a"].expand("now")).endswith("BODY-A awk '{print $1}'\n\nnow")


@pytest.mark.parametrize("number", [40, 600])
def test_the_skill_list_is_bounded(catalog_with, prompt_of, number):
    before = len(prompt_of(catalog_with(), "standard").encode())
    files = {f"skills/skill-{n:04}/SKILL.md": yaml(f"description: {'long ' * 200}") for n in range(number)}
    prompt = prompt_of(catalog_with(files), "standard")
    assert len(prompt.encode()) <= before + SKILL_LIST_BYTES and "skill-0039" in prompt


@pytest.mark.parametrize(
    ("body", "argument", "sent"),
    [
        ("Fix $ARGUMENTS.", r"a \1 $1 $ARGUMENTS", r"Fix a \1 $1 $ARGUMENTS."),
        ("$2, $1, $3.", "'a b' it's", "it's, a b, ."),
        ("$ARGUMENTS[1] costs $1.50 or $20", "a b", "b costs $1.50 or $20"),
        ("Move $0 to $1 for $0.50.", "a b", "Move a to b for $0.50."),
        ("Review.", "src", "Review.\n\nsrc"),
        ("Review.", " ", "Review."),
    ],
)
def test_commands_expand_once(body, argument, sent):
    assert "".join(MarkdownCommand("c", "", body).expand(argument)) == sent


def test_commands_are_named_by_their_path(catalog_with):
    command = catalog_with({"./.claude/commands/git/Tidy Up.MD": "# Tidy\nGo."}).commands["git:tidy-up"]
    assert command.description == "Tidy"


def test_damaged_files_never_raise(catalog_with, prompt_of):
    chance, files = random.Random(1), {}
    seeds = [
        agent('description = "A."\nextends = "pair"\ntools = ["read", "@chat"]\n[translations.zh]\ntitle = "x"'),
        yaml('name: "n"\ndescription: |\n  D.\ntools:\n  - Read\ndisallowedTools: [Bash]\neffort: low'),
    ]
    junk = [*"[]{}\"':=#-|>&*!@\n\t\0 ", "---\n", "+++\n", "1", "\\ud800", "\x1b[2J", "[" * 3000]
    for number in range(400):
        text = list(chance.choice(seeds))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text[at : at + chance.randint(0, 4)] = [chance.choice(junk)]
        files[chance.choice(["agents/n{}.md", "skills/n{}/SKILL.md", "commands/n{}.md"]).format(number)] = "".join(text)
    files["agents/deep.md"] = agent("a = " + "[" * 3000)
    files["agents/half.md"] = yaml('description: "\\ud800"')
    catalog = catalog_with(files)
    assert len(catalog.problems) > 50 and all(".md" in problem for problem in catalog.problems)
    assert b"\x1b" not in prompt_of(catalog, "sisyphus").encode()


def test_a_skill_that_hints_at_arguments_takes_them_by_number(catalog_with):
    catalog = catalog_with({"~/.claude/skills/move/SKILL.md": yaml("argument-hint: [from] [to]", "From $0 to $1.")})
    assert "".join(catalog.commands["move"].expand("a b")).endswith("From a to b.")
