"""Seeing what goes on: commands, jobs, a plan that waits, and the window's title and notifications."""

import random

import pytest
from msgspec.structs import replace
from textual import events

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import DecidePlan, Prompt
from sisyphus_agents.protocol.records import Step
from sisyphus_tui.app.terminal_codes import notification, title
from support.harness import intent
from support.model import call
from support.screens import BUSY, PLAN, staged


async def test_a_command_and_jobs_show_their_output_and_are_stopped(harness, launch):
    jobs = [call("bash", command=f"echo serving-$((40+{n})); sleep 600", background=True) for n in (1, 2)]
    wait = call("bash", command="echo tick-$((6*7)); until [ -e go ]; do sleep .02; done; echo bye-$((1+1)); exit 3")
    harness.script("main", [intent("operate"), *jobs, wait])
    async with launch("Serve it.", watch=True) as terminal:
        await terminal.see("│ tick-42", "│ serving-41", "│ serving-42", "2 jobs", "Nothing uncommitted")
        assert not [word for word in ("declare_intent", "$?", "Commits") if word in terminal.text]
        harness.repo.write({"go": ""})
        await terminal.see("└ exit 3", "bye-2", "○ ready")
        await terminal.press("f2", "enter")
        await terminal.see("Background job", "serving-41")
        await terminal.press("x")
        await terminal.see("job-1 stopped")
        await terminal.press("escape", "escape")
        await terminal.see("job-2 running")
        await terminal.submit("/stop ")
        await terminal.see("job-2 stopped", "Commits")


@pytest.mark.parametrize("key", ["down", "pagedown"])
async def test_every_word_of_a_long_plan_comes_into_view(launch, monkeypatch, key):
    def lines(name, number):
        return "\n".join(f"{name}{n}." for n in range(number))

    steps = (Step("1", "One", lines("first", 25)), Step("2", "Two", lines("second", 22), comment=lines("note", 5)))
    plan = replace(PLAN, summary=lines("summary", 20), steps=steps)
    unseen = set(f"{plan.summary} {steps[0].details} {steps[1].details} {steps[1].comment}".split())
    async with staged(launch, monkeypatch, (80, 24), ev.PlanChanged(plan)) as terminal:
        await terminal.press("f3")
        await terminal.see("summary0.", "summary10.", "Esc back")  # the short form shows only the first lines
        await terminal.lose("Say yes")
        while unseen := unseen - set(terminal.text.split()):
            before = terminal.text
            await terminal.press(key)
            await terminal.until(lambda before=before: terminal.text != before)
        await terminal.press("enter")
        await terminal.see("Review by Momus")
        await terminal.press("y")
        await terminal.until(lambda: terminal.ctx.connection.waiting == [DecidePlan(2, "approve")])
        assert terminal.focus == "PromptBox"


async def test_a_key_that_is_held_down_skips_no_step_s_details(launch, monkeypatch):
    details = "\n".join(f"second{n}." for n in range(40))
    steps = (Step("1", "One"), Step("2", "Two", details), Step("3", "Three"))
    plan = replace(PLAN, summary="Short.", steps=steps, reviews=())
    async with staged(launch, monkeypatch, (80, 24), ev.PlanChanged(plan)) as terminal:
        await terminal.press("f3")
        await terminal.see("Nothing changes until you approve")
        await terminal.press("down", "down")
        await terminal.see("second20.")
        assert terminal.app.focused.step.id == "2"


async def test_a_bare_answer_asks_what_it_means_and_the_decision_is_a_line(harness, launch):
    plan = call("submit_plan", title="Values", steps=[{"id": "1", "title": "Store the quince"}])
    harness.script("main", plan, "As you wish.")
    async with launch("Store it.", preset="standard") as terminal:
        await terminal.see("The plan waits")
        await terminal.submit("Yes!")
        await terminal.see("Approve the plan?")
        await terminal.press("escape")
        await terminal.until(lambda: terminal.draft == "Yes!")
        await terminal.press("ctrl+u")
        await terminal.submit("n")
        await terminal.see("Reject the plan?")
        assert len(harness.asked()) == 1 and not terminal.view.queued
        await terminal.press("enter")
        await terminal.see("✗ Rejected the plan: Values (draft 1, 1 step)", "As you wish.")


async def test_after_a_message_from_a_lane_s_view_an_x_is_text(launch, monkeypatch):
    async with staged(launch, monkeypatch, (160, 48), *BUSY) as terminal:
        await terminal.press("f2", "down", "m", "escape")
        await terminal.until(lambda: terminal.focus == "lanes")
        await terminal.press("enter", "m", *"hi", "enter")
        await terminal.until(lambda: terminal.app.screen is terminal.app.cockpit)
        await terminal.press("x")
        await terminal.until(lambda: terminal.draft == "x")
        assert terminal.ctx.connection.waiting == [Prompt("hi", "implementer-1")]


async def test_the_title_follows_the_state_and_the_desktop_is_told_while_nobody_looks(launch, monkeypatch):
    written = []
    monkeypatch.setattr("sisyphus_tui.app.attention.write_to_terminal", lambda _, codes: written.append(codes))
    async with staged(launch, monkeypatch, (80, 24), ev.TurnStarted(1, at=20)) as terminal:

        async def shows(text, *log):
            terminal.ctx.connection.fold(log)
            await terminal.until(lambda: any(text in codes for codes in written))

        await shows("]2;● working")
        terminal.app.post_message(events.AppFocus())
        await terminal.settle()
        await shows("]2;◆ waiting for you", ev.Asked(1, "main", "question", "Which hat?"))
        terminal.app.post_message(events.AppBlur())
        await terminal.settle()
        await shows(
            "Waiting for you: Which cup?", ev.Answered(1, "once"), ev.Asked(2, "main", "question", "Which cup?")
        )
        await shows("Verified: All done.", ev.Answered(2, "once"), ev.TurnEnded("verified", "All done."))
        await shows("]2;✓ verified")
        assert not [codes for codes in written if "hat" in codes]


@pytest.mark.parametrize(
    ("env", "codes"),
    [
        ({"TERM": "xterm-kitty"}, "\x1b]99;;app: done\x1b\\"),
        ({"TERM": "foot"}, "\x1b]777;notify;app;done\x07"),
        ({"LC_TERMINAL": "iTerm2"}, "\x1b]9;app: done\x07"),
        ({"TMUX": "/s", "KITTY_WINDOW_ID": "1"}, "\x1bPtmux;\x1b\x1b]99;;app: done\x1b\x1b\\\x1b\\"),
    ],
)
def test_each_terminal_gets_its_own_code(env, codes):
    assert notification("app", "done", env) == codes


def test_no_text_ends_a_code_early():
    chance = random.Random(7)
    for _ in range(500):
        text = "".join(chance.choices("a; ]\\2\n\r\x1b\x07\x9c\x18\udc80é", k=12))
        for codes in (title(text), notification(text, text, {"TERM": "foot"})):
            assert codes[1:-1].isprintable() and codes.encode()
        assert codes.count(";") == 3
