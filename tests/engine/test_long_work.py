"""Compaction, recall, and continuing by itself."""

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.proof import GREEN
from support.harness import delegate, eventually, intent, write
from support.model import Failure, call

WINDOW = '[models."local/main"]\ncontext_window = 20000\n[models."local/explore"]\ncontext_window = 20000\n'
OVERFLOW = Failure(400, "This model's maximum context length is 20000 tokens.", "context_length_exceeded")
CHECK = '[checks]\ntests = "test -f done.txt"'


def chatter(number):
    """A step whose bulk is the agent's own words, which pruning cannot shrink."""
    return [f"THOUGHT-{number} " + "musing " * 900, call("grep", pattern=f"p{number}")]


@pytest.fixture
def reads(harness):
    harness.repo.commit({f"f{number}.txt": f"FILE-{number} some filler text\n" * 700 for number in range(10)})
    return [call("read", path=f"f{number}.txt") for number in range(10)]


async def test_old_results_are_pruned_before_anything_is_summarised(harness, reads):
    harness.config = WINDOW
    harness.script("summarizer")
    harness.script("main", *reads)
    await harness.turn(preset="standard")
    assert harness.last.all(ev.Compacted) and not harness.asked("summarizer")
    assert max(len(request.text) for request in harness.asked()) < 80_000
    assert harness.asked()[-1].news.count("FILE-9") == 700


async def test_a_summary_in_mid_plan_keeps_the_request_and_finished_steps(harness):
    harness.config = WINDOW
    harness.script("summarizer", then="THE-SUMMARY")
    harness.script("explore")
    steps = [{"id": "1", "title": "FIRST-STEP"}, {"id": "2", "title": "SECOND-STEP"}]
    opening = [call("submit_plan", title="T", steps=steps), call("complete_step", id="1")]
    opening += [call("todo_write", todos=[{"text": "A-TODO", "state": "done"}]), delegate("explore", background=False)]
    harness.script("main", opening, *map(chatter, range(20)), call("complete_step", id="2"))
    assert (await harness.turn("THE-REQUEST", preset="standard", approve_plan=True)).status == "answered"
    last = harness.asked()[-1].text
    assert "THOUGHT-0 " not in last
    for kept in ("THE-SUMMARY", "THE-REQUEST", "[x] 1. FIRST-STEP", "[ ] 2. SECOND-STEP", "A-TODO", "explore-1"):
        assert kept in last


@pytest.mark.parametrize("summary", ["Short.", OVERFLOW], ids=["with a model", "without"])
async def test_an_overflow_shrinks_a_lane_until_it_fits(harness, summary):
    steps = iter(map(chatter, range(20)))
    harness.script("summarizer", then=summary)
    harness.script("explore", then=lambda r: OVERFLOW if len(r.text) > 40_000 else next(steps, "FINISHED"))
    harness.script("main", delegate("explore", "THE-BRIEF", background=False))
    await harness.turn()
    assert "FINISHED" in harness.asked()[1].news and "THE-BRIEF" in harness.asked("explore")[-1].text


async def test_a_request_that_can_never_fit_ends_with_advice(harness):
    harness.script("main", then=OVERFLOW)
    ended = await harness.turn()
    assert ended.status == "error" and "larger model" in ended.reason and len(harness.asked()) <= 2


async def test_compact_outlasts_a_restart_and_the_log_still_has_everything(harness):
    harness.script("summarizer", "THE-SUMMARY")
    harness.script("main", "The code is OLD-DETAIL.")
    await harness.turn()
    await harness.turn("/compact the codes", latest=True)
    harness.script("main", call("session_search", query="old-detail code"), call("session_read", entry=2))
    await harness.turn(latest=True)
    _, resumed, searched, read = harness.asked()
    assert "the codes" in harness.asked("summarizer")[0].text
    assert "THE-SUMMARY" in resumed.text and "OLD-DETAIL" not in resumed.text
    assert "entry 2" in searched.news and "OLD-DETAIL" in read.news


async def test_open_todos_go_back_until_three_rounds_bring_no_progress(harness):
    harness.script("main", call("todo_write", todos=[{"text": "LEFT-OPEN"}]))
    driver = await harness.open()
    await driver.turn()
    assert [event.round for event in driver.all(ev.RoundStarted)] == [1, 2, 3]
    await driver.turn("An unrelated question.")
    assert len(driver.all(ev.RoundStarted)) == 3 and "LEFT-OPEN" in harness.asked()[2].news


async def test_a_goal_is_complete_only_on_evidence(harness):
    harness.config, complete = CHECK, call("goal", action="complete")
    harness.script("main", "Thinking.", complete, [intent(), write("done.txt"), complete])
    assert (await harness.turn("/goal MAKE-IT")).status in GREEN
    assert "MAKE-IT" in harness.asked()[1].news and "Not complete" in harness.asked()[2].news
    assert harness.last.all(ev.GoalChanged)[-1].goal.state == "complete"


async def test_a_goal_ends_at_the_shared_cap_or_when_blocked(harness):
    assert (await harness.turn("/goal Forever")).status == "limit" and len(harness.asked()) == 26
    assert harness.last.all(ev.GoalChanged)[-1].goal.state == "paused"
    harness.script("main", call("goal", action="blocked", text="Needs a key."))
    assert (await harness.turn("/goal resume", latest=True)).status == "answered" and len(harness.asked()) == 28


async def test_ralph_runs_fresh_lanes_until_a_claim_is_proved(harness):
    harness.config = CHECK
    harness.script(
        "general", "HALFWAY\nSTATUS: continue", "STATUS: complete", write("done.txt"), "**Status:** complete"
    )
    harness.script("main", [intent(), call("ralph", objective="MAKE-IT")])
    assert (await harness.turn()).status in GREEN
    _, second, third, _ = harness.asked("general")
    assert "HALFWAY" in second.text and "HALFWAY" not in third.text and "That claim was false" in third.text
    assert "Complete after 3 rounds" in harness.asked()[1].news


@pytest.mark.parametrize(("report", "rounds"), [("STATUS: complete", 2), ("STATUS: blocked", 1)])
async def test_ralph_ends_at_its_cap_or_on_a_blocker(harness, report, rounds):
    harness.config = CHECK
    harness.script("general", then=report)
    harness.script("main", [intent(), call("ralph", objective="x", max_rounds=2)])
    await harness.turn()
    assert len(harness.asked("general")) == rounds and not harness.last.all(ev.ToolFinished)[-1].ok


async def test_a_schedule_outlasts_a_restart_and_missed_repeats_collapse(harness, monkeypatch):
    create = [call("schedule_create", prompt="TICK", every=600), call("schedule_create", prompt="x", at="soon")]
    harness.script("main", create, "Set.", call("schedule_list"))
    driver = await harness.open()
    await driver.turn()
    await driver.close()
    assert "ISO 8601" in harness.asked()[1].news
    due = driver.all(ev.Remembered)[0].at + 6000
    monkeypatch.setattr("sisyphus_agents.features.schedule.time", type("Clock", (), {"time": lambda: due}))
    driver = await harness.open(latest=True)
    await driver.next(ev.TurnEnded, 2)
    assert "TICK" in harness.asked()[2].news and "every 600 s" in harness.asked()[3].news
    harness.script("main", call("schedule_delete", id=driver.all(ev.ToolFinished)[-1].text.split()[0]))
    await driver.turn()
    assert driver.all(ev.Remembered)[-1].value == "[]" and len(driver.all(ev.TurnStarted)) == 3


async def test_a_jobs_end_wakes_the_idle_agent(harness):
    job = call("bash", command="until test -f go; do sleep 0.05; done; echo JOB-$((1+1))", background=True)
    harness.script("main", job)
    driver = await harness.open(preset="standard", permissions="full")
    await driver.turn()
    harness.repo.write({"go": ""})
    await eventually(lambda: "JOB-2" in harness.asked()[-1].news)


async def test_a_skill_is_listed_and_loaded_on_demand_and_a_command_expands(harness):
    skill = "---\nname: release\ndescription: Cuts a release: tag first\n---\nTAG-THEN-PUSH\n"
    harness.repo.commit({".claude/skills/release/SKILL.md": skill, ".claude/commands/greet.md": "Greet $ARGUMENTS!"})
    harness.script("main", call("skill", name="release"))
    driver = await harness.open(trust=True)
    driver.submit(cmd.Prompt("/greet ALL"))
    await driver.rest()
    first, second = harness.asked()
    assert "tag first" in first.text and "Greet ALL!" in first.text and "TAG-THEN-PUSH" not in first.text
    assert "TAG-THEN-PUSH" in second.news


async def test_a_long_request_stays_whole_while_it_fits(harness, reads):
    harness.config = WINDOW
    harness.script("summarizer")
    harness.script("main", *reads[:3], *map(chatter, range(8)))
    request = " ".join(f"rule-{number}" for number in range(2400))
    await harness.turn(request, preset="standard")
    assert harness.asked("summarizer") and {one.text.count(request) for one in harness.asked()} == {1}
    assert "Date: " in harness.asked()[-1].text + harness.asked()[-2].text


@pytest.mark.parametrize("window", [1000, 6000])
async def test_a_tiny_window_keeps_the_request_and_ends(harness, reads, window):
    harness.config = f'[models."local/main"]\ncontext_window = {window}'
    harness.script("summarizer", then="words " * 5000)
    harness.script("main", *reads[:4])
    assert (await harness.turn("THE-REQUEST")).status == "answered"
    assert all("THE-REQUEST" in one.text and len(one.text) < 20_000 for one in harness.asked())


async def test_an_overflow_with_nothing_to_cut_is_tried_once_more(harness):
    harness.script("main", OVERFLOW, "FITS")
    assert (await harness.turn()).text == "FITS"


@pytest.mark.parametrize("fault", [OVERFLOW, Failure(400, "This host will not take it.")], ids=["overflow", "refusal"])
async def test_a_fallback_takes_what_the_model_never_will(harness, fault):
    harness.config = '[agents.sisyphus]\nfallback = ["local/model-spare"]'
    harness.script("main", then=fault)
    harness.script("model-spare", "SPARE")
    assert (await harness.turn()).text == "SPARE"


async def test_ralph_takes_a_cap_above_the_shared_one_as_that(harness):
    harness.config = CHECK
    harness.script("general", write("done.txt"))
    harness.script("main", [intent(), call("ralph", objective="x", max_rounds=100)])
    assert (await harness.turn()).status in GREEN and harness.last.all(ev.RoundStarted)[0].cap == 25


async def test_a_providers_fault_does_not_end_the_schedule(harness):
    harness.script("main", call("schedule_create", prompt="TICK", delay=0.01), Failure(401, "No."), "TOCK")
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    assert (await driver.next(ev.TurnEnded, 2)).text == "TOCK"
