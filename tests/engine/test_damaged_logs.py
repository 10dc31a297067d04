"""However a log is cut or corrupted, it opens and works, or gives a clear error."""

import contextlib
import os
import random

import pytest

from sisyphus_agents.engine import archive
from sisyphus_agents.protocol.errors import UsageError
from support.harness import delegate, intent, write
from support.model import call

ROUNDS = 4


def cut(chance, log):
    return log[: chance.choice([chance.randrange(len(log)), log.index(b"\n", chance.randrange(len(log)))])]


def zeroed(chance, log):
    start, size = chance.randrange(len(log)), chance.randrange(4096)
    return log[:start] + bytes(size) + log[start + size :]


def flipped(chance, log):
    damaged = bytearray(log)
    for _ in range(40):
        damaged[chance.randrange(len(log))] ^= 1 << chance.randrange(8)
    return bytes(damaged)


def lines_lost(chance, log):
    header, *lines = log.splitlines(keepends=True)
    return header + b"".join(line for line in lines if chance.random() > 0.2)


def lines_mixed(chance, log):
    header, *lines = log.splitlines(keepends=True)
    return header + b"".join(chance.choice(lines) if chance.random() < 0.2 else line for line in lines)


@pytest.fixture
async def log(harness):
    """Of a turn with a plan, nested lanes, todos and checks, and then a summary."""
    harness.config = '[checks]\ntests = "true"'
    harness.script("explore", call("read", path="README.md"))
    harness.script("general", [write("a"), delegate("explore")])
    planned = [intent(), call("submit_plan", title="T", steps=[{"id": "1", "title": "A"}])]
    work = [call("todo_write", todos=[{"text": "x", "state": "done"}]), delegate("general", step="1", background=False)]
    harness.script("momus", call("submit_review", verdict="PASS"))
    harness.script("main", planned, work, call("complete_step", id="1"))
    driver = await harness.open(unattended=True, approve_plan=True)
    assert (await driver.turn()).status == "passing"
    await driver.turn("/compact")
    await driver.close()
    return next(harness.home.glob("data/sessions/*/*.jsonl"))


@pytest.mark.parametrize("damage", [cut, zeroed, flipped, lines_lost, lines_mixed])
@pytest.mark.sample(every=2)
async def test_a_damaged_log_opens_or_is_named(harness, log, damage):
    whole, places, opened = log.read_bytes(), harness.last.session.config.places, 0
    for seed in range(ROUNDS):
        log.write_bytes(damage(random.Random(seed), whole))
        harness.script("main", [intent(), call("send_message", id="general-1", message="More."), delegate("explore")])
        with contextlib.suppress(UsageError):
            assert [one.id for one in archive.sessions(places)] == [log.stem] and archive.export(places, log.stem)
            driver = await harness.open(resume=log.stem, unattended=True)
            ended = await driver.turn()
            await driver.close()
            assert ended.status != "error", (seed, ended.reason)
            assert not [one for one in driver.events if "Internal error" in repr(one)], seed
            opened += 1
    assert opened


async def test_a_log_cut_at_the_end_of_its_header_is_left_as_it_is(harness, log):
    log.write_bytes(header := log.read_bytes().partition(b"\n")[0])
    with pytest.raises(UsageError, match="damaged"):
        await harness.open(resume=log.stem)
    assert log.read_bytes() == header


async def test_a_killed_session_on_a_full_disk_gives_a_clear_error(harness, log, monkeypatch):
    whole = log.read_bytes()
    log.write_bytes(whole[: whole.index(b"tool_finished")])

    def full(writer, lines, end):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("sisyphus_agents.store.log.LogWriter.append", full)
    with pytest.raises(UsageError, match="No space"):
        await harness.open(resume=log.stem)


async def test_what_a_kill_cut_off_ends_at_the_time_of_the_kill(harness, log):
    whole = log.read_bytes()
    log.write_bytes(whole[: whole.index(b'"finished"')])
    driver = await harness.open(resume=log.stem)
    ended = await driver.rest()
    assert ended.at == driver.lane("momus-1").at == driver.events[driver.session.opened_at - 1].at


async def test_a_kill_between_a_lanes_end_and_its_notice_loses_no_report(harness):
    harness.script("explore", "FOUND")
    harness.script("main", delegate("explore"))
    await harness.turn()
    (log,) = harness.home.glob("data/sessions/*/*.jsonl")
    whole = log.read_bytes()
    log.write_bytes(whole[: whole.index(b"\n", whole.index(b'"state":"finished"')) + 1])
    for _ in range(2):
        await harness.turn(resume=log.stem)
        assert harness.asked()[-1].text.count("FOUND") == 1
