"""Requests and bytes that the model is spared."""

import json

import pytest

from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from support.harness import delegate, eventually, intent, write
from support.model import Cut, call

STEPS = [{"id": "1", "title": "Pick", "details": "FIRST-DETAIL"}, {"id": "2", "title": "Peel"}]


async def test_the_first_request_has_the_tree_the_environment_and_each_parts_checks(harness):
    harness.repo.commit({"Makefile": "test:\n\ttrue\n", "web/justfile": "test:\n  true\n", "src/shop/fee.py": ""})
    harness.repo.commit({"api/Makefile": "test:\n\ttrue\n"})
    harness.repo.write({".venv/pyvenv.cfg": "", ".venv/bin/python": "", ".venv/lib/python3.12/site-packages/a": ""})
    await harness.turn()
    facts = ("src/shop/: fee.py", ".venv (python3.12)", "`make test` in api", "`just test` in web", "`propose_check`")
    assert [fact for fact in facts if fact not in harness.asked()[0].news] == []


@pytest.mark.parametrize("arguments", ['{"id": "7"}', {"id": "7"}])
async def test_a_rare_tool_is_described_and_called_as_itself(harness, arguments):
    wishes = [{"tool": "job_kill"}, {"tool": "job_kill", "arguments": arguments}, {"tool": "ralph", "arguments": "{}"}]
    harness.script("main", [call("more_tools", **wish) for wish in wishes])
    await harness.turn(preset="standard")
    described, called, refused = (one.text for one in harness.last.all(ev.ToolFinished))
    assert '"required": ["id"]' in described and "There is no job '7'" in called and "you have no tool" in refused
    assert [one.name for one in harness.last.all(ev.ToolStarted)] == ["more_tools", "job_kill", "ralph"]
    assert harness.asked()[0].body["tools"] == harness.asked()[1].body["tools"]


async def test_wait_gives_each_report_once_with_the_diff_and_what_is_out_of_date(harness):
    harness.repo.commit({"a.txt": "old\n"})
    harness.script("explore", call("read", path="a.txt"), lambda _: harness.repo.write({"a.txt": "new\n"}) or "FOUND")
    harness.script("implementer", write("b.txt", "PLUM\n"))
    harness.script("main", [intent(), delegate("explore"), delegate("implementer"), call("wait")])
    await harness.turn()
    news = harness.asked()[1].news
    assert len(harness.asked()) == 2 and news.count("FOUND") == 1 and "+PLUM" in news
    assert "may be out of date there: a.txt" in news


async def test_a_message_from_the_user_ends_a_wait(harness):
    harness.script("explore", Cut("", silent=True))
    harness.script("main", [delegate("explore"), call("wait")])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Look."))
    await eventually(lambda: driver.all(ev.ToolStarted, name="wait"))
    driver.submit(cmd.Prompt("Quicker."))
    await eventually(lambda: len(harness.asked()) == 2)
    assert "Still running: explore-1" in harness.asked()[1].news and "Quicker." in harness.asked()[1].news


async def test_a_started_job_shows_its_first_output(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.tools.bash._FIRST_OUTPUT_SECONDS", 60)
    harness.script("main", call("bash", command="echo port $((40 + 2))", background=True))
    await harness.turn(preset="standard", permissions="full")
    assert "port 42" in harness.last.all(ev.ToolFinished)[0].text


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
async def test_a_resumed_or_forked_session_keeps_its_prefix_and_hears_of_changes_once(harness, api):
    harness.api = api
    harness.repo.commit({"AGENTS.md": "Mention PLUM."})
    await harness.turn()
    harness.repo.write({"AGENTS.md": "Mention QUINCE."})
    await harness.turn(resume=archive.fork(harness.last.session.config.places, None))
    await harness.turn(resume=harness.last.session.id)
    first, second, third = (one.body for one in harness.asked())
    for body in (second, third):
        assert [body.get(key) for key in ("tools", "system", "instructions")] == [
            first.get(key) for key in ("tools", "system", "instructions")
        ]
        assert [json.dumps(body).count(word) for word in ("PLUM", "QUINCE")] == [1, 1]
    assert "QUINCE" in harness.asked()[1].news


async def test_comments_lead_and_reach_lanes_and_an_amendment_asks_only_for_the_difference(harness):
    change = call("amend_plan", steps=[{"id": "2", "title": "Peel thinly"}], reason="Too thick.")
    plan = call("submit_plan", title="T", steps=STEPS)
    harness.script("metis", "A-RISK")
    harness.script("momus", call("submit_review", verdict="PASS"))
    harness.script("implementer")
    lane = [delegate("implementer", step="1"), call("wait")]
    done = [call("complete_step", id=id) for id in "12"]
    harness.script("main", call("start_plan", request="Fruit."), plan, change, lane, done)
    driver = await harness.open()
    driver.submit(cmd.Prompt("Fruit."))
    await eventually(lambda: driver.all(ev.PlanChanged) and driver.all(ev.PlanChanged)[-1].plan.stage == "awaiting")
    driver.submit(cmd.DecidePlan(1, "approve", "GENTLY"))
    await eventually(lambda: driver.all(ev.Asked))
    (asked,) = driver.all(ev.Asked)
    assert "Peel thinly" in asked.detail and "FIRST-DETAIL" not in asked.detail
    driver.submit(cmd.Answer(asked.id, "once"))
    await driver.rest()
    decision = next(one.text for one in driver.all(ev.ToolFinished) if "approved the plan" in one.text)
    assert decision.startswith("The user's comments:\n- GENTLY") and "FIRST-DETAIL" not in decision
    assert "A-RISK" in harness.asked("momus")[0].text
    assert "GENTLY" in harness.asked("implementer")[0].text and "team-orch" not in harness.asked("implementer")[0].text
    assert [step.title for step in driver.all(ev.PlanChanged)[-1].plan.steps if step.done] == ["Pick", "Peel thinly"]
