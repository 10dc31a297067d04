"""A guest at work: as the top agent, a lane, an attempt, a judge and a fallback."""

import json

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Interrupt, Prompt, Rewind, SetModel
from sisyphus_agents.protocol.records import Todo
from support.guests import MODEL, needs_sandbox, processes_with
from support.harness import delegate, eventually, intent, write
from support.model import Failure, call

pytestmark = needs_sandbox
CHECK = '[checks]\ntest = "grep -qx right answer.txt"\n'


def costs(dollars):
    cost = {"amount": dollars, "currency": "USD"}
    return ["tell", {"sessionUpdate": "usage_update", "used": 5000, "size": 50_000, "cost": cost}]


async def test_its_words_calls_plan_and_cost_are_our_events_and_a_failed_check_goes_back(harness, guest):
    harness.repo.commit({"answer.txt": "right\n"})
    harness.config = CHECK + guest.table('mode = "careful"')
    plan = {"sessionUpdate": "plan", "entries": [{"content": "Answer", "priority": "high", "status": "completed"}]}
    first = [["say", "Look"], ["say", "ing."], ["tell", plan], ["run", "echo wrong | tee answer.txt"], costs(0.25)]
    guest.script(first, [["edit", "answer.txt", "right\nand more\n"], costs(0.75), ["say", "Mended."]])

    ended = await harness.turn("Extend the answer.", model=f"{MODEL}/large")

    session = harness.last
    assert (ended.status, ended.text) == ("passing", "Mended.")
    assert [row["value"] for row in guest.heard("setting")] == ["careful", "large"]
    assert guest.prompts[0].endswith("Extend the answer.") and "grep -qx right" in guest.prompts[1]
    assert "Extend the answer." not in guest.prompts[1] and len(guest.heard("start")) == 1
    assert session.all(ev.Replied)[0].parts[0].text == "Looking."
    calls = [(started.name, started.summary) for started in session.all(ev.ToolStarted)]
    assert calls == [("bash", "echo wrong | tee answer.txt"), ("edit", "answer.txt")]
    ran, edited = session.all(ev.ToolFinished)
    assert ran.text == "wrong" and "+and more" in edited.diff
    assert session.all(ev.TodosChanged)[0].todos == (Todo("Answer", "done"),)
    assert session.session.cost == 0.75 and session.all(ev.Replied)[-1].window == 50_000
    assert [(change.path, change.by) for change in session.all(ev.FilesChanged)[-1].changes] == [("answer.txt", "main")]
    assert any("reaches the network" in notice.text for notice in session.all(ev.Notice))
    assert not session.all(ev.LaneStarted), "no tester or reviewer has a model of its own"


async def test_a_message_gets_in_after_a_call_and_esc_ends_all_that_it_started(harness, guest):
    waits = "until [ -e go ]; do sleep 0.02; done"
    guest.script([["run", waits], ["hang"]], [["say", "Half a thought"], ["run", "sleep 4321"]], resumes="resume")
    session = await harness.open(model=MODEL)
    session.submit(Prompt("Begin."))
    await session.next(ev.ToolStarted)
    session.submit(Prompt("Use tabs."))
    (harness.repo.path / "go").touch()
    await eventually(lambda: processes_with("sleep 4321"))

    session.submit(Interrupt())

    assert (await session.rest()).status == "interrupted" and not processes_with("sleep 4321")
    assert guest.prompts[1].endswith("Use tabs.") and guest.sessions == ["session-1", "session-1"]
    assert [finished.ok for finished in session.all(ev.ToolFinished)] == [True, False]
    assert len(guest.heard("cancel")) == 2
    assert not session.all(ev.FilesChanged) or not session.all(ev.FilesChanged)[-1].changes, "the user made that file"


async def test_a_resumed_session_goes_on_in_the_guests_own_or_else_retells_it(harness, guest):
    guest.script([["say", "The word is QUINCE."], costs(1)], [costs(1.5)], resumes="load")
    await harness.turn("Pick a word.", model=MODEL)
    await harness.turn("Which was it?", latest=True)
    assert guest.sessions == ["session-1", "session-1"] and "QUINCE" not in guest.prompts[1]
    assert harness.last.session.cost == 1.5 and "replay" not in str(harness.last.events)

    guest.script(resumes="resume", forgets=True)
    await harness.turn("Once more?", latest=True)
    assert guest.sessions[2] == "session-2" and "assistant: The word is QUINCE." in guest.prompts[2]


async def test_after_a_rewind_it_does_not_know_what_was_taken_back(harness, guest):
    guest.script([["say", "I chose PLUM."]], [["run", "echo PEAR > fruit.md"]], resumes="resume")
    session = await harness.open(model=MODEL)
    await session.turn("First.")
    await session.turn("Second.")
    notices = len(session.all(ev.Notice))
    session.submit(Rewind(2))
    await session.next(ev.Notice, notices + 1)
    assert not harness.repo.has("fruit.md")
    await session.turn("Second.")
    assert guest.sessions == ["session-1", "session-1", "session-2"]
    assert "PLUM" in guest.prompts[2] and "PEAR" not in guest.prompts[2]


async def test_the_conversation_passes_between_a_guest_and_a_model(harness, guest):
    harness.config += f'[agents.sisyphus]\nfallback = ["{MODEL}"]\n'
    harness.script("main", "I said PLUM.", Failure(401, "No such key"), "Back again.")
    guest.script([["run", "echo PEAR"], ["say", "I ran it."]])
    session = await harness.open()
    await session.turn("First.")
    assert (await session.turn("Second.")).text == "I ran it." and "I said PLUM." in guest.prompts[0]
    assert (await session.turn("Third.")).text == "Back again." and "PEAR" in harness.asked()[-1].text

    session.submit(SetModel(MODEL))
    await session.turn("Fourth.")
    assert guest.sessions == ["session-1", "session-2"] and "Back again." in guest.prompts[1]


async def test_as_a_lane_its_report_and_its_changes_reach_the_orchestrator(harness, guest):
    harness.config = f'review = "off"\n{guest.table()}[agents.implementer]\nmodel = "{MODEL}"\n'
    harness.script("main", [intent("operate"), delegate("implementer", "Write about FIGS.")])
    guest.script([["run", "echo figs > notes.md"], ["say", "The notes are written."]])
    await harness.turn()
    assert "FIGS" in guest.prompts[0] and "You are a lane" in guest.prompts[0]
    notice = harness.asked()[-1].text
    assert "The notes are written." in notice and "Files changed: notes.md" in notice


async def test_as_an_attempt_it_works_in_a_copy_and_the_better_change_is_kept(harness, guest):
    harness.repo.commit({"answer.txt": "wrong\n"})
    harness.config = f'review = "off"\nexamples = "off"\n{CHECK}{guest.table()}'
    harness.config += f'[attempts]\nmodels = ["local/model-0", "{MODEL}"]\n'
    harness.script("model-0", write("other.txt"))
    guest.script([["run", "echo right > answer.txt"]])
    await harness.turn(attempts=2)
    assert harness.last.all(ev.AttemptsRanked)[-1].attempts[0].model == MODEL
    assert guest.heard("session")[0]["cwd"] != str(harness.repo.path)
    assert (harness.repo.path / "answer.txt").read_text() == "right\n"


async def test_as_the_tester_and_the_reviewer_it_answers_in_text_and_changes_nothing(harness, guest):
    harness.repo.commit({"greet.sh": "echo hi\n"})
    harness.config = f'examples = "always"\n[checks]\ntest = "sh greet.sh"\n{guest.table()}'
    harness.config += f'[agents.tester]\nmodel = "{MODEL}"\n[agents.reviewer]\nmodel = "{MODEL}"\n'
    example = {"name": "Greets", "quote": "Make it say hello.", "command": "sh greet.sh | grep hello"}
    guest.script(
        [["run", "cat greet.sh; touch litter"], ["say", json.dumps({"examples": [example]})]],
        [["run", "touch litter"], ["say", '{"verdict": "PASS"}']],
    )
    harness.script("main", [intent(), call("bash", command="echo 'echo hello' > greet.sh")])
    ended = await harness.turn("Make it say hello.")
    proof = harness.last.evidence.proof
    assert ended.status == "verified" and [found.name for found in proof.examples] == ["Greets"]
    assert proof.review == "The reviewer found no defect."
    assert "echo hi" in harness.last.all(ev.ToolFinished, agent="tester-1")[0].text
    assert not (harness.repo.path / "litter").exists()
