"""The plan loop, from Metis through Momus and the user to checked steps."""

import re

import pytest
from msgspec.structs import replace

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.proof import GREEN
from support.harness import delegate, eventually, intent, write
from support.model import Cut, call

STEP = {"id": "1", "title": "Write the value", "check": "grep -qx good value.txt"}
START = [intent(), call("start_plan", request="Set it.")]
GOOD, DONE = write("value.txt", "good\n"), call("complete_step", id="1")


def review(verdict):
    return call(
        "submit_review", verdict=verdict, findings=[] if verdict == "PASS" else [{"step": 1, "problem": "FLAW"}]
    )


def plan(*steps):
    return call("submit_plan", title="Values", steps=list(steps or [STEP]))


@pytest.fixture(autouse=True)
def reviewers(harness):
    harness.script("metis", then="RISK")
    harness.script("momus", then=review("PASS"))


async def awaiting(harness, revision=1, **options):
    driver = await harness.open(**options)
    driver.submit(cmd.Prompt("Set it."))
    await reaches(driver, revision)
    return driver


async def reaches(driver, revision):
    await eventually(lambda: driver.plan and (driver.plan.stage, driver.plan.revision) == ("awaiting", revision))


async def test_a_failed_draft_is_revised_reviewed_again_and_carried_out(harness):
    harness.config = '[checks]\ntests = "grep -qx good value.txt"'
    harness.script("momus", review("FAIL"), review("PASS"))
    harness.script("main", START, plan(), plan(STEP | {"details": "MENDED"}), [GOOD, DONE])
    assert (await harness.turn(approve_plan=True)).status in GREEN
    assert "RISK" in harness.asked()[1].news and "FLAW" in harness.asked()[2].news
    assert "Checks that the program runs" in harness.asked("momus")[0].text
    assert "MENDED" in harness.asked("momus")[1].text and harness.last.plan.stage == "done"


async def test_nothing_changes_before_approval(harness):
    attempts = [GOOD, call("bash", command="echo x > value.txt"), delegate("general"), DONE, intent(), GOOD]
    harness.script("main", START, attempts, plan(), attempts)
    assert (await harness.turn(permissions="full")).status == "needs-approval"
    assert not harness.repo.has("value.txt")


async def test_reviews_are_capped_even_if_planning_is_started_again(harness):
    harness.script("momus", then=review("FAIL"))
    harness.script("main", *([*START, plan(STEP | {"details": str(number)})] for number in range(5)), GOOD)
    assert (await harness.turn(approve_plan=True)).status == "needs-approval"
    assert len(harness.asked("momus")) == 3 and not harness.repo.has("value.txt")


async def test_fixes_need_one_revision_and_no_new_review(harness):
    harness.script("momus", review("PASS-WITH-FIXES"))
    harness.script("main", START, plan(), plan(STEP | {"details": "Fixed."}), [GOOD, DONE])
    await harness.turn(approve_plan=True)
    assert len(harness.asked("momus")) == 1 and harness.last.plan.stage == "done"


async def test_a_review_without_a_verdict_is_no_pass(harness):
    harness.script("momus", then="Looks fine. PASS!")
    harness.script("main", START, plan(), GOOD)
    assert (await harness.turn(approve_plan=True)).status == "needs-approval" and not harness.repo.has("value.txt")


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ([STEP | {"depends_on": ["9"]}], "unknown step 9"),
        ([STEP | {"depends_on": ["2"]}, STEP | {"id": "2", "depends_on": ["1"]}], "circular"),
        ([STEP, STEP], "used twice"),
        ([STEP | {"id": str(number)} for number in range(101)], "from 1 to 100"),
    ],
)
async def test_a_malformed_plan_never_reaches_review(harness, steps, fault):
    harness.script("main", START, plan(*steps))
    await harness.turn()
    assert fault in harness.asked()[2].news and not harness.asked("momus")


async def test_a_step_stays_open_while_its_dependency_is_or_its_check_fails(harness):
    second = {"id": "2", "title": "Then", "depends_on": ["1"]}
    harness.script("main", plan(STEP, second), [write("value.txt", "bad"), call("complete_step", id="2"), DONE])
    ended = await harness.turn(preset="standard", approve_plan=True)
    assert "depends on 1" in harness.asked()[2].news and "stays open" in harness.asked()[2].news
    assert ended.status == "failed" and "2 plan steps open" in ended.reason
    assert len(harness.last.all(ev.RoundStarted)) == 3 and not harness.asked("metis") + harness.asked("momus")


async def test_approval_is_tied_to_one_revision(harness):
    harness.script("main", START, plan(), plan(STEP | {"details": "SECOND"}), [GOOD, DONE])
    driver = await awaiting(harness)
    driver.submit(cmd.EditPlan(1, (replace(driver.plan.steps[0], comment="ON-THE-STEP"),)))
    driver.submit(cmd.DecidePlan(1, "revise", "OVERALL"))
    await reaches(driver, 2)
    assert "ON-THE-STEP" in harness.asked()[2].news and "OVERALL" in harness.asked()[2].news
    assert "SECOND" in harness.asked("momus")[1].text
    with pytest.raises(Refusal):
        driver.submit(cmd.DecidePlan(1, "approve"))
    driver.submit(cmd.DecidePlan(2, "approve"))
    await driver.rest()
    assert harness.repo.has("value.txt")


async def test_resubmitting_an_approved_plan_locks_again_and_keeps_finished_steps(harness):
    extra = {"id": "2", "title": "More"}
    harness.script("main", START, plan(STEP, extra), [GOOD, DONE], plan(STEP, extra | {"title": "Other"}))
    driver = await awaiting(harness)
    driver.submit(cmd.DecidePlan(1, "approve"))
    await reaches(driver, 2)
    assert [step.done for step in driver.plan.steps] == [True, False]
    assert not driver.all(ev.RightsChanged)[-1].may_write


async def test_the_agent_gets_the_plan_as_the_user_edited_it(harness):
    harness.script("main", plan(STEP | {"title": "DROPPED"}, {"id": "2", "title": "Old", "depends_on": ["1"]}))
    driver = await awaiting(harness, preset="standard")
    driver.submit(cmd.EditPlan(1, (replace(driver.plan.steps[1], title="EDITED"),)))
    driver.submit(cmd.DecidePlan(2, "approve"))
    ended = await driver.rest()
    assert "EDITED" in harness.asked()[1].news and "DROPPED" not in harness.asked()[1].news
    assert (ended.status, ended.reason) == ("answered", "1 plan step open")


async def test_a_rejected_plan_cannot_be_carried_out_anyway(harness):
    harness.script("main", START, plan(), [intent(), GOOD])
    driver = await awaiting(harness)
    driver.submit(cmd.DecidePlan(1, "reject"))
    assert (await driver.rest()).status == "answered" and not harness.repo.has("value.txt")


async def test_a_message_in_place_of_a_decision_reaches_the_planner(harness):
    harness.script("main", START, plan(), GOOD)
    driver = await awaiting(harness)
    assert (await driver.turn("WHY-THIS-WAY")).status == "needs-approval"
    assert "WHY-THIS-WAY" in harness.asked()[2].news and not harness.repo.has("value.txt")


async def test_a_waiting_plan_can_be_approved_after_a_restart(harness):
    harness.script("main", START, plan(), "It awaits you.", [GOOD, DONE])
    await harness.turn()
    driver = await harness.open(latest=True)
    driver.submit(cmd.DecidePlan(1, "approve"))
    await driver.rest()
    assert driver.plan.stage == "done"


async def test_slash_plan_locks_and_brings_the_analysis(harness):
    harness.script("main", [intent(), GOOD])
    await harness.turn("/plan SET-IT")
    assert "SET-IT" in harness.asked("metis")[0].text and "RISK" in harness.asked()[0].text
    assert not harness.repo.has("value.txt")


async def test_plan_mode_is_entered_and_left_by_the_user(harness):
    harness.script("main", GOOD, "Locked.", GOOD)
    driver = await harness.open(preset="standard")
    driver.submit(cmd.SetPlanMode(True))
    assert (await driver.turn()).status == "answered"
    driver.submit(cmd.SetPlanMode(False))
    assert (await driver.turn()).status == "unverified"


async def test_going_round_the_modes_tells_the_model_only_where_that_ended(harness):
    driver = await harness.open(preset="standard")
    await driver.turn()
    for _ in range(8):
        driver.submit(cmd.CycleMode())
    await driver.turn()
    told = re.findall(r"The user (?:set permissions to|turned plan mode) [\w-]+", harness.asked()[-1].text)
    assert told == ["The user turned plan mode off", "The user set permissions to workspace"]


@pytest.mark.parametrize("session", [{"latest": True}, {"preset": "atlas"}], ids=["same session", "new session"])
async def test_prometheus_hands_over_to_atlas_who_resumes_in_mid_plan(harness, session):
    second = {"id": "2", "title": "SECOND-STEP", "depends_on": ["1"], "check": "test -f two.txt"}
    harness.script("main", call("start_plan", request="x"), plan(STEP, second), GOOD)
    assert (await harness.turn(preset="prometheus", approve_plan=True)).status == "answered"

    harness.script("general", GOOD)
    noted = call("complete_step", id="1", note="LEARNT")
    harness.script("main", [write("own.txt"), delegate("general", step="1", background=False)], noted, Cut("", True))
    driver = await harness.open(**session)
    driver.submit(cmd.Prompt("/start-work"))
    await eventually(lambda: driver.plan and driver.plan.notes)
    await driver.close()

    harness.script("general", write("two.txt"))
    harness.script("main", then=lambda _: next(rest, "Done."))
    rest = iter([delegate("general", step="2", background=False), call("complete_step", id="2")])
    assert (await harness.turn("/start-work", latest=True)).status == "unverified"
    assert "SECOND-STEP" in harness.asked("general")[-1].text and "LEARNT" in harness.asked("general")[-1].text
    assert harness.last.plan.stage == "done" and not harness.repo.has("own.txt")


async def test_atlas_without_a_plan_only_talks(harness):
    harness.script("main", delegate("general"))
    driver = await harness.open(preset="atlas")
    await driver.turn()
    assert not driver.all(ev.LaneStarted)
    with pytest.raises(Refusal, match="no approved plan"):
        driver.submit(cmd.Prompt("/start-work"))


async def test_planning_again_is_no_way_to_be_rid_of_open_steps(harness):
    harness.script("main", START, plan(), GOOD, call("start_plan", request="Never mind."))
    assert (await harness.turn(approve_plan=True)).status == "needs-approval"
    assert [step.id for step in harness.last.plan.steps] == ["1"]


@pytest.mark.parametrize(("verdict", "status"), [("PASS", "unverified"), ("FAIL", "needs-approval")])
async def test_a_later_run_can_approve_a_plan_that_passed(harness, verdict, status):
    harness.script("momus", then=review(verdict))
    harness.script("main", START, plan())
    assert (await harness.turn()).status == "needs-approval"
    harness.script("main", GOOD, DONE)
    assert (await harness.turn(latest=True, approve_plan=True)).status == status


async def test_an_approval_holds_where_the_plan_cannot_be_kept_for_other_sessions(harness):
    harness.script("main", START, plan(), GOOD, DONE)
    driver = await awaiting(harness)
    (driver.session.config.places.project_data / "plan.json").mkdir(parents=True)
    driver.submit(cmd.DecidePlan(1, "approve"))
    await driver.rest()
    assert driver.plan.stage == "done" and "others cannot see it" in driver.all(ev.Notice)[0].text


@pytest.mark.parametrize("how", [{"text": "/start-work"}, {"preset": "atlas"}])
@pytest.mark.parametrize("pinned", ["prometheus", "atlas"])
@pytest.mark.sample(every=2)
async def test_a_pinned_model_stays_with_its_own_preset(harness, pinned, how):
    harness.script(pinned)
    harness.script("prometheus" if pinned == "prometheus" else "main", plan())
    await harness.turn(preset="prometheus", approve_plan=True)
    await harness.turn(latest=True, **how)
    assert harness.last.all(ev.Replied)[-1].model == ("local/atlas" if pinned == "atlas" else "local/main")


async def test_atlas_sends_a_step_back_three_times_at_most(harness):
    harness.script("main", plan())
    await harness.turn(preset="prometheus", approve_plan=True)
    harness.script("general")
    again = call("send_message", id="general-1", message="It fails.")
    harness.script(
        "main", delegate("general", step="1"), then=lambda r: again if "1 finished" in r.news else "Waiting."
    )
    assert (await harness.turn("/start-work", latest=True)).status == "failed"
    assert len(harness.asked("general")) == 4 and "3 times" in harness.asked()[-1].text


async def test_an_interrupt_before_the_analysis_starts_makes_no_request(harness):
    driver = await harness.open()
    driver.submit(cmd.Prompt("/plan Set it."))
    driver.submit(cmd.Interrupt())
    assert (await driver.rest()).status == "interrupted" and not driver.all(ev.LaneStarted)


async def test_atlas_resumes_with_its_right_and_is_told_who_can_mend_a_check(harness):
    harness.script("main", plan(), "Planned.", DONE)
    await harness.turn(preset="prometheus", approve_plan=True)
    await harness.turn("/start-work", latest=True)
    assert "mend it with `amend_plan`" in harness.asked()[3].news
    driver = await harness.open(latest=True)
    await driver.rest()
    assert driver.all(ev.RightsChanged)[-1].may_write


async def test_a_goal_out_of_rounds_is_a_limit_with_steps_open_too(harness):
    harness.script("main", plan(), call("goal", action="set", text="Forever"))
    driver = await harness.open(preset="standard", approve_plan=True)
    assert (await driver.turn()).status == "limit"


async def test_a_steps_check_that_changes_files_is_no_mere_answer(harness):
    harness.script("main", plan(STEP | {"check": "echo changed > README.md"}), DONE)
    assert (await harness.turn(approve_plan=True, permissions="full")).status == "unverified"


async def test_a_corrected_plan_keeps_its_lanes_and_its_review_sees_what_changed(harness):
    harness.script("general")
    work = delegate("general", step="1", background=False)
    harness.script("main", plan(), work, plan(STEP | {"check": "true"}), DONE)
    await harness.turn(approve_plan=True)
    assert harness.last.plan.steps[0].lane == "general-1" and STEP["check"] in harness.asked("momus")[1].news
    assert "approved" in harness.asked()[1].news and STEP["title"] not in harness.asked()[1].news


async def test_a_plan_that_spans_turns_is_told_once_and_checked_as_a_whole(harness):
    harness.config = '[checks]\ntests = { command = "grep -qx good value.txt", paths = ["value.txt"] }'
    steps = [STEP, {"id": "2", "title": "Notes"}]
    harness.script("general", GOOD, "Done.", write("notes.md"))
    work = delegate("general", step="1", background=False)
    harness.script("main", call("submit_plan", title="T", summary="THE-SUMMARY", steps=steps), work, DONE)
    driver = await harness.open(preset="standard", permissions="full", approve_plan=True)
    await driver.turn()
    for title in ("FIRST-EDIT", "SECOND-EDIT"):
        await driver.rest()
        first, second = driver.plan.steps
        driver.submit(cmd.EditPlan(driver.plan.revision, (first, replace(second, title=title))))
    harness.script("main", [call("send_message", id="general-1", message="Notes."), call("complete_step", id="2")])
    assert (await driver.turn()).status in GREEN
    last = harness.asked()[-1].text
    assert (
        last.index("FIRST-EDIT") < last.index("SECOND-EDIT")
        and last.count("THE-SUMMARY") == 1
        and "since it was continued" in last
    )
    assert "THE-SUMMARY" in harness.asked("general")[0].news


async def test_the_plan_survives_six_long_reports_in_a_small_window(harness):
    harness.config = '[models."local/main"]\ncontext_window = 16000'
    harness.script("explore", then="word " * 8000)
    harness.script("summarizer", then="A summary.")
    lanes = [delegate("explore", f"Area {number}", background=False) for number in range(6)]
    harness.script("main", START, plan(), lanes, [GOOD, DONE])
    await harness.turn(approve_plan=True)
    assert STEP["title"] in harness.asked()[3].text and len(harness.asked()[3].news) < 20_000
    assert harness.last.plan.stage == "done"


async def test_stopping_everything_with_steps_open_restarts_nothing(harness):
    harness.script("general", Cut("x", silent=True), write("late.txt"))
    harness.script("main", START, plan(), delegate("general", step="1"), "Waiting.")
    driver = await harness.open(approve_plan=True)
    driver.submit(cmd.Prompt("Set it."))
    await eventually(lambda: len(driver.all(ev.Replied, agent="main")) == 4 and harness.asked("general"))
    driver.submit(cmd.Interrupt(everything=True))
    assert (await driver.rest()).status == "interrupted" and driver.plan.open_steps
    await driver.close()
    assert (len(harness.asked()), len(harness.asked("general"))) == (4, 1) and not harness.repo.has("late.txt")
