import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.catalog.prompts import DATA, Situation
from sisyphus_agents.protocol.errors import UsageError

AGENTS = sorted(path.stem for path in (DATA / "agents").glob("*.md"))
MANUAL = (Path(__file__).parents[2] / "docs/agents.md").read_text()
MODELS = ["a/claude-x", "a/gpt-x", "a/gemini-x", "a/Qwen3", "a/deepseek-x", "a/plain"]
# These are also plain words, so they name a tool or a lane only in backticks.
WORDS = {
    "wait",
    "read",
    "write",
    "edit",
    "goal",
    "skill",
    "terminal",
    "extend",
    "workflow",
    "general",
    "explore",
    "vision",
}


def names_in(text, names):
    return {
        name
        for name in names
        if (f"`{name}`" in text if name in WORDS else re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text, re.I))
    }


def test_shipped_files_load_cleanly_and_name_no_model(catalog_with):
    catalog = catalog_with()
    assert catalog.problems == []
    assert sorted(catalog.agents) == AGENTS
    assert [agent.name for agent in catalog.agents.values() if agent.model] == []


@pytest.mark.parametrize("name", AGENTS)
def test_prompt_names_nothing_that_the_agent_lacks(catalog_with, prompt_of, name):
    catalog = catalog_with()
    agent = catalog.agents[name]
    tools = {tool for one in catalog.agents.values() for tool in one.tools}
    lanes = {one.name for one in catalog.agents.values() if one.is_lane}
    usable = {lane for lane in lanes if agent.access != "read-only" or catalog.agents[lane].access == "read-only"}
    own, chance = [*agent.tools, *sorted(lanes)], random.Random(name)
    losses = [[], own, *([one] for one in own), *(chance.sample(own, len(own) // 2) for _ in range(5))]
    for lost in losses:
        has = set(agent.tools) - set(lost)
        if has & {"subagent", "workflow"}:
            has |= usable - set(lost)
        prompt = prompt_of(catalog, name, without=lost, model=chance.choice(MODELS))
        assert names_in(prompt, (tools | lanes) - has - {name}) == set(), lost
        assert "[if " not in prompt and not re.search(r"^# .*(\n\n|\Z)", prompt, re.M)


def test_conditions_name_only_real_things(catalog_with):
    catalog = catalog_with()
    facts = {"as-lane", "has-tools", "writing-lanes", "reviews-plans", "continues", "foreground-lanes"}
    real = facts | set(catalog.agents) | {tool for agent in catalog.agents.values() for tool in agent.tools}
    texts = [path.read_text() for path in (*DATA.glob("*/*.md"), *DATA.glob("*.toml"))]
    used = {term.lstrip("!") for text in texts for terms in re.findall(r"\[if (.+?)\]", text) for term in terms.split()}
    assert facts <= used <= real


def test_fitting_drops_lines_and_their_empty_sections():
    text = (
        "Top.\nUse `b`.\n[if a !b] Kept.\n\n# Gone with `b`\nText.\n\n# Empty\n[if !a] No.\n\n# [if a] Stays\n`a`, `c`."
    )
    assert Situation({"a"}, {"b"}).fit(text) == "Top.\nKept.\n\n# Stays\n`a`, `c`."


@pytest.mark.parametrize(("name", "limit"), [("sisyphus", 8000), ("standard", 3800), ("minimal", 800)])
def test_prompts_stay_small(catalog_with, prompt_of, name, limit):
    catalog = catalog_with()
    assert max(len(prompt_of(catalog, name, model=model).encode()) for model in MODELS) <= limit


def test_each_preset_has_its_own_stable_prompt(catalog_with, prompt_of):
    first, second = catalog_with(), catalog_with()
    prompts = [prompt_of(first, choice.name) for choice in first.presets()]
    assert prompts == [prompt_of(second, choice.name) for choice in second.presets()]
    assert len(set(prompts)) == len(prompts) >= 15


def test_family_follows_the_model_and_not_its_host(catalog_with, prompt_of):
    catalog = catalog_with()
    for name, variants in (("chat", 6), ("standard", 6), ("minimal", 1), ("summarizer", 1)):
        assert len({prompt_of(catalog, name, model=model) for model in MODELS}) == variants
    assert "Claude" in prompt_of(catalog, "chat", model="openrouter/anthropic/claude-x")
    assert "DeepSeek" in prompt_of(catalog, "chat", model="qwen/DeepSeek-R1-Distill-Qwen-7B")
    assert "\n" not in prompt_of(catalog, "chat")


def test_an_agent_with_both_roles_is_told_which_it_has(catalog_with, prompt_of):
    catalog = catalog_with()
    lane, top = (prompt_of(catalog, "hephaestus", as_lane=as_lane) for as_lane in (True, False))
    assert "# You are a lane" in lane and "# Answering" not in lane
    assert "# You are a lane" not in top and "# Answering" in top


def test_read_only_lanes_are_leaves_with_no_shell(catalog_with):
    lanes = [agent for agent in catalog_with().agents.values() if agent.is_lane and agent.access == "read-only"]
    assert {lane.name for lane in lanes} >= {"explore", "librarian", "oracle", "vision", "metis", "momus"}
    for lane in lanes:
        assert all(map(lane.allows, ("read", "glob", "grep")))
        assert not any(map(lane.allows, ("bash", "terminal", "edit", "write", "subagent", "mcp__a__b")))


def test_presets_follow_the_locale(catalog_with, monkeypatch):
    catalog = catalog_with()
    english = catalog.presets()
    assert english[0].name == "sisyphus" and english[0].description.startswith("Sisyphus · ")
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    assert all(re.search("[一-鿿]", choice.description) for choice in catalog.presets())
    monkeypatch.setenv("LC_ALL", "fr_FR.UTF-8")
    assert catalog.presets() == english


@pytest.mark.parametrize("name", ["nope", "explore", "summarizer"])
def test_a_wrong_preset_gets_the_list(catalog_with, name):
    with pytest.raises(UsageError, match=r"Use one of sisyphus, .*standard"):
        catalog_with().preset(name)


def test_categories_are_added_and_overridden_key_by_key(catalog_with, prompt_of):
    shipped = catalog_with().categories
    settings = (
        '[categories.quick]\neffort = "minimal"\n[categories.sql]\ndescription = "queries"\nprompt = "Use `ralph`."'
    )
    catalog = catalog_with({"config.toml": settings})
    assert len(shipped) == 8
    assert (catalog.categories["quick"].effort, catalog.categories["quick"].prompt) == (
        "minimal",
        shipped["quick"].prompt,
    )
    assert "- sql: queries" in prompt_of(catalog, "sisyphus")
    assert "Use `ralph`." in prompt_of(catalog, "sisyphus-junior", category="sql")


def test_the_manual_gives_each_agents_access_and_tools(catalog_with):
    rows = re.findall(r"^\| `([\w-]+)` \| (\S+) \| (.*) \|$", MANUAL.split("## Tools")[1].split("\n## ")[0], re.M)
    documented = {name: (access, tuple(re.findall(r"`(.+?)`", tools))) for name, access, tools in rows}
    agents = catalog_with().agents.values()
    assert documented == {one.name: (one.access, one.tools) for one in agents if one.role != "internal"}


def test_the_examples_in_the_manual_and_the_skill_load(catalog_with):
    text = MANUAL + catalog_with().skills["agent-authoring"].body
    examples = re.findall(r"```markdown\n(\+\+\+.*?)```", text, re.S)
    catalog = catalog_with({f"agents/example{number}.md": one for number, one in enumerate(examples)})
    assert len(examples) >= 3 and catalog.problems == []


def test_loading_imports_no_yaml(tmp_path):
    script = (
        "import sys; from sisyphus_agents.catalog.catalog import Catalog\n"
        "from sisyphus_agents.config import layers, options\n"
        "print(bool(Catalog.load(layers.load(options.Options())).skills), 'yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "True False\n"
