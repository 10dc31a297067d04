"""Each panel and dialog, drawn from a fixed log. UPDATE_SNAPSHOTS=1 rewrites the expected screens."""

import pytest
from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import records as rec
from sisyphus_agents.protocol.commands import Undo
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.undo import UndoDialog
from support.screens import BUSY, CHANGES, DIFF, EVIDENCE, PLAN, UNDER_WAY, lane, reply, staged

both_sizes = pytest.mark.parametrize("size", [(160, 48), (80, 24)], ids=["wide", "narrow"])


@both_sizes
async def test_cockpit(launch, monkeypatch, size):
    async with staged(launch, monkeypatch, size) as terminal:
        fold = terminal.ctx.connection.fold
        await terminal.snapshot("empty")
        fold(BUSY)
        await terminal.press("f3")
        await terminal.snapshot("plan")
        await terminal.press("escape")
        fold([ev.PlanChanged(UNDER_WAY), ev.RoundStarted(2, 25, "steps are open")])
        fold([ev.MessageQueued("main", 2, "user", "Keep the public API as it is")])
        await terminal.snapshot("busy")
        await terminal.press("f2", "down")
        await terminal.snapshot("lanes")
        await terminal.press("escape")
        fold([ev.Asked(1, "implementer-1", "permission", "Edit auth/store.py", DIFF, "diff", remember="edits")])
        fold([ev.Asked(2, "main", "question", "Which lock should guard it?", options=("A thread lock", "A file lock"))])
        await terminal.snapshot("permission")
        await terminal.press("f6", "right")
        await terminal.snapshot("question")
        fold([ev.Answered(1, "once"), ev.Answered(2, "once"), ev.MessageWithdrawn("main", 2)])
        fold([ev.LaneChanged(id, "interrupted", at=15) for id in ("implementer-1", "explore-1", "oracle-1")])
        fold([ev.GoalChanged(rec.Goal("Login survives any refresh", "paused")), ev.EvidenceChanged(EVIDENCE)])
        fold([ev.TodosChanged("main", (rec.Todo("Read the store", "done"), rec.Todo("Mend the types", "active")))])
        fold([ev.TurnEnded("failed", "", "types fails", at=20)])
        await terminal.press("f4")
        await terminal.snapshot("evidence")
        await terminal.press("f5")
        await terminal.snapshot("git")


@both_sizes
async def test_dialogs(launch, monkeypatch, size):
    async def preview(_):
        return "# Login fails\n\nThe refresh races with the cache."

    unsure = (rec.Change("dist/app.js", "modified", "main", "background", 2, 2),)
    restoration = rec.Restoration("Login fails after a refresh", CHANGES, unsure, ("big.bin was too large to keep",))
    sessions = [Item("a", "Login fails after a refresh", note="2 h ago"), Item("b", "Add a cache", note="3 d ago")]
    async with staged(launch, monkeypatch, size, *BUSY) as terminal:
        for name, steps in {
            "help": ["f1"],
            "palette": ["ctrl+p"],
            "lane-view": ["f2", "down", "enter"],
            "lane-message": ["f2", "m", *"Keep it small"],
            "plan-edit": ["f3", "e"],
            "cost": ["escape", *"/cost ", "enter"],
            "theme": [*"/theme ", "enter"],
            "permissions": [*"/permissions ", "enter"],
            "undo": UndoDialog(Undo(), restoration),
            "sessions": Picker("Sessions", sessions, preview=preview),
        }.items():
            await (terminal.press(*steps) if isinstance(steps, list) else terminal.app.push_screen(steps))
            await terminal.until(lambda: terminal.app.screen is not terminal.app.cockpit)
            terminal.app.screen.styles.background = "black"  # each snapshot holds its dialog alone
            await terminal.snapshot(name)
            await terminal.press("escape")


async def test_few_lanes_get_long_tails_and_many_stay_in_view(launch, monkeypatch):
    words = " ".join(f"word{number}" for number in range(200))
    log = [ev.TurnStarted(1), *lane("explore-1", "Trace the cache"), ev.Delta("explore-1", "text", words)]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("Trace the cache", "word175", "word199")
        assert "$" not in terminal.text  # no reply has told the price yet
        more = [event for n in range(2, 31) for event in lane(f"oracle-{n}", "Think", "finished", report="Done.")]
        terminal.ctx.connection.fold(more)
        await terminal.see("explore-1 running", "word199", *(f"✓ oracle-{n} " for n in range(2, 31)))
        assert "word175" in terminal.text  # those that have ended give up their room


async def test_child_of_a_grouped_lane_stands_under_it(launch, monkeypatch):
    log = [*lane("oracle-1", "Think", group="opinions"), *lane("explore-1", "Look", parent="oracle-1")]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("│   ● oracle-1", "│   └ ● explore-1")


async def test_keys_that_do_not_fit_the_bar_can_be_clicked(launch, monkeypatch):
    async with staged(launch, monkeypatch, (80, 24), *BUSY) as terminal:
        await terminal.press("f3")
        await terminal.see("y approve")
        await terminal.pilot.click(offset=(terminal.text.splitlines()[-1].index("»"), 23))
        await terminal.click("d drop")
        await terminal.until(lambda: terminal.ctx.connection.waiting)
        assert [step.id for step in terminal.ctx.connection.waiting[0].steps] == ["2", "3"]


async def test_scrolled_chat_offers_the_way_back(launch, monkeypatch):
    long = reply("main", "\n\n".join(f"part {number}." for number in range(60)), 0.001)
    async with staged(launch, monkeypatch, (80, 24), ev.TurnStarted(1), long) as terminal:
        await terminal.see("part 59.", "<1¢")
        await terminal.press("pageup")
        await terminal.lose("part 59.")
        await terminal.see("Ctrl+End back to the latest")
        await terminal.press("ctrl+end")
        await terminal.see("part 59.")
        await terminal.lose("back to the latest")


async def test_dialog_is_whole_in_its_first_frame(launch, monkeypatch):
    async with staged(launch, monkeypatch, (80, 24)) as terminal:
        frames, display = [], terminal.app._display
        monkeypatch.setattr(terminal.app, "_display", lambda *frame: (display(*frame), frames.append(terminal.text)))
        await terminal.app.push_screen(Picker("Fruit", [Item("a", "Quince"), Item("b", "Pear")], intro="Pick one."))
        await terminal.see("Pear")
        await terminal.until(lambda: any("Fruit" in frame for frame in frames))
        assert all("Pick one." in frame and "Pear" in frame for frame in frames if "Fruit" in frame)


@pytest.mark.parametrize("keys", [["ctrl+u"], ["ctrl+a", "ctrl+k"]])
async def test_form_cuts_a_wrapped_line_whole(launch, monkeypatch, keys):
    async with staged(launch, monkeypatch, (80, 24)) as terminal:
        given = []
        await terminal.app.push_screen(Form("Check", Field(value="long " * 40)), given.append)
        await terminal.see("long long")
        await terminal.press(*keys)
        await terminal.lose("long")
        await terminal.press("x", "enter")
        await terminal.until(lambda: given == [["x"]])


async def test_markup_in_a_lane_title_and_a_plan_step_is_shown_as_typed(launch, monkeypatch):
    plan = replace(PLAN, title="plan [/oops] [k=1,", steps=(rec.Step("1", "step [/oops] [k=1,"),))
    log = [*lane("explore-1", "task [/oops] [k=1,", group="group [/oops] [k=1,"), ev.PlanChanged(plan)]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see(*(f"{where} [/oops] [k=1," for where in ("plan", "step", "task", "group")))
