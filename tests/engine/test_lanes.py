"""Lanes: briefs, notices, steering, stopping, routing and parallel writers."""

import itertools
import threading

import pytest

from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import GREEN
from support.harness import delegate, eventually, intent, wait_until, write
from support.model import Cut, Failure, call

LINES = "".join(f"line {number}\n" for number in range(1, 21))
READ = call("read", path="f.txt")


def after(condition, reply):
    return lambda _: (wait_until(condition), reply)[1]


async def test_lanes_run_together_and_each_reports_once(harness):
    together, names = threading.Barrier(3), ("explore", "librarian", "oracle")
    for name in names:
        harness.script(name, lambda _, name=name: (together.wait(30), f"FOUND-{name}")[1])
    harness.script("main", [delegate(name) for name in names])
    assert (await harness.turn()).status == "answered"
    assert [harness.asked()[-1].text.count(f"FOUND-{name}") for name in names] == [1, 1, 1]


async def test_ids_follow_call_order_and_a_twin_brief_starts_nothing(harness):
    harness.script("explore")
    harness.script("main", [delegate("explore", task) for task in ("A", "B", "A", "C")])
    await harness.turn()
    started = [(lane.id, lane.task) for lane in harness.last.all(ev.LaneStarted)]
    assert started == [("explore-1", "A"), ("explore-2", "B"), ("explore-3", "C")]


async def test_the_brief_has_six_parts_and_only_a_fork_has_history(harness):
    harness.script("explore")
    harness.script("oracle")
    parts = {"required_tools": ["TOOLS"], "must_do": "MUST", "must_not_do": "NEVER", "context": "FACTS"}
    harness.script("main", "Noted.", [delegate("explore", "TASK", **parts), delegate("oracle", fork=True)])
    await harness.turn("EARLIER")
    await harness.turn("CURRENT", latest=True)
    told, forked = harness.asked("explore")[0].text, harness.asked("oracle")[0].text
    assert all(part in told for part in ("TASK", "A report.", "TOOLS", "MUST", "NEVER", "FACTS"))
    assert "EARLIER" not in told and "EARLIER" in forked and "CURRENT" not in forked


async def test_a_foreground_lane_reports_in_the_result_alone(harness):
    harness.script("explore", "FOUND")
    harness.script("main", delegate("explore", background=False))
    await harness.turn()
    assert len(harness.asked()) == 2 and harness.asked()[1].news.count("FOUND") == 1


@pytest.mark.parametrize("lane", ["explore", "librarian", "oracle", "vision", "metis", "momus", "careless"])
async def test_a_read_only_lane_cannot_act(harness, lane):
    (harness.home / "agents").mkdir()
    head = 'description = "x"\naccess = "read-only"\ntools = ["read", "write", "bash", "subagent"]'
    (harness.home / "agents/careless.md").write_text(f"+++\n{head}\n+++\nLook.\n")
    harness.script(lane, [write("a"), call("bash", command="touch a"), delegate("implementer")])
    harness.script("main", [intent(), delegate(lane)])
    await harness.turn(permissions="full")
    assert not harness.asked(lane)[0].tools & {"write", "edit", "bash", "subagent", "terminal"}
    assert not harness.repo.has("a") and len(harness.last.all(ev.LaneStarted)) == 1


async def test_the_notice_holds_the_programs_own_record(harness):
    harness.script("implementer", [write("a.txt"), call("bash", command="echo b > b.txt")], "I changed nothing.")
    harness.script("main", [intent(), delegate("implementer")])
    await harness.turn(permissions="full")
    assert "Files changed: a.txt, b.txt. Commands run: `echo b > b.txt`" in harness.asked()[-1].text


async def test_the_parent_learns_why_a_lane_failed_or_crashed(harness, monkeypatch):
    harness.script("explore", then=Failure(401, "REVOKED"))
    monkeypatch.setattr("sisyphus_agents.orchestration.lanes.enter_worktree", lambda *_: 1 / 0)
    harness.script("main", [intent(), delegate("explore"), delegate("general", isolated=True)])
    assert (await harness.turn()).status == "answered"
    assert [harness.last.lane(id).state for id in ("explore-1", "general-1")] == ["failed", "failed"]
    assert "REVOKED" in harness.asked()[-1].text and "ZeroDivisionError" in harness.asked()[-1].text


async def test_long_reports_are_capped_and_can_be_read_whole(harness):
    harness.config = '[models."local/main"]\ncontext_window = 32000'
    harness.script("explore", then="word " * 4000 + "MIDDLE" + " word" * 4000)
    lanes = [delegate("explore", f"Area {number}", background=False) for number in range(6)]
    harness.script("main", lanes, call("lane_report", id="explore-2", offset=19000))
    await harness.turn()
    assert len(harness.asked()[1].news) < 40_000 and "MIDDLE" not in harness.asked()[1].news
    assert "MIDDLE" in harness.asked()[2].news


async def test_an_agent_that_cannot_read_on_gets_a_report_at_the_result_limit(harness):
    harness.script("explore", "word " * 4000 + "MIDDLE" + " word" * 4000, "word " * 20_000)
    harness.script("main", *(delegate("explore", area) for area in ("Long", "Too long")))
    await harness.turn(preset="chat-subagent")
    whole, cut = (request.news for request in harness.asked()[1:])
    assert "MIDDLE" in whole and "bytes cut here" in cut and "lane_report" not in cut


async def test_an_ended_lane_continues_with_its_history_after_a_restart(harness):
    harness.script("explore", "FIRST", "SECOND")
    harness.script("main", delegate("explore"))
    await harness.turn()
    harness.script("main", call("send_message", id="explore-1", message="DEEPER"), call("list_agents"))
    await harness.turn(latest=True)
    assert "FIRST" in harness.asked("explore")[1].text and "DEEPER" in harness.asked("explore")[1].news
    assert "SECOND" in harness.asked()[-1].text and "under main" in harness.asked()[-1].text


async def test_a_cancelled_lane_hands_back_what_it_had_and_takes_its_children_along(harness):
    harness.script("explore", Cut("deep", silent=True))
    harness.script("general", delegate("explore"), Cut("HALF-A-THOUGHT", silent=True))
    harness.script("main", [intent(), delegate("general")])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: "".join(one.text for one in driver.all(ev.Delta, agent="general-1")).endswith("THOUGHT"))
    driver.submit(cmd.CancelLane("general-1"))
    assert (await driver.rest()).status == "answered"
    assert [driver.lane(id).state for id in ("general-1", "explore-1")] == ["cancelled", "cancelled"]
    assert harness.asked()[-1].text.count("HALF-A-THOUGHT") == 1


async def test_the_parent_can_cancel_a_lane_before_it_starts(harness):
    harness.script("explore", Cut("x", silent=True))
    harness.script("main", [delegate("explore"), call("cancel_agent", id="explore-1")])
    assert (await harness.turn()).status == "answered" and harness.last.lane("explore-1").state == "cancelled"


async def test_one_slot_serves_three_levels_and_no_more(harness):
    harness.config = "[limits]\nlanes = 1"
    harness.script("general", then=lambda r: "Back." if '"tool_calls"' in r.text else delegate("general"))
    harness.script("main", [intent(), delegate("general")])
    await harness.turn()
    assert [lane.parent for lane in harness.last.all(ev.LaneStarted)] == ["main", "general-1", "general-2"]
    assert "at most 3 deep" in harness.last.all(ev.ToolFinished, agent="general-3")[0].text


def script_three_levels(harness):
    def descend(request):
        if '"tool_calls"' in request.text:
            return "Back."
        level = next(number for number in (1, 2, 3) if f"LEVEL-{number}" in request.text)
        return write("deep.txt") if level == 3 else delegate("general", f"LEVEL-{level + 1}")

    harness.script("general", then=descend)
    harness.script("main", [intent(), delegate("general", "LEVEL-1")])


async def test_a_lane_three_levels_down_is_answered_at_once_with_no_user(harness):
    script_three_levels(harness)
    await harness.turn(permissions="ask")
    (asked,), (answered,) = harness.last.all(ev.Asked), harness.last.all(ev.Answered)
    assert (asked.agent, answered.choice) == ("general-3", "absent") and not harness.repo.has("deep.txt")


async def test_a_lane_three_levels_down_asks_by_name(harness):
    script_three_levels(harness)
    driver = await harness.open(permissions="ask")
    driver.submit(cmd.Prompt("Go."))
    asked = await driver.next(ev.Asked, agent="general-3")
    assert driver.lane("general-3").state == "waiting"
    driver.submit(cmd.Answer(asked.id, "once"))
    await driver.rest()
    assert harness.repo.has("deep.txt")


async def test_a_quiet_command_is_not_taken_for_a_stall(harness):
    harness.config = "[limits]\nstall_seconds = 3"
    harness.script("general", call("bash", command="sleep 3.5; echo QUIET-$((1+1))"))
    harness.script("main", [intent(), delegate("general")])
    await harness.turn(permissions="full")
    assert "QUIET-2" in harness.asked("general")[-1].news and harness.last.lane("general-1").state == "finished"


async def test_after_esc_readers_finish_writers_stop_and_notices_wait(harness):
    pressed = threading.Event()
    harness.script("explore", after(pressed.is_set, "READ-ON"))
    harness.script("implementer", after(pressed.is_set, write("late.txt")))
    harness.script("main", [intent(), delegate("explore"), delegate("implementer")], "Waiting.", "Resumed.")
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: len(harness.asked()) == 2 and harness.asked("explore") and harness.asked("implementer"))
    driver.submit(cmd.Interrupt())
    pressed.set()
    assert (await driver.rest()).status == "interrupted"
    assert [driver.lane(id).state for id in ("explore-1", "implementer-1")] == ["finished", "interrupted"]
    assert len(harness.asked()) == 2 and not harness.repo.has("late.txt")
    await driver.turn()
    assert "READ-ON" in harness.asked()[2].news and len(harness.asked("implementer")) == 1


async def test_stopping_everything_restarts_nothing(harness):
    todos = call("todo_write", todos=[{"text": "More"}])
    harness.script("explore", Cut("x", silent=True))
    harness.script("main", [todos, call("goal", action="set", text="All of it"), delegate("explore")], "Waiting.")
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: len(driver.all(ev.Replied)) == 2 and harness.asked("explore"))
    driver.submit(cmd.Interrupt(everything=True))
    assert (await driver.rest()).status == "interrupted"
    await driver.close()
    assert (len(harness.asked()), len(harness.asked("explore"))) == (2, 1)
    assert driver.all(ev.GoalChanged)[-1].goal.state == "paused"


async def test_a_usage_limit_pauses_twelve_lanes_and_one_key_resumes_them(harness):
    spent = [True]
    quota = Failure(429, "Usage limit.", "insufficient_quota")
    harness.script("explore", then=lambda _: quota if spent else "RESUMED")
    harness.script(
        "main", [delegate("explore", f"Area {n}") for n in range(12)], then=lambda _: quota if spent else "Ok"
    )
    driver = await harness.open()
    assert (await driver.turn()).status == "error"
    assert {driver.lane(f"explore-{number}").state for number in range(1, 13)} == {"interrupted"}
    spent.clear()
    driver.submit(cmd.ContinueLane())
    assert (await driver.rest()).status == "answered" and harness.asked()[-1].text.count("RESUMED") == 12


async def test_the_users_word_to_a_writing_lane_is_a_turn_with_rights_and_checks(harness):
    harness.config = '[checks]\ntests = "test -f asked.txt"'
    harness.script("implementer", "Nothing yet.", write("asked.txt"))
    harness.script("main", [intent(), delegate("implementer")])
    driver = await harness.open()
    await driver.turn()
    driver.submit(cmd.Prompt("Write it.", "implementer-1"))
    assert (await driver.rest()).status in GREEN and len(driver.all(ev.TurnStarted)) == 2


async def test_a_lanes_model_is_the_calls_then_its_categorys_then_its_pin_then_its_parents(harness):
    harness.config = '[delegation]\nmodels = ["local/model-a"]\n[categories.quick]\nmodel = "local/model-b"'
    harness.script("explore")
    brief = {"expected_outcome": "x", "background": False}
    calls = [delegate("explore", model="local/model-a"), delegate("explore", "Other."), delegate("oracle")]
    calls += [call("subagent", category=name, task=name, **brief) for name in ("quick", "deep")]
    harness.script("main", [intent(), *calls, delegate("oracle", model="local/dear")])
    await harness.turn()
    models = [lane.model.removeprefix("local/") for lane in harness.last.all(ev.LaneStarted)]
    assert models == ["model-a", "explore", "main", "model-b", "main"]
    assert "Use one of local/model-a" in harness.last.all(ev.ToolFinished, ok=False)[0].text


async def test_a_running_lanes_file_is_claimed_until_it_ends(harness):
    harness.repo.commit({"f.txt": LINES})
    edit = call("edit", path="f.txt", old="line 18\n", new="EIGHTEEN\n")
    own = call("edit", path="f.txt", old="line 2\n", new="TWO\n")
    harness.script("implementer", [READ, own], after(lambda: len(harness.asked()) == 3, "Done."))
    edited = after(
        lambda: len(harness.asked("implementer")) == 2, [READ, edit, call("bash", command="sed -i 1d f.txt")]
    )
    ended = after(lambda: harness.last.all(ev.LaneChanged, state="finished"), edit)
    harness.script("main", [intent(), delegate("implementer")], edited, ended)
    await harness.turn()
    assert harness.asked()[2].news.count("claimed by implementer-1") == 2
    assert harness.repo.read("f.txt").decode() == LINES.replace("line 2\n", "TWO\n").replace("line 18\n", "EIGHTEEN\n")


@pytest.mark.parametrize("other", ["line 18\n", "line 2\n"], ids=["apart", "overlapping"])
async def test_isolated_writers_are_merged_or_their_conflict_is_told(harness, other):
    harness.repo.commit({"f.txt": LINES})
    harness.repo.write({"f.txt": LINES + "unsaved\n"})
    both = threading.Barrier(2)
    for lane, old in (("implementer", "line 2\n"), ("general", other)):
        edit = call("edit", path="f.txt", old=old, new=f"{lane}\n")
        harness.script(lane, READ, lambda _, edit=edit: (both.wait(30), edit)[1])
    harness.script("main", [intent(), delegate("implementer", isolated=True), delegate("general", isolated=True)])
    assert (await harness.turn()).status == "unverified"
    text, apart = harness.repo.read("f.txt").decode(), other != "line 2\n"
    assert ("implementer" in text) + ("general" in text) == 1 + apart and text.endswith("unsaved\n")
    assert ("Merge conflict" in harness.asked()[-1].text) != apart and "<<<" not in text


async def test_a_parent_hears_of_a_lane_that_its_own_parent_cancelled(harness):
    harness.script("explore", Cut("half", silent=True))
    harness.script("general", delegate("explore"))
    cancel = after(lambda: harness.asked("explore"), call("cancel_agent", id="explore-1"))
    harness.script("main", delegate("general"), cancel)
    await harness.turn(preset="standard")
    assert harness.asked("general")[-1].text.count("explore-1 cancelled") == 1


async def test_a_message_to_a_lane_that_is_being_cancelled_continues_it(harness):
    harness.script("explore", Cut("half", silent=True), "AGAIN")
    harness.script("main", delegate("explore"))
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: harness.asked("explore"))
    driver.submit(cmd.CancelLane("explore-1"))
    driver.submit(cmd.Prompt("No, go on.", "explore-1"))
    await driver.rest()
    assert driver.lane("explore-1").report == "AGAIN"


async def test_the_same_brief_in_another_category_is_no_twin(harness):
    harness.script("sisyphus-junior")
    harness.script("main", [delegate("", category=name) for name in ("quick", "deep", "deep")])
    await harness.turn(preset="standard")
    assert [lane.category for lane in harness.last.all(ev.LaneStarted)] == ["quick", "deep"]


async def test_a_writer_stopped_by_the_top_agents_failure_does_not_blame_the_user(harness):
    numbers = itertools.count()
    harness.script("general", then=lambda _: call("grep", pattern=f"p{next(numbers)}"))
    harness.script("main", delegate("general"), after(lambda: harness.asked("general"), Failure(401, "REVOKED")))
    assert (await harness.turn(preset="standard")).status == "error"
    lane = harness.last.lane("general-1")
    assert lane.state == "interrupted" and "REVOKED" in lane.reason and "by the user" not in lane.reason


async def test_a_lane_cancelled_in_its_merge_ends_after_it_and_says_so(harness, monkeypatch):
    merge, driver = Worktree.merge, None

    async def cancelled_meanwhile(worktree, by):
        driver.submit(cmd.CancelLane(by))
        return await merge(worktree, by)

    monkeypatch.setattr(Worktree, "merge", cancelled_meanwhile)
    harness.script("general", write("new.txt"))
    harness.script("main", delegate("general", isolated=True, background=False))
    driver = await harness.open(preset="standard")
    assert (await driver.turn()).status == "unverified" and "was merged" in harness.asked()[1].news


async def test_a_lane_that_waits_again_while_it_queues_for_a_slot_keeps_none(harness):
    (harness.home / "agents").mkdir()
    (harness.home / "agents/lead.md").write_text('+++\nextends = "general"\nadd_tools = ["run_code"]\n+++\n')
    code = """import asyncio
async def look(task):
    return await subagent(agent="explore", task=task, expected_outcome="x", background=False)
async def twice(task):
    return [await look(task), await look(task + " again")]
await asyncio.gather(twice("a"), twice("b"))"""
    harness.config = "[limits]\nlanes = 1"
    harness.script("explore")
    harness.script("lead", call("run_code", code=code))
    harness.script("main", delegate("lead"), delegate("oracle"))
    await harness.turn(preset="standard")
    assert len(harness.asked("explore")) == 4


async def test_the_oracle_sees_the_goal_and_the_jobs(harness):
    harness.script("oracle", call("job_output", id="job-1", wait=30))
    goal = [call("goal", action="set", text="THE-GOAL"), call("goal", action="blocked", text="STUCK")]
    job = call("bash", command="echo JOB-$((1+1))", background=True)
    harness.script("main", [*goal, job, delegate("oracle", background=False)])
    await harness.turn(preset="standard", permissions="full")
    first, second = harness.asked("oracle")
    assert all(told in first.news for told in ("THE-GOAL", "STUCK", "job-1")) and "JOB-2" in second.news


async def test_the_same_report_from_lane_after_lane_is_going_in_circles(harness):
    harness.script("explore")
    harness.script("main", then=delegate("explore", background=False))
    assert (await harness.turn()).status == "limit" and len(harness.asked()) <= 8


async def test_the_record_says_which_commands_failed(harness):
    harness.script("general", [call("bash", command="true"), call("bash", command="false")])
    harness.script("main", delegate("general", background=False))
    await harness.turn(preset="standard", permissions="full")
    assert "`true`, `false` (failed)" in harness.asked()[1].news
