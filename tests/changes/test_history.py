"""Diff, undo, rewind and fork, through real sessions and the real commands."""

import asyncio
import shutil
import subprocess

import pytest

from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import Rewind, RunChecks, Undo
from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.protocol.proof import GREEN
from support.harness import delegate, eventually, wait_until, write
from support.model import call

FRUITS = ("APPLE", "BRAMBLE", "CHERRY")
PASSING = '[checks]\nt = "true"'


def bash(command):
    return call("bash", command=command)


async def work(harness, driver, prompt, *replies):
    harness.script("main", *replies)
    return await driver.turn(prompt)


async def go_back(driver, request):
    number = len(driver.all(ev.FilesChanged)) + 1
    driver.submit(request)
    await driver.next(ev.FilesChanged, number)


@pytest.fixture
async def driver(harness):
    """A session of three turns, each of which names a fruit and writes a file of that name."""
    driver = await harness.open(preset="standard")
    for fruit in FRUITS:
        await work(harness, driver, f"Add {fruit}.", bash(f"echo 1 > {fruit.lower()}.txt"))
    return driver


async def remembered(harness, driver):
    await work(harness, driver, "What now?")
    return [fruit for fruit in FRUITS if fruit in harness.asked()[-1].text]


def present(harness):
    return [fruit for fruit in FRUITS if harness.repo.has(f"{fruit.lower()}.txt")]


@pytest.mark.parametrize(("chat", "files"), [(True, True), (True, False), (False, True)])
@pytest.mark.sample(every=2)
async def test_rewind_and_its_redo(harness, driver, chat, files):
    await go_back(driver, Rewind(2, chat, files))
    assert present(harness) == list(FRUITS[: 1 if files else 3])
    await go_back(driver, Undo(redo=True))
    assert present(harness) == await remembered(harness, driver) == list(FRUITS)
    await go_back(driver, Rewind(2, chat, files))
    assert await remembered(harness, driver) == list(FRUITS[: 1 if chat else 3])
    await driver.close()
    assert await remembered(harness, await harness.open(latest=True)) == list(FRUITS[: 1 if chat else 3])


async def test_rewind_goes_past_a_compaction(harness, driver):
    harness.script("main", then="A SUMMARY of it all.")
    await driver.turn("/compact")
    await driver.close()
    assert driver.all(ev.Compacted) and harness.sisyphus("rewind", "3").code == 0
    assert await remembered(harness, await harness.open(latest=True)) == present(harness) == list(FRUITS[:2])
    assert "SUMMARY" not in harness.asked()[-1].text and "CHERRY" not in harness.sisyphus("export", "2").stdout


async def test_an_open_session_can_be_undone_and_forked_from_outside_but_not_rewound(harness, driver):
    assert "open in another process" in harness.sisyphus("rewind", "2").stderr and present(harness) == list(FRUITS)
    fork = harness.sisyphus("fork", "--before", "3").stdout.strip()
    assert harness.sisyphus("undo").code == 0 and present(harness) == list(FRUITS[:2])
    await remembered(harness, driver)
    assert "took back the changes of a turn, to these files: cherry.txt" in harness.asked()[-1].news
    assert [event.seq for event in await driver.session.answer(q.History())] == list(range(1, driver.session.seq + 1))
    assert await remembered(harness, await harness.open(resume=fork)) == list(FRUITS[:2])


async def test_what_does_not_exist_is_named(harness, driver):
    for args in (("rewind", "9"), ("rewind", "0"), ("fork", "--before", "9"), ("diff", "--turn", "9")):
        ran = harness.sisyphus(*args)
        assert ran.code == 2 and f"no turn {args[-1]}" in ran.stderr
    assert [line.split()[-1] for line in harness.sisyphus("rewind").stdout.splitlines()] == [f"{f}." for f in FRUITS]


async def test_the_diff_is_a_patch_that_git_applies(harness):
    harness.repo.commit({"gone": "g\n", "crlf": "a\r\nb", "run": "r\n", "file": "f\n"})
    driver = await harness.open(preset="standard")
    script = (
        r"""rm gone file; printf 'a\r\nc' > crlf; chmod +x run; printf '\0\1' > bin; touch 'e m"é'; ln -s run link"""
    )
    await work(harness, driver, "One.", bash(script))
    await work(harness, driver, "Two.", bash("mkdir file; echo x > file/inner; echo more >> run"))
    harness.repo.git("add", "-A")
    wanted, places = harness.repo.git("write-tree"), Places.find(harness.repo.path)
    for turns in ([None], [1, 2]):
        harness.repo.git("reset", "-q", "--hard")
        for turn in turns:
            patch = archive.diff(places, None, turn)
            subprocess.run(["git", "apply", "--index"], input=patch, cwd=places.root, check=True, capture_output=True)
        assert harness.repo.git("write-tree") == wanted


async def test_an_undo_that_restores_nothing_is_not_spent(harness, driver):
    harness.repo.write({"cherry.txt": "mine\n"})
    assert [harness.sisyphus("undo").code for _ in range(2)] == [3, 3] and present(harness) == list(FRUITS)
    assert "BRAMBLE" in harness.sisyphus("undo", "--skip").stdout
    harness.repo.write({"cherry.txt": "1\n"})
    assert harness.sisyphus("undo").code == 0 and present(harness) == ["APPLE"]


async def test_ignored_files_come_back_and_stay_out_of_the_diff(harness):
    harness.repo.commit({".gitignore": "*.db\ndata/\nbuild/\n"})
    harness.repo.write({"shop.db": b"\0rows", "data/deep/a": "a", "build/made": "old"})
    harness.script("main", bash("echo SECRET | tee shop.db build/made; find data -type f -exec truncate -s0 {} +"))
    await harness.turn(preset="standard", permissions="full")
    assert harness.sisyphus("diff").stdout == "" and harness.sisyphus("undo").code == 0
    assert [harness.repo.read(name) for name in ("shop.db", "data/deep/a", "build/made")] == [
        b"\0rows",
        b"a",
        b"SECRET\n",
    ]


@pytest.mark.parametrize("their_edit", [write("theirs.py", "x = 1  # type: ignore\n"), bash("echo 1 > theirs.py")])
async def test_another_sessions_edit_during_a_command_is_theirs(harness, their_edit):
    harness.config = PASSING
    harness.script("model-a", bash("touch mine; until [ -e done ]; do sleep 0.02; done"))
    harness.script("model-b", lambda _: wait_until(lambda: harness.repo.has("mine")) or their_edit)
    one, two = [await harness.open(preset="standard", model=f"local/model-{name}") for name in "ab"]
    mine = asyncio.create_task(one.turn())
    await two.turn()
    harness.repo.write({"done": ""})
    assert (await mine).status in GREEN
    assert [[change.path for change in it.all(ev.FilesChanged)[-1].changes] for it in (one, two)] == [
        ["mine"],
        ["theirs.py"],
    ]


async def test_a_lane_that_was_not_merged_prevents_verified_until_its_work_is_applied(harness):
    harness.config = PASSING
    harness.script("general", write("a.txt", "lane\n"), lambda _: harness.repo.write({"a.txt": "mine\n"}) or "Done.")
    driver = await harness.open(preset="standard")
    ended = await work(harness, driver, "Go.", delegate("general", isolated=True))
    assert (ended.status, ended.reason) == ("unverified", "the work of general-1 was never merged")
    assert (await work(harness, driver, "Why?")).status == "answered"
    assert (await work(harness, driver, "Apply it.", bash("echo lane >> a.txt"))).status in GREEN


async def test_a_broken_invariant_holds_until_it_is_mended_or_committed(harness):
    harness.config = PASSING
    driver = await harness.open(preset="standard")
    assert (await work(harness, driver, "Go.", write("a.py", "x = 1  # type: ignore\n"))).status == "failed"
    assert (await work(harness, driver, "More.", write("b.txt"))).status == "failed"
    await driver.close()
    driver = await harness.open(latest=True)
    assert [file.path for file in (await driver.session.answer(q.ChangedFiles(Scope()))).files] == ["b.txt"]
    assert (await driver.turn("/check")).status == "failed"
    harness.repo.commit({})
    assert (await work(harness, driver, "More.", write("c.txt"))).status in GREEN


@pytest.mark.parametrize("then", ["", "git commit -qam Mine; "])
async def test_a_kill_hides_nothing_from_the_next_verdict(harness, then):
    harness.config = PASSING
    harness.repo.commit({"a.py": "x = 1\n"})
    harness.script("main", bash(f"echo 'y = 1  # type: ignore' >> a.py; {then}touch begun; sleep 600"))
    child = harness.start("exec", "--preset", "standard", "--permissions", "full", "Go.", stdin=subprocess.DEVNULL)
    wait_until(lambda: harness.repo.has("begun"))
    child.kill()
    child.wait()
    harness.script("main", write("notes.md"))
    assert (await harness.turn(latest=True)).status == "failed"


async def test_the_folder_of_checkpoints_can_be_deleted(harness, driver):
    await driver.close()
    harness.config = PASSING
    shutil.rmtree(Places.find(harness.repo.path).project_data / "checkpoints")
    (Places.find(harness.repo.path).project_data / "checkpoints").mkdir()
    assert "no longer kept" in harness.sisyphus("diff").stderr
    driver = await harness.open(latest=True)
    driver.submit(RunChecks())
    await eventually(lambda: driver.evidence and driver.evidence.checks and driver.evidence.checks[0].state == "passed")
    assert (await work(harness, driver, "Go.", write("new.txt"))).status in GREEN
    assert [harness.sisyphus("undo").code for _ in range(2)] == [0, 2] and present(harness) == list(FRUITS)


async def test_the_log_grows_in_step_with_the_edits(harness):
    async def size(edits):
        harness.script("main", *(write(f"{edits}/{n}.txt") for n in range(edits)))
        await harness.turn(preset="standard")
        return (Places.find(harness.repo.path).sessions / f"{harness.last.session.id}.jsonl").stat().st_size

    assert await size(50) < 5.5 * await size(10)
