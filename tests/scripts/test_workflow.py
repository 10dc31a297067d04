import json
import random
import re

import pytest

from sisyphus_agents.features import shapes
from sisyphus_agents.features.scripts.workflow import TEMPLATES
from sisyphus_agents.orchestration.forms import Misfit
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Interrupt, Prompt
from support.harness import eventually, intent, write
from support.model import Cut, Failure, call

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
BROKEN = Failure(400, "the model broke")


def flow(script, **args):
    return call("workflow", script=script, args=args)


async def test_lanes_show_in_their_phase_and_send_no_notice(harness, results):
    long = "word " * 5000
    harness.script("explore", then=lambda request: BROKEN if "Q2" in request.text else long)
    script = """
phase('Look')
found = await asyncio.gather(*[agent(q, agent='explore') for q in args['questions']])
log('looked')
[text and len(text) for text in found]"""
    (result,) = await results(flow(script, questions=["Q1", "Q2", "Q3"]))
    assert result.ok and re.match(r"looked\n\[(25000|24999), null, \1\]", result.text)
    assert "1 of 3 lanes FAILED" in result.text and re.search(r"explore-2 \(Q2\).*the model broke", result.text)
    assert len(harness.last.all(ev.LaneStarted, group="Look", parent="main")) == 3
    assert harness.last.all(ev.Notice, text="looked") and not harness.last.all(ev.MessageQueued, source="notice")


async def test_an_answer_that_misfits_is_sent_back(harness, results):
    harness.script("explore", "Three.", '{"n": "3"}', 'Here:\n```json\n{"n": 3}\n```')
    harness.script("oracle", then="No JSON from me.")
    script = "[await agent('Count.', agent=name, schema=args['shape']) for name in ['explore', 'oracle']]"
    (result,) = await results(flow(script, shape=COUNT))
    assert result.text.startswith('[{"n": 3}, null]') and "its answer could not be used" in result.text
    first, _, third = harness.asked("explore")
    assert "integer" in first.news and "$.n" in third.news and len(harness.asked("oracle")) == 3


def test_json_is_found_however_it_is_wrapped():
    chance = random.Random(1)
    for _ in range(50):
        value = [{"".join(chance.choices('a{}[]"`\n ', k=6)): chance.random()} for _ in range(chance.randrange(3))]
        text = json.dumps(value, indent=chance.choice([None, 2]))
        wrapped = chance.choice(["%s", "```json\n%s\n```", "See [1]:\n%s\nThat is all."]) % text
        assert shapes.read_answer(wrapped, {"type": "array"}) == value
    with pytest.raises(Misfit):
        shapes.read_answer("I could not look, so I will not say [].", {"type": "array"})


async def test_a_schema_fetches_nothing(harness, results):
    harness.script("explore", "{}")
    script = "await agent('Count.', agent='explore', schema=args)"
    (result,) = await results(flow(script, **{"$ref": f"{harness.model.url}/v1/models"}))
    assert not result.ok and "leads outside" in result.text


async def test_a_writer_needs_the_right_to_write(harness, results):
    script = "[await agent('Change it.', agent='general'), await agent('Look.')]"
    _, result = await results(intent("explain"), flow(script), preset="sisyphus")
    assert "not started" in result.text and "intent is `explain`" in result.text
    assert [lane.id for lane in harness.last.all(ev.LaneStarted)] == ["explore-1"]


async def test_misuse_is_explained(harness, results):
    answers = await results(
        call("workflow"),
        call("workflow", template="../nothing"),
        call("workflow", template="hyperplan"),
        flow("await agent('Look.', agent='nobody')"),
        flow("await agent('Look.', kind='explore')"),
        flow("await agent('Look.', schema={'type': 'text'})"),
    )
    words = ["either", "hyperplan", '"plan"', "explore", "kind: unknown key", "no JSON schema"]
    assert [(one.ok, word in one.text) for one, word in zip(answers, words, strict=True)] == [(False, True)] * 6
    assert not harness.last.all(ev.LaneStarted)


async def test_a_failing_script_ends_its_lanes(harness, results):
    harness.script("oracle", Cut("Thinking", silent=True))
    script = """
async def crash():
    await agent('Look.', agent='explore')
    1 / 0
await asyncio.gather(agent('Think.', agent='oracle'), crash())"""
    (result,) = await results(flow(script))
    assert not result.ok and "Line 4" in result.text and "oracle-1 cancelled" in result.text
    assert not harness.last.all(ev.MessageQueued, source="notice")


async def test_an_interrupt_ends_its_lanes(harness):
    harness.script("explore", then=Cut("Looking", silent=True))
    harness.script("main", flow("while True:\n    await asyncio.gather(*[agent(q, agent='explore') for q in 'ab'])"))
    driver = await harness.open(preset="standard")
    driver.submit(Prompt("Go."))
    await eventually(lambda: len(harness.asked("explore")) == 2)
    driver.submit(Interrupt())
    assert (await driver.rest()).status == "interrupted"
    assert [driver.lane(lane.id).state for lane in driver.all(ev.LaneStarted)] == ["cancelled"] * 2


async def test_the_skills_example_works(harness, results):
    harness.script("explore", then=lambda request: json.dumps({"bugs": ["leak"] * ("b.py" in request.text)}))
    harness.script("oracle", "It is real.")
    example = re.search(r"```python\n(.*?)```", (TEMPLATES / "SKILL.md").read_text(), re.DOTALL)[1]
    (result,) = await results(flow(example, paths=["a.py", "b.py"]))
    assert result.text.startswith('{"a.py": "no bugs", "b.py": "It is real."}')


# Each with its args, the lanes of each phase, the words of one worker's brief, and of the lead's.
REVIEWS = {
    "hyperplan": ({"plan": "THE-TASK", "angles": ["cost", "risk"]}, {"Attack": 2, "Decide": 1}, "only: risk", "lead"),
    "security-research": ({"target": "THE-TASK"}, {"Find": 3, "Confirm": 2, "Grade": 1}, "in authentication", "lead"),
    "parallel-exploration": ({"question": "THE-TASK"}, {"Explore": 3, "Merge": 1}, "rest: its tests", "Merge"),
}


@pytest.mark.parametrize("failing", ["nobody", "worker", "lead"])
@pytest.mark.parametrize("template", REVIEWS)
@pytest.mark.sample(every=2)
async def test_a_reviewing_template(harness, results, template, failing):
    args, phases, worker, lead = REVIEWS[template]
    leads = []

    def answer(request):
        if re.search(f"You {lead} |{lead} these reports", request.news):
            leads.append(request.news)
            return BROKEN if failing == "lead" else "THE-VERDICT"
        return BROKEN if failing == "worker" and worker in request.news else "A-REPORT"

    harness.script("explore", then=answer)
    harness.script("oracle", then=answer)
    (result,) = await results(call("workflow", template=template, args=args), permissions="read-only")
    assert [lane.group for lane in harness.last.all(ev.LaneStarted)] == [p for p, n in phases.items() for _ in range(n)]
    assert "THE-TASK" in leads[0] and leads[0].count("A-REPORT") == sum(phases.values()) - 1 - (failing == "worker")
    assert ("FAILED:" in leads[0]) == (failing == "worker")
    assert ("A-REPORT" if failing == "lead" else "THE-VERDICT") in result.text
    assert ("FAILED" in result.text.partition("\n")[0]) == ("the model broke" in result.text) == (failing != "nobody")


@pytest.mark.parametrize("fails", [False, True])
async def test_the_category_router(harness, results, fails):
    harness.config = '[categories.quick]\nmodel = "local/model-q"\n[categories.writing]\nmodel = "local/model-w"'
    harness.script("model-q", write("a.txt"), "Made it.")
    harness.script("model-w", BROKEN if fails else "Wrote it.")
    units = [{"id": "docs", "category": "writing", "task": "Write."}, {"id": 7, "category": "quick", "task": "Make."}]
    (result,) = await results(call("workflow", template="category-router", args={"units": units, "context": "SHARED"}))
    assert json.loads(result.text.partition("\n")[0]) == {
        "docs": {"status": "FAILED"} if fails else {"status": "finished", "report": "Wrote it."},
        "7": {"status": "finished", "report": "Made it."},
    }
    assert "sisyphus-junior-2: a.txt" in result.text and "SHARED" in harness.asked("model-q")[0].news


async def test_args_may_come_as_json_text(harness):
    harness.script("main", call("workflow", script="args['n'] + 1", args='{"n": 41}'))
    await harness.turn()
    assert harness.last.all(ev.ToolFinished)[0].text == "42"
