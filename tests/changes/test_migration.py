"""What the first release stored opens whole."""

import fcntl
import os

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.store import index
from support import format_1
from support.format_1 import KILLED, SESSION
from support.harness import write
from support.model import call


@pytest.fixture
def places(harness):
    return format_1.install(harness)


@pytest.mark.parametrize("order", [(SESSION, KILLED), (KILLED, SESSION)])
async def test_a_migration_keeps_the_order_of_sessions(places, order):
    for moment, id in enumerate(order, 1):
        os.utime(index.find(places, id), (moment, moment))
    archive.diff(places, SESSION)
    assert [(log.stem, log.stat().st_mtime) for log in index.paths(places)] == [(order[1], 2), (order[0], 1)]


async def test_a_project_that_was_renamed_before_its_migration_is_undone_by_name(harness, places):
    harness.repo.path = places.root.rename(places.root.with_name("renamed"))
    archive.restore(Places.find(harness.repo.path), Undo(), SESSION)
    assert harness.repo.read("notes.txt") == b"one\ntwo\n" and not places.root.exists()


async def test_checkpoints_join_their_sessions(harness, places):
    assert b"+TWO" in archive.diff(places, SESSION, 2) and b"cherry" not in archive.diff(places, SESSION)
    assert b"+cut" in archive.diff(places, KILLED)
    assert archive.restore(places, Undo(redo=True), None).title == "Add CHERRY." and harness.repo.has("cherry.txt")
    titles = [archive.restore(places, Undo(), None).title for _ in range(4)]
    assert titles == ["Be killed.", "Add CHERRY.", "Change the notes.", "Add APPLE."]
    assert harness.repo.git("status", "--porcelain") == "" and not harness.repo.has("box")
    assert not list(places.project_data.rglob("*.turn"))


async def test_an_old_session_goes_on_with_its_approvals_choices_and_known_failures(harness, places):
    harness.script("main", call("bash", command="whoami", unsandboxed=True), write("new.txt"))
    await harness.turn(resume=SESSION)
    assert "OLD-REPORT" in harness.asked()[0].text and harness.last.all(ev.ToolFinished)[-2].ok
    assert harness.last.evidence.checks[0].already_failing
    assert ("oracle", "local/model-chosen") in [
        (one.name, one.description) for one in harness.last.session.listing("agents")
    ]


async def test_an_old_session_is_forked_and_rewound(harness, places):
    fork = archive.fork(places, SESSION, 2)
    assert b"apple" in archive.diff(places, fork) and b"TWO" not in archive.diff(places, fork)
    assert not archive.restore(places, Rewind(2), SESSION).problems and harness.repo.read("notes.txt") == b"one\ntwo\n"


async def test_a_checkpoint_whose_session_is_gone_can_be_undone(harness, places):
    for log in places.sessions.iterdir():
        log.unlink()
    assert [archive.restore(places, Undo(), None).title for _ in range(2)] == ["Be killed.", "Change the notes."]


async def test_a_log_that_the_first_release_has_open_is_left_until_later(harness, places):
    log = places.sessions / f"{SESSION}.jsonl"
    before = log.read_bytes()
    with log.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert b"+cut" in archive.diff(places, KILLED) and log.read_bytes() == before
    assert b"+TWO" in archive.diff(places, SESSION)


async def test_a_later_format_is_refused_by_name_and_left_untouched(harness, places):
    archive.diff(places, SESSION)
    log = places.sessions / f"{SESSION}.jsonl"
    log.write_bytes(future := b'{"version":9,"other":"header"}\n{"torn')
    for attempt in (lambda: archive.restore(places, Undo(), None), lambda: archive.fork(places, SESSION)):
        with pytest.raises(UsageError, match=f"{SESSION} was written by a newer sisyphus-tui, in format 9"):
            attempt()
    with pytest.raises(UsageError, match="format 9"):
        await harness.open(resume=SESSION)
    assert log.read_bytes() == future
