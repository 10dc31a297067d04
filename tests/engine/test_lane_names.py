"""Lanes that are named by their work, and what the model is told of lanes and processes."""

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.lane_names import lane_called, name_for
from support.harness import delegate, eventually
from support.model import Cut, call


@pytest.mark.parametrize(
    ("wanted", "name"),
    [
        ("api", "api-2"),
        ("the [web] page\n", "the-web-page"),
        ("2", "step-2"),
        ("1.2", "1.2"),
        ("…", ""),
        ("页面", "页面"),
    ],
)
def test_a_name_is_one_word_that_is_free(wanted, name):
    assert name_for(wanted, {"api"}) == name


def test_an_id_outranks_a_name_and_a_later_lane_an_earlier():
    labels = {"a-1": "step-2", "a-2": "step-2", "a-3": "a-4", "a-4": ""}
    lanes = [ev.LaneStarted(id, "a", "main", "m", "task", label=label) for id, label in labels.items()]
    assert [lane_called(word, lanes) for word in ("2", "a-1", "a-4", "", "b")] == ["a-2", "a-1", "a-4", None, None]


async def test_tools_take_a_lanes_name(harness):
    harness.script("explore", "FIRST", "SECOND")
    more = [call("send_message", id="api", message="More."), call("wait", ids=["api"])]
    harness.script("main", [delegate("explore", name="api"), call("wait")], more)
    await harness.turn()
    assert harness.last.all(ev.LaneStarted)[0].label == "api"
    assert "SECOND" in harness.asked()[2].news


@pytest.mark.parametrize("first_end", ["cancelled", "finished"])
async def test_one_result_tells_of_one_end_of_a_lane(harness, first_end):
    endless = Cut("", silent=True)
    harness.script("explore", *([endless, "REPORT"] if first_end == "cancelled" else ["REPORT", endless]))
    harness.script("main", [delegate("explore"), call("ask_user_question", question="Go on?"), call("wait")])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Look."))
    asked = await driver.next(ev.Asked)
    await eventually(lambda: harness.asked("explore"))
    if first_end == "cancelled":
        driver.submit(cmd.CancelLane("explore-1"))
    await driver.next(ev.LaneChanged, state=first_end)
    driver.submit(cmd.ContinueLane("explore-1"))
    await eventually(lambda: len(harness.asked("explore")) == 2)
    if first_end == "finished":
        driver.submit(cmd.CancelLane("explore-1"))
    driver.submit(cmd.Answer(asked.id, "once", "Yes"))
    await driver.rest()
    result = driver.all(ev.ToolFinished, agent="main")[-1].text
    assert "REPORT" in result and f"explore-1 {first_end}" not in result


@pytest.mark.parametrize("permissions", ["workspace", "full"])
async def test_a_process_that_is_left_running_is_named_and_a_resumed_agent_hears_of_its_end(harness, permissions):
    leaves = "sleep 987 & until grep -q ^sleep /proc/$!/cmdline; do :; done"
    harness.script("main", [call("bash", command=leaves), call("bash", command="sleep 654", background=True)])
    await harness.turn(preset="standard", permissions=permissions)
    assert "a process running (`sleep 987`)" in harness.last.all(ev.ToolFinished)[0].text
    for _ in range(2):
        await harness.turn(resume=harness.last.session.id)
    resumed, again = harness.asked()[-2:]
    assert "job-1: sleep 654" in resumed.news and "job-1" not in again.news


@pytest.mark.parametrize(("preset", "declares"), [("sisyphus", True), ("standard", False)])
async def test_plan_mode_names_the_same_first_call_as_the_prompt(harness, preset, declares):
    driver = await harness.open(preset=preset)
    driver.submit(cmd.Prompt("/plan"))
    await driver.turn()
    assert ("Begin with `declare_intent`" in harness.asked()[0].news) == declares
