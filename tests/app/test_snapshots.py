"""Each panel and dialog, drawn from a fixed log. UPDATE_SNAPSHOTS=1 rewrites the expected screens."""

import contextlib

import pytest
from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import records as rec
from sisyphus_agents.protocol.messages import Text, Usage
from sisyphus_tui.app.connection import EVERYTHING
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.undo import UndoDialog
from sisyphus_tui.app.dialogs.viewer import Text as Page
from sisyphus_tui.app.dialogs.viewer import TextViewer

both_sizes = pytest.mark.parametrize("size", [(160, 48), (80, 24)], ids=["wide", "narrow"])

DIFF = """--- a/auth/store.py
+++ b/auth/store.py
@@ -12,3 +12,4 @@ class TokenStore:
     def refresh(self):
-        self.token = self.fetch()
+        with self.lock:
+            self.token = self.fetch()
         return self.token
"""
STEPS = (
    rec.Step(
        "1",
        "Reproduce the race in a test",
        "Two threads refresh at once.",
        ("tests/test_login.py",),
        check="pytest -q tests/test_login.py",
    ),
    rec.Step("2", "Lock the refresh", depends_on=("1",)),
    rec.Step("3", "Say in the changelog what was mended", comment="One line is enough"),
)
REVIEWS = (
    rec.Review(1, "FAIL", (rec.Finding("Nothing reproduces the fault."),)),
    rec.Review(2, "PASS-WITH-FIXES", (rec.Finding("The lock must also cover the expiry check.", "2"),)),
)
PLAN = rec.Plan("awaiting", "", True, "Which refresh?", 2, "Stop the refresh race", "", STEPS, REVIEWS)
CHANGES = (
    rec.Change("auth/store.py", "modified", "implementer-1", added=4, removed=1),
    rec.Change("tests/test_login.py", "added", "main", "command", 18),
)
FILES = (rec.GitFile("auth/store.py", "M", 4, 1), rec.GitFile("notes.txt", "?", 3))
GIT = rec.GitStatus("fix/login", (), 1, 0, FILES, ("3f2a91c Cache the token", "b07d4e8 Add login"))
OPENING = [
    ev.SessionStarted(1, "one", "repo"),
    ev.Configured("sisyphus", "local/main", "workspace", "bubblewrap"),
    ev.RightsChanged(False, "no intent declared"),
    ev.GitChanged(replace(GIT, files=())),
]


def reply(agent, text, cost):
    return ev.Replied(
        agent, "local/main", (Text(text),), Usage(input=39_000, output=700, cache_read=30_000), cost, 128_000
    )


def lane(id, task, state="running", parent="main", report="", reason="", group=""):
    started = ev.LaneStarted(id, id[:-2], parent, "local/small", task, group=group)
    return [started, ev.LaneChanged(id, "running"), ev.LaneChanged(id, state, reason, report, at=8)]


BUSY = [
    ev.TurnStarted(1),
    ev.MessageQueued("main", 1, "user", "Login fails after a refresh"),
    ev.MessageDelivered("main", 1),
    ev.RightsChanged(True, "fix declared", "fix", "Orchestrate"),
    ev.ToolStarted("main", "a", "read", "auth/store.py"),
    ev.ToolFinished("main", "a", "class TokenStore:\n    ..."),
    reply("main", "The refresh races with the cache, so two writers can store different tokens.", 0.33),
    *lane("metis-1", "Analyse the request", "finished", report="Three ambiguities, none blocking."),
    *lane("implementer-1", "Lock the refresh"),
    *lane("explore-1", "Find every caller of refresh", parent="implementer-1"),
    *lane("oracle-1", "Weigh a lock against a queue", group="second opinions"),
    *lane("librarian-1", "Read the RFC", "failed", reason="quota spent", group="second opinions"),
    reply("implementer-1", "I will wrap the fetch in the store's lock.", 0.09),
    ev.ToolStarted("implementer-1", "b", "edit", "auth/store.py"),
    ev.Delta("explore-1", "text", "There are two callers, and the token is cached in auth/store.py"),
    ev.Delta("oracle-1", "reasoning", "Two writers race on the expiry"),
    ev.PlanChanged(replace(PLAN, revision=1, steps=STEPS[1:], reviews=REVIEWS[:1], stage="drafting")),
    ev.PlanChanged(PLAN),
    ev.FilesChanged(CHANGES),
    ev.GitChanged(GIT),
]
UNDER_WAY = replace(
    PLAN, stage="approved", steps=(replace(STEPS[0], done=True), replace(STEPS[1], lane="implementer-1"), STEPS[2])
)
EVIDENCE = rec.Evidence(
    (
        rec.Check("tests", "pytest -q", "passed", "41 passed", 0, "41 passed", seconds=2.4),
        rec.Check("types", "mypy", "failed", "1 error", 1, "auth/store.py:14: error: no lock", seconds=12),
        rec.Check("lint", "ruff check", "failed", "", 1, already_failing=True),
    ),
    (rec.Violation("v", "type-error suppression", "auth/store.py", 14, "    with self.lock:  # as any"),),
    ("pyproject.toml, which defines the checks, was changed",),
    ("python -m auth --selftest",),
    stale=True,
)


@contextlib.asynccontextmanager
async def staged(launch, monkeypatch, size, *log):
    monkeypatch.setattr("sisyphus_tui.app.application.attend", lambda *_: None)
    async with launch(size=size, opens=False) as terminal:
        terminal.desk.clock = lambda: 21.0
        terminal.desk.connection.fold([*OPENING, *log])
        terminal.desk.frames.mark(EVERYTHING)
        yield terminal


@both_sizes
async def test_cockpit(launch, monkeypatch, size):
    async with staged(launch, monkeypatch, size) as terminal:
        fold = terminal.desk.connection.fold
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
            "undo": UndoDialog(restoration, redo=False),
            "sessions": Picker("Sessions", sessions, preview=preview),
            "diff": TextViewer("Diff", Page(DIFF, "diff", "This turn"), Page(DIFF, "diff", "Uncommitted")),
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
        terminal.desk.connection.fold(more)
        await terminal.see("explore-1 running", "word199", *(f"oracle-{n} finished  Done." for n in range(2, 31)))
        assert "word175" not in terminal.text


async def test_child_of_a_grouped_lane_stands_under_it(launch, monkeypatch):
    log = [*lane("oracle-1", "Think", group="opinions"), *lane("explore-1", "Look", parent="oracle-1")]
    async with staged(launch, monkeypatch, (160, 48), *log) as terminal:
        await terminal.see("│   ● oracle-1", "│   └ ● explore-1")


async def test_keys_that_do_not_fit_the_bar_can_be_clicked(launch, monkeypatch):
    async with staged(launch, monkeypatch, (80, 24), *BUSY) as terminal:
        await terminal.press("f3")
        await terminal.see("y approve")
        await terminal.pilot.click(offset=(terminal.text.splitlines()[-1].index("»"), 23))
        await terminal.click("move down")
        await terminal.until(lambda: terminal.desk.connection.waiting)
        assert [step.id for step in terminal.desk.connection.waiting[0].steps] == ["2", "1", "3"]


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
