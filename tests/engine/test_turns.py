"""One agent's turn: requests, retries, limits and the user's say."""

import itertools
import threading

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from support.harness import KEY, eventually, intent, write
from support.model import Call, Cut, Failure, Garbled, Truncated, call

READ = call("read", path="README.md")
DOLLAR_A_REPLY = '[models."local/main"]\ninput_price = 0\noutput_price = 10000'


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses", "anthropic"])
async def test_reads_edits_and_answers_on_each_api(harness, api):
    harness.api = api
    harness.script("main", READ, [intent(), call("edit", path="README.md", old="small", new="tiny")], "Changed.")
    ended = await harness.turn()
    assert (ended.status, ended.text) == ("unverified", "Changed.")
    assert "A small project." in harness.asked()[1].news
    assert harness.repo.read("README.md") == b"A tiny project.\n"


async def test_a_question_leaves_no_trace_in_the_project(harness):
    before = sorted(harness.repo.path.rglob("*"))
    assert (await harness.turn()).status == "answered"
    assert sorted(harness.repo.path.rglob("*")) == before


async def test_each_request_extends_the_last_across_a_restart(harness):
    harness.script("main", READ, call("glob", pattern="*.md"))
    await harness.turn()
    await harness.turn("More.", latest=True)
    bodies = [request.body for request in harness.asked()]
    for earlier, later in itertools.pairwise(bodies):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


async def test_what_was_read_is_still_known_after_a_restart(harness):
    harness.repo.write({"other.txt": "small"})
    edits = [call("edit", path=path, old="small", new="tiny") for path in ("README.md", "other.txt")]
    harness.script("main", [READ, call("read", path="other.txt")], "Read.", edits)
    await harness.turn(preset="standard")
    harness.repo.write({"other.txt": "small, and the user's"})
    await harness.turn(latest=True)
    assert b"tiny" in harness.repo.read("README.md") and b"tiny" not in harness.repo.read("other.txt")


async def test_the_users_own_instructions_are_ours_else_claude_codes(harness, clean_environment):
    (clean_environment / ".claude").mkdir()
    (clean_environment / ".claude/CLAUDE.md").write_text("THEIRS")
    await harness.turn()
    (harness.home / "AGENTS.md").write_text("OURS-ALONE")
    await harness.turn()
    before, after = (request.text for request in harness.asked())
    assert "THEIRS" in before and "OURS-ALONE" in after and "THEIRS" not in after


async def test_instructions_come_from_the_root_and_when_a_folder_is_first_touched(harness):
    harness.repo.commit({"AGENTS.md": b"\xef\xbb\xbfROOT-RULE\r\n", "web/CLAUDE.md": "WEB-RULE", "web/a.js": "1"})
    (harness.repo.path / "CLAUDE.md").symlink_to("AGENTS.md")
    harness.script("main", call("read", path="web/a.js"), call("grep", pattern="1", path="web"))
    await harness.turn()
    first, *_, last = harness.asked()
    assert "ROOT-RULE" in first.text and "WEB-RULE" not in first.text
    assert (last.text.count("ROOT-RULE"), last.text.count("WEB-RULE")) == (1, 1)


@pytest.mark.parametrize("fault", [Failure(429, "slow"), Failure(503, "busy"), Cut(write("a")), Garbled(write("a"))])
async def test_a_passing_fault_is_retried_in_view_and_runs_no_tool(harness, fault):
    harness.script("main", fault, "Here.")
    assert (await harness.turn(preset="standard")).text == "Here."
    assert [event.attempt for event in harness.last.all(ev.Retrying)] == [1]
    assert not harness.repo.has("a")


async def test_retries_end_after_five_and_the_session_goes_on(harness):
    harness.script("main", *[Failure(500, "BROKEN")] * 6, "Back.")
    ended = await harness.turn()
    assert (ended.status, len(harness.asked())) == ("error", 6) and "BROKEN" in ended.reason
    assert (await harness.turn(latest=True)).text == "Back."


@pytest.mark.parametrize("fault", [Failure(401, "WHY"), Failure(429, "WHY", headers={"retry-after": "3600"})])
async def test_a_hopeless_fault_stops_at_once_with_its_reason(harness, fault):
    harness.script("main", then=fault)
    ended = await harness.turn()
    assert (ended.status, len(harness.asked())) == ("error", 1) and "WHY" in ended.reason


async def test_fallbacks_take_over_in_order_and_are_announced(harness):
    harness.config = '[agents.sisyphus]\nfallback = ["local/model-b", "local/model-c"]'
    harness.script("main", then=Failure(429, "No quota.", "insufficient_quota"))
    harness.script("model-b", then=Failure(500, "down"))
    harness.script("model-c", READ, "Third here.")
    assert (await harness.turn()).text == "Third here."
    assert [len(harness.asked(name)) for name in ("main", "model-b", "model-c")] == [1, 6, 2]
    assert {event.model for event in harness.last.all(ev.Replied)} == {"local/model-c"}
    assert len([event for event in harness.last.all(ev.Notice) if "Switching" in event.text]) == 2


async def test_a_reply_cut_by_the_token_limit_runs_no_tool(harness):
    harness.script("main", Truncated(write("a")))
    await harness.turn(preset="standard")
    assert not harness.repo.has("a") and "cut off" in harness.asked()[1].news


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (Call("write", '{"path": "a", "content": "cut'), "not valid JSON"),
        (Call("write", "[1]"), "one JSON object"),
        (call("write", file_path="a"), "takes path, content"),
        (call("teleport"), "Use one of: read"),
        (call("read", path="a\0b"), "a"),
    ],
)
async def test_a_bad_call_is_explained_and_the_next_still_runs(harness, bad, advice):
    harness.script("main", [bad, write("b")])
    await harness.turn(preset="standard")
    assert advice in harness.last.all(ev.ToolFinished, ok=False)[0].text and harness.repo.has("b")


async def test_a_crash_in_a_tool_is_only_its_result(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.tools.glob.Glob.run", lambda *_: 1 / 0)
    harness.script("main", call("glob", pattern="*"), "Still here.")
    assert (await harness.turn()).text == "Still here."
    assert "ZeroDivisionError" in harness.asked()[1].news


async def test_a_message_that_the_provider_refuses_does_not_poison_the_session(harness):
    harness.repo.write({"odd.txt": "POISON"})
    harness.script(
        "main", call("read", path="odd.txt"), then=lambda r: Failure(400, "no") if "POISON" in r.text else "Ok"
    )
    assert (await harness.turn()).text == "Ok"
    assert (await harness.turn("POISON", latest=True)).status == "error"
    assert (await harness.turn("Never mind.", latest=True)).text == "Ok"


@pytest.mark.parametrize("cycle", [[READ], [READ, call("grep", pattern="x")], [call("bash", command="cat README.md")]])
async def test_going_in_circles_draws_a_warning_and_then_ends(harness, cycle):
    harness.script("main", *cycle * 20)
    assert (await harness.turn()).status == "limit"
    assert "Change your approach" in harness.asked()[3 * len(cycle)].news
    assert len(harness.asked()) <= 8 * len(cycle)


async def test_steps_are_capped(harness, monkeypatch):
    monkeypatch.setattr("sisyphus_agents.loop.run.STEPS_PER_TURN", 3)
    harness.script("main", *(call("grep", pattern=str(number)) for number in range(9)))
    assert ((await harness.turn()).status, len(harness.asked())) == ("limit", 3)


async def test_the_budget_asks_whether_to_go_on(harness):
    harness.config = DOLLAR_A_REPLY
    harness.script("main", *(call("grep", pattern=str(number)) for number in range(9)))
    driver = await harness.open(max_cost=1.5)
    driver.submit(cmd.Prompt("Go."))
    driver.submit(cmd.Answer((await driver.next(ev.Asked)).id, "once"))
    driver.submit(cmd.Answer((await driver.next(ev.Asked, 2)).id, "deny"))
    assert ((await driver.rest()).status, driver.session.cost) == ("limit", 4)


async def test_an_unknown_price_is_unknown(harness):
    await harness.turn()
    assert harness.last.session.cost is None


async def test_steering_reaches_the_next_step_unless_taken_back(harness):
    typed = threading.Event()
    harness.script("main", lambda _: (typed.wait(), READ)[1])
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    await eventually(harness.asked)
    driver.submit(cmd.Prompt("KEPT"))
    driver.submit(cmd.Prompt("REGRETTED"))
    driver.submit(cmd.Withdraw((await driver.next(ev.MessageQueued, text="REGRETTED")).id))
    typed.set()
    await driver.rest()
    assert "KEPT" in harness.asked()[1].news and "REGRETTED" not in harness.asked()[1].text
    assert len(driver.all(ev.TurnStarted)) == 1


async def test_esc_ends_a_command_and_the_next_message_goes_on(harness):
    harness.script("main", [call("bash", command="touch begun; sleep 600"), write("late")], "Back.")
    driver = await harness.open(preset="standard", permissions="full")
    driver.submit(cmd.Prompt("Go."))
    await eventually(lambda: harness.repo.has("begun"))
    driver.submit(cmd.Interrupt())
    assert (await driver.rest()).status == "interrupted" and not harness.repo.has("late")
    assert (await driver.turn()).text == "Back." and "Interrupted" in harness.asked()[1].news


async def test_the_model_can_be_switched_and_the_preset_only_before_a_turn(harness):
    driver = await harness.open()
    driver.submit(cmd.SetPreset("standard"))
    await driver.turn("FIRST")
    driver.submit(cmd.SetModel("local/model-b"))
    await driver.turn()
    assert "FIRST" in harness.asked("model-b")[0].text and "declare_intent" not in harness.asked("model-b")[0].tools
    for refused in (cmd.SetPreset("chat"), cmd.SetModel("nowhere/x"), cmd.Prompt("x" * (PROMPT_BYTES + 1))):
        with pytest.raises(Refusal):
            driver.submit(refused)


async def test_a_question_reaches_the_user_or_says_that_there_is_none(harness):
    question = call("ask_user_question", question="Which?", options=["a", "b"])
    harness.script("main", question, "Ok", question)
    driver = await harness.open()
    driver.submit(cmd.Prompt("Go."))
    driver.submit(cmd.Answer((await driver.next(ev.Asked, options=("a", "b"))).id, "once", "NEITHER"))
    await driver.rest()
    await harness.turn()
    assert "NEITHER" in harness.asked()[1].news and "No user is present" in harness.asked()[3].news


async def test_mentions_attach_files_but_no_secret(harness):
    harness.repo.write({"my notes.txt": "NOTED", ".env": "HUSH"})
    await harness.turn('See @"my notes.txt", @README.md, @.env and @nothing.')
    text = harness.asked()[0].text
    assert "NOTED" in text and "A small project." in text and "HUSH" not in text


async def test_the_users_own_command_is_shown_and_told_but_is_not_the_agents_change(harness):
    driver = await harness.open()
    driver.submit(cmd.RunShell("echo MINE-$((6*7)) | tee mine.txt"))
    assert "MINE-42" in (await driver.next(ev.ToolFinished)).text
    assert (await driver.turn()).status == "answered" and "MINE-42" in harness.asked()[0].text


async def test_a_key_reaches_neither_the_model_nor_the_log(harness):
    harness.repo.write({"notes.txt": f"key is {KEY}"})
    harness.script("main", call("read", path="notes.txt"))
    await harness.turn()
    assert "key is" in harness.asked()[1].news and KEY not in harness.asked()[1].text
    assert KEY not in next(harness.home.rglob("sessions/*/*.jsonl")).read_text()


async def test_a_resumed_session_keeps_a_chosen_model_until_the_default_changes(harness):
    await harness.turn(model="local/model-chosen")
    await harness.turn(latest=True)
    harness.script("sisyphus")
    await harness.turn(latest=True)
    assert [len(harness.asked(name)) for name in ("main", "model-chosen", "sisyphus")] == [0, 2, 1]


async def test_a_commands_output_in_another_encoding_says_why_it_has_marks(harness):
    harness.script("main", call("bash", command=r"printf 'caf\351'"), call("bash", command="echo café"))
    await harness.turn(preset="standard", permissions="full")
    assert ["not UTF-8" in one.news for one in harness.asked()[1:]] == [True, False]
