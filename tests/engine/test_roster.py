"""Each preset and lane, as a model meets it: its catalog, its refusals, its prompt and its size."""

import json
import re
from pathlib import Path

import pytest

from sisyphus_agents.protocol import events as ev
from support.harness import delegate
from support.model import call

MANUAL = (Path(__file__).parents[2] / "docs/agents.md").read_text()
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


def table(heading):
    return dict(re.findall(r"^\| `([\w-]+)` \| (.*) \|$", MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0], re.M))


PRESETS, LANES, ROWS = table("Presets"), table("Lanes"), table("Tools")
TOOLS = {name: set(re.findall(r"`(\w+)`", row)) for name, row in ROWS.items()}
EVERY_TOOL = {"submit_verdicts", "submit_spec"}.union(*TOOLS.values())
TOOLS["momus"].remove("submit_review")  # it has that only while the program asks it to review a plan


def others(name):
    return [call(tool) for tool in sorted(EVERY_TOOL - TOOLS[name])]


def check(name, request, results):
    rare = set(re.findall(r"\*`(\w+)`\*", ROWS[name]))
    assert request.tools == (TOOLS[name] - rare) | ({"more_tools"} if rare else set())
    assert all(f"{tool}(" in json.dumps(request.body["tools"][-1]) for tool in rare)
    assert [result.text.startswith("Refused: you have no tool") for result in results] == [True] * len(others(name))
    lanes = {lane for lane in LANES if not ROWS[name].startswith("read-only") or ROWS[lane].startswith("read-only")}
    has = TOOLS[name] | {name} | (lanes if TOOLS[name] & {"subagent", "workflow"} else set())
    prompt = request.body["messages"][0]["content"].partition("Working folder: ")[0]
    for lacking in (EVERY_TOOL | set(LANES)) - has:
        pattern = f"`{lacking}`" if lacking in WORDS else rf"(?<![\w-]){lacking}(?![\w-])"
        assert not re.search(pattern, prompt, re.IGNORECASE), f"{name} is told of {lacking}"


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.sample(every=2)
async def test_a_preset_has_what_the_manual_says_and_no_more(harness, name):
    harness.script("main", others(name))
    await harness.turn(preset=name, permissions="full")
    assert {one.name for one in harness.last.session.listing("presets")} == set(PRESETS)
    check(name, harness.asked()[0], harness.last.all(ev.ToolFinished))


async def test_each_lane_has_what_the_manual_says_and_no_more(harness):
    for name in LANES:
        harness.script(name, others(name))
    harness.script("main", [delegate(name) for name in LANES])
    await harness.turn(preset="standard", permissions="full")
    assert set(PRESETS) | set(LANES) == set(TOOLS)
    for name in LANES:
        check(name, harness.asked(name)[0], harness.last.all(ev.ToolFinished, agent=f"{name}-1"))


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
@pytest.mark.parametrize(("preset", "limit"), [("sisyphus", 16_000), ("standard", 13_000), ("minimal", 5_000)])
@pytest.mark.sample(every=2)
async def test_the_first_request_is_small(harness, api, preset, limit):
    harness.api = api
    await harness.turn(preset=preset)
    assert len(json.dumps(harness.asked()[0].body, separators=(",", ":"), ensure_ascii=False).encode()) <= limit
