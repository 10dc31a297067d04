"""A task is one thing: its verdict, its report, and which session a command means."""

import json
import re

from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.store import index
from sisyphus_agents.store.journal import Journal
from support.model import call
from support.projects import PYTEST, set_up


async def status(dock):
    return json.loads((await dock.run("report", "--format", "json")).stdout)["status"]


async def test_the_verdict_is_that_of_the_whole_change(dock):
    await dock.work()
    assert await dock.work("echo More. >> README.md", latest=True) == "passing"
    assert await dock.work("true", latest=True) == "answered"
    assert await status(dock) == "verified"
    assert await dock.work("touch spoiled", latest=True) == await status(dock) == "failed"
    await dock.run("undo")
    assert await status(dock) == "verified"
    await dock.run("redo")
    assert await status(dock) == "failed"
    dock.repo.commit({})
    dock.harness.config = '[checks]\nplum = "true"'
    assert await dock.work("echo More. >> README.md", latest=True) == "passing"
    assert await status(dock) == "unverified"


async def test_the_agent_is_told_the_verdict_and_can_read_the_report(dock, monkeypatch):
    harness = dock.harness
    harness.config = ""
    set_up(harness, monkeypatch, PYTEST)
    await dock.work("sed -i 's|grams // 1000|-(-grams // 1000)|' fee.py")

    def read_report(request):
        return call("read", path=re.search(r"read (\S+\.md)", request.news)[1])

    harness.script("main", read_report)
    await harness.turn("Describe it.", latest=True)
    told, read = harness.asked()[-2:]
    assert "verified: 1 test fails without this change" in told.news
    assert "test_begun" in read.news and dock.repo.git("rev-parse", "HEAD")[:12] in read.news


async def test_continue_passes_over_background_tasks_checks_and_stored_landings(dock):
    places = Places.find(dock.repo.path)
    await dock.work()
    mine = dock.session
    await dock.work(worktree="side", detached=True)
    assert (await dock.run("check", "--review")).code == 0 and dock.harness.asked("reviewer")
    assert len(index.paths(places)) == 2

    stored_landing = Journal(index.new_path(places))
    stored_landing.emit(ev.SessionStarted(2, stored_landing.path.stem, str(places.cwd)))
    stored_landing.emit(ev.TurnStarted(1, "Land side"))
    stored_landing.close()
    assert len(index.paths(places)) == 3 and index.last_spoken_in(places).stem == mine
    assert index.find_anywhere(places, "side").stem == dock.session
