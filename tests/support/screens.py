"""A fixed log that fills every panel, and an app that shows it with no engine behind it."""

import contextlib

from msgspec.structs import replace

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import records as rec
from sisyphus_agents.protocol.messages import Text, Usage
from sisyphus_tui.app.connection import EVERYTHING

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
    rec.Review(1, "FAIL", (rec.PlanDefect("Nothing reproduces the fault."),)),
    rec.Review(2, "PASS-WITH-FIXES", (rec.PlanDefect("The lock must also cover the expiry check.", "2"),)),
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
    ev.RightsChanged(False, "no change is asked for yet"),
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
    ev.RightsChanged(True, "", "fix"),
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
    monkeypatch.setattr("sisyphus_tui.app.application.open_session", lambda *_: None)
    async with launch(size=size, opens=False) as terminal:
        terminal.ctx.clock = lambda: 21.0
        terminal.ctx.connection.fold([*OPENING, *log])
        terminal.ctx.frames.mark(EVERYTHING)
        yield terminal
