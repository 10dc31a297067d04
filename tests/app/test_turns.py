"""The cockpit around the real engine: lanes, plans, approvals and the prompt."""

import threading

import pytest
from textual import events

from support.harness import delegate, intent, write
from support.model import Cut, Failure, call

STEPS = [
    {"id": "1", "title": "Store the quince"},
    {"id": "2", "title": "Peel it", "depends_on": ["1"]},
    {"id": "3", "title": "Label the jar"},
]


def planning(harness, *then, steps=STEPS):
    harness.script("metis")
    harness.script("momus", then=call("submit_review", verdict="PASS", findings=[]))
    start = [intent(), call("start_plan", request="Store it.")]
    harness.script("main", start, call("submit_plan", title="Values", steps=steps), *then)


async def test_lanes_stream_side_by_side_and_one_is_cancelled(harness, launch):
    harness.script("explore", Cut("tracing the cache", silent=True))
    harness.script("oracle", Cut("weighing two locks", silent=True))
    harness.script("main", [delegate("explore"), delegate("oracle")], "Waiting.")
    async with launch("Why is it slow?") as terminal:
        await terminal.see("explore-1 running", "oracle-1 running", "tracing the cache", "weighing two locks")
        await terminal.press("f2", "x")
        await terminal.see("explore-1 cancelled", "oracle-1 running")
        await terminal.press("escape", "escape", "escape")
        await terminal.until(lambda: not terminal.view.running)
        assert not terminal.view.lanes["oracle-1"].live


async def test_lane_is_messaged_in_one_burst_then_continued_and_addressed(harness, launch):
    harness.script("explore", "first findings", "second findings", "third findings", "fourth findings")
    harness.script("main", delegate("explore"))
    async with launch("Look around.") as terminal:
        await terminal.see("first findings", "○ ready")
        assert "writes" not in terminal.text.splitlines()[1]  # the next turn earns its rights anew
        await terminal.type("a draft")
        await terminal.press("f2", "m", *"check x too", "enter")
        await terminal.see("second findings", "✓ explore-1")
        assert terminal.focus == "PromptBox"
        assert "check x too" in harness.asked("explore")[1].news
        await terminal.press("f2", "c")
        await terminal.see("third findings", "○ ready")
        await terminal.press("escape")
        assert terminal.draft == "a draft"
        await terminal.press("ctrl+u")
        await terminal.submit("@explore-1 and the docs")
        await terminal.see("fourth findings")
        await terminal.press("f2", "enter", "/", *"SECOND", "enter")
        await terminal.see("and the docs", "second findings", "n next")


async def test_one_key_resumes_every_interrupted_lane(harness, launch):
    go = threading.Event()
    harness.script("implementer", *[lambda _: (go.wait(60), call("glob", pattern="*"))[1]] * 2, then="went on")
    harness.script("main", [delegate("implementer", "One."), delegate("implementer", "Two.")])
    async with launch("Do both.", preset="standard") as terminal:
        await terminal.until(lambda: len(harness.asked("implementer")) == 2)
        await terminal.see("2 running")
        await terminal.press("escape")
        go.set()
        await terminal.see("2 lanes stopped in mid-work")
        await terminal.press("f2", "r")
        await terminal.see("2 finished", "went on")


@pytest.mark.parametrize("size", [(160, 48), (80, 24)])
async def test_plan_is_approved_then_evidence_git_and_undo(harness, launch, size):
    harness.config = '[checks]\nsmoke = "echo all is well; test -f value.txt"'
    harness.repo.write({"by-hand.txt": "the user's\n"})
    planning(harness, [write("value.txt", "quince\n"), call("complete_step", id="1")], steps=STEPS[:1])
    async with launch("Store it.", size, watch=True) as terminal:
        await terminal.see("The plan waits for your decision", "waiting for you: approve the plan")
        assert not terminal.ctx.busy()
        assert terminal.focus == "PromptBox"
        await terminal.press("f6")
        await terminal.see("Store the quince", "review passed")
        assert not harness.repo.has("value.txt")
        await terminal.press("y")
        assert terminal.focus == "PromptBox"
        await terminal.press("f4")
        await terminal.see("smoke", "✓ verified")
        assert "unverified" not in terminal.text
        await terminal.press("enter")
        await terminal.see("smoke: passed, exit code 0", "all is well")
        await terminal.press("escape", "f5")
        await terminal.see("This turn", "value.txt", "by-hand.txt")
        await terminal.press("home", "enter")
        await terminal.see("+ quince", "x revert")
        await terminal.press("escape", "u")
        await terminal.see("delete  value.txt")
        await terminal.press("enter")
        await terminal.until(lambda: not harness.repo.has("value.txt"))
        assert harness.repo.has("by-hand.txt")
        await terminal.lose("A value.txt")


async def test_plan_is_edited_saved_and_sent_back(harness, launch):
    harness.repo.write({"plan-values.md": "mine\n"})
    planning(harness, "I will think again.")
    async with launch("Store it.") as terminal:

        def steps():
            return [(step.title, step.depends_on) for step in terminal.view.plan.steps]

        await terminal.see("The plan waits")
        await terminal.press("f3", "d")
        await terminal.until(lambda: steps() == [("Peel it", ()), ("Label the jar", ())])
        await terminal.lose("Store the quince")
        await terminal.press("shift+down")
        await terminal.until(lambda: steps()[0][0] == "Label the jar")
        await terminal.press("e", *" thinly", "enter")
        await terminal.see("2 Peel it thinly")
        await terminal.press("c", *"with care", "enter")
        await terminal.see("» with care")
        await terminal.press("s")
        await terminal.see("Saved plan-values-2.md")
        assert harness.repo.read("plan-values.md") == b"mine\n"
        assert b"Peel it thinly" in harness.repo.read("plan-values-2.md")
        await terminal.press("enter")
        await terminal.click("Changes")
        await terminal.see("Store the quince")
        await terminal.press("escape", "r", *"Too long", "enter")
        await terminal.see("I will think again.")
        assert all(words in harness.asked()[-1].news for words in ("Too long", "with care", "Peel it thinly"))


async def test_approval_leaves_the_draft_alone_and_is_answered_by_key_or_mouse(harness, launch):
    harness.script("main", write("a.txt", "apple\n"), write("b.txt"), write("c.txt"))
    async with launch("Write.", preset="standard", permissions="ask") as terminal:
        rings = []
        terminal.app.bell = lambda: rings.append(1)
        await terminal.see("needs your permission", "1 + apple", "F6 to answer")
        await terminal.type("any day says yes")
        assert (terminal.draft, harness.repo.has("a.txt")) == ("any day says yes", False)
        await terminal.press("f6", "n", *"not that one", "enter")
        await terminal.until(lambda: terminal.app.cockpit.asks.ask and "b.txt" in terminal.app.cockpit.asks.ask.title)
        assert "not that one" in harness.asked()[1].news
        await terminal.click("y allow")
        await terminal.until(lambda: terminal.app.cockpit.asks.ask and "c.txt" in terminal.app.cockpit.asks.ask.title)
        await terminal.press("f6", "y")
        await terminal.lose("needs your permission")
        await terminal.until(lambda: harness.repo.has("c.txt"))
        assert (harness.repo.has("a.txt"), harness.repo.has("b.txt")) == (False, True)
        assert (terminal.focus, terminal.draft) == ("PromptBox", "any day says yes")
        assert len(rings) >= 2


async def test_questions_take_an_option_or_free_text(harness, launch):
    asks = [
        call("ask_user_question", question=f"Which {what}?", options=["red", "green"]) for what in ("hat", "cup", "pen")
    ]
    harness.script("main", *asks)
    async with launch("Ask me.") as terminal:
        await terminal.see("Which hat?", "2 green")
        await terminal.press("f6", "2")
        await terminal.until(lambda: terminal.app.cockpit.asks.ask and "cup" in terminal.app.cockpit.asks.ask.title)
        await terminal.press("f6", "t", *"a blue one", "enter")
        await terminal.see("Your answer, or an option's number", "│ Which pen?")
        await terminal.submit("1")
        await terminal.see("Done.")
        assert all(said in harness.asked()[n].news for n, said in enumerate(("green", "a blue one", "red"), 1))


async def test_draft_begun_before_a_question_is_not_its_answer(harness, launch):
    typed = threading.Event()
    harness.script("main", lambda _: (typed.wait(60), call("ask_user_question", question="Delete it all?"))[1])
    async with launch("Tidy up.") as terminal:
        await terminal.until(harness.asked)
        await terminal.type("yes")
        await terminal.until(lambda: terminal.draft == "yes")
        typed.set()
        await terminal.see("has a question")
        await terminal.submit(", use tabs")
        await terminal.see("queued  yes, use tabs", "has a question")


async def test_steering_shows_as_queued_and_is_taken_back(harness, launch):
    harness.script("main", Cut("thinking aloud", silent=True))
    async with launch("Begin.") as terminal:
        await terminal.see("thinking aloud")
        await terminal.submit("use tabs")
        await terminal.see("queued  use tabs")
        await terminal.press("up")
        await terminal.lose("queued")
        assert terminal.draft == "use tabs"
        await terminal.press("escape")
        await terminal.see("interrupted", "○ ready")


async def test_header_says_that_it_waits_for_a_retry(harness, launch):
    harness.script("main", Failure(429, "slow down", headers={"retry-after": "50"}))
    async with launch("Begin.") as terminal:
        await terminal.until(lambda: "waiting for retry 1 of 5" in terminal.text.splitlines()[1])
        retry = terminal.view.transcripts["main"].retry
        terminal.ctx.clock = lambda: retry.at + retry.delay - 6.5
        await terminal.see("next try in 7s")


async def test_outside_text_stays_text(harness, launch):
    harness.repo.git("switch", "-qc", "fix/login")
    harness.repo.write({"[b]name\x1b]2;OWNED\x07.txt": "x"})
    harness.script("explore", "found [/oops] \x1b[31m[k=1,")
    todos = call("todo_write", todos=[{"text": "todo [/oops] [k=1,", "state": "done"}])
    question = call("ask_user_question", question="ask [/oops] [k=1,", options=["option [/oops] [k=1,", "[b]"])
    harness.script("main", [todos, delegate("explore", "[/oops]")], question)
    async with launch("title [/oops] [k=1,", watch=True) as terminal:
        await terminal.see(*(f"{where} [/oops] [k=1," for where in ("▌ title", "found", "todo", "ask", "option")))
        await terminal.see("[b]name.txt", "fix/login")
        await terminal.press(*"/theme [/oops]", "enter")
        await terminal.see("There is no theme [/oops]")
        await terminal.press("f6", "n")
        await terminal.see("Decline", "ask [/oops] [k=1,")
        assert "\x1b" not in terminal.text and "OWNED" not in terminal.text


async def test_paste_reaches_the_draft_from_a_panel_and_survives_a_tiny_window(harness, launch):
    harness.script("main", Cut("still streaming", silent=True))
    async with launch("Hello.") as terminal:
        await terminal.see("still streaming")
        await terminal.press("f2")
        terminal.app.post_message(events.Paste("第一行\nsecond line"))
        await terminal.until(lambda: terminal.draft == "第一行\nsecond line")
        for size in ((20, 6), (2, 2), (160, 48)):
            await terminal.pilot.resize_terminal(*size)
        await terminal.see("still streaming", "second line", "Lanes")
        await terminal.press("enter")
        await terminal.until(lambda: [message.text for message in terminal.view.queued] == ["第一行\nsecond line"])


@pytest.mark.parametrize("state", ["detached HEAD", "no commits yet", "not a git repository", "side"])
async def test_git_panel_names_the_state(harness, launch, tmp_path, state):
    folder = tmp_path / "elsewhere"
    if state == "detached HEAD":
        harness.repo.git("worktree", "add", "-q", "--detach", str(folder))
    elif state == "side":
        harness.repo.git("worktree", "add", "-q", "-b", "side", str(folder))
    elif state == "no commits yet":
        harness.repo.git("init", "-q", str(folder))
    (folder / "inner").mkdir(parents=True)
    async with launch(cwd=folder / "inner", watch=True) as terminal:
        await terminal.until(lambda: any("Git" in row and state in row for row in terminal.text.splitlines()))


async def test_invariant_is_waived_and_stale_checks_are_run_again(harness, launch):
    harness.config = '[checks]\nsmoke = "true"'
    harness.script("main", write("a.ts", "// @ts-" + "ignore\nlet a = 1\n"))
    async with launch("Write.", preset="standard", watch=True) as terminal:
        await terminal.see("Evidence  ✗ failed", "a.ts:1", "○ ready")
        await terminal.press("f4", "home", "w")
        await terminal.see("waived", "Evidence  ✓ passing")
        harness.repo.write({"README.md": "Changed by hand.\n"})
        await terminal.see("Files changed since these ran")
        await terminal.press("r")
        await terminal.lose("stale")
        await terminal.see("smoke passed")
