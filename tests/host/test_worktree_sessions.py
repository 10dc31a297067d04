"""A session in a git worktree of its own, and the landing of its change."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.furnishing import furnish
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards, landing
from sisyphus_agents.protocol.commands import Land, Undo
from sisyphus_agents.protocol.errors import Refusal, UsageError
from support.harness import write
from support.model import call

LINES = "".join(f"{n}\n" for n in range(9))


def edit(old, new):
    return call("read", path="a.txt"), call("edit", path="a.txt", old=old, new=new)


@pytest.fixture
async def worked(harness):
    """The id of a session that changed a line and added a file, in the worktree fees."""
    harness.config = '[checks]\nt = "grep -q two a.txt && test -f local.cfg"'
    harness.repo.commit({"a.txt": LINES, ".gitignore": "local.cfg\n*.db\n"})
    harness.repo.write({"local.cfg": "mine\n"})
    harness.script("main", *edit("2", "two"), write("b.txt"))
    assert (await harness.turn(preset="standard", worktree="fees")).status == "verified"
    assert harness.repo.git("status", "--porcelain") == ""
    return harness.last.session.id


async def land(harness, id):
    driver = await harness.open(unattended=True, lands=True)
    driver.submit(Land(id))
    ended = await driver.rest()
    await driver.close()
    return ended


def places(harness):
    return Places.find(harness.repo.path)


async def test_landing_spares_the_users_edits_and_can_be_undone_and_repeated(harness, worked):
    mine = LINES.replace("7", "seven")
    harness.repo.write({"a.txt": mine})
    assert b"+two" in archive.diff(places(harness), worked)
    assert [card.landing for card in cards.board(places(harness))] == ["unlanded"]
    assert (await land(harness, worked)).status == "verified"
    assert harness.repo.read("a.txt").decode() == mine.replace("2", "two")
    assert cards.board(places(harness))[1].landing == "landed"

    archive.restore(places(harness), Undo(), None)
    assert harness.repo.git("status", "--porcelain") == " M a.txt\n" and harness.repo.read("a.txt").decode() == mine
    assert (await land(harness, worked)).status == "verified"

    harness.script("main", *edit("two", "twofold"))
    await harness.turn(resume=worked)
    await land(harness, worked)
    assert harness.repo.read("a.txt").decode() == mine.replace("2", "twofold")


async def test_a_conflict_lands_nothing_and_can_be_handed_back(harness, worked):
    harness.repo.write({"a.txt": LINES.replace("2", "zwei")})
    ran = harness.sisyphus("land", worked)
    assert ran.code == 3 and "a.txt" in ran.stderr
    assert (await land(harness, worked)).status == "failed" and not (harness.repo.path / "b.txt").exists()

    harness.script("main", call("read", path="a.txt"), write("a.txt", LINES.replace("2", "two, zwei")))
    assert (await harness.turn("/catch-up", resume=worked)).status == "verified"
    assert "<<<<<<< worktree" in harness.asked()[-2].news
    assert (await land(harness, worked)).status == "verified" and b"two, zwei" in harness.repo.read("a.txt")


async def test_unlanded_work_is_not_deleted_unasked_and_one_landing_runs_at_a_time(harness, worked):
    branch = Branch(places(harness), "fees")
    with pytest.raises(Refusal, match=r"a\.txt, b\.txt"):
        landing.discard(places(harness), worked, False)
    with branch.landing(), pytest.raises(Refusal, match="Another worktree is being landed"):
        await land(harness, worked)
    await land(harness, worked)
    (branch.root / "made.db").write_text("rows")
    with pytest.raises(Refusal, match=r"made\.db"):
        landing.discard(places(harness), worked, False)
    assert harness.sisyphus("discard", worked, "--force").code == 0
    assert "fees" not in harness.repo.git("branch") + harness.repo.git("worktree", "list")


async def test_a_worktree_that_was_deleted_by_hand_is_named(harness, worked):
    shutil.rmtree(Branch(places(harness), "fees").root)
    with pytest.raises(UsageError, match="fees is gone"):
        await harness.open(resume=worked)
    with pytest.raises(UsageError, match="fees is gone"):
        landing.inspect(places(harness), worked)
    assert b"+two" in archive.diff(places(harness), worked)
    assert (await harness.open(worktree="fees")).session.config.places.root.exists()


@pytest.mark.parametrize("name", ["a b", "../x", "-f", "", "HEAD", "main", "x.lock"])
async def test_a_name_that_cannot_be_used_makes_nothing(harness, name):
    with pytest.raises(UsageError, match="--worktree"):
        await harness.open(worktree=name)
    assert harness.repo.git("worktree", "list").count("\n") == 1


async def test_a_worktree_needs_a_repository(harness, tmp_path):
    with pytest.raises(UsageError, match="needs a git repository"):
        await harness.open(cwd=tmp_path, worktree="fees")


def test_a_copied_environment_runs_the_worktrees_code(tmp_path):
    origin, copy = tmp_path / "shop", tmp_path / "copy"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", origin / ".venv"], check=True)
    link = next((origin / ".venv").glob("lib/*/site-packages")) / "shop.pth"
    link.write_text(f"{origin}/src\n{origin}-other\n")
    (origin / ".venv/bin/shop").write_text(f"#!{origin}/.venv/bin/python\nimport shop\n")
    (origin / ".venv/bin/shop").chmod(0o755)
    (origin / "node_modules").mkdir()
    (origin / "node_modules/core").symlink_to("../packages/core")
    for root in (origin, copy):
        (root / "src").mkdir(parents=True)
        (root / "src/shop.py").write_text("print(__file__)")
    (origin / "node_modules/lib.js").write_text("theirs")
    furnish(origin, copy, [".venv", "node_modules"])
    (copy / "node_modules/lib.js").write_text("patched")
    assert (origin / "node_modules/lib.js").read_text() == "theirs"
    assert Path(subprocess.check_output([copy / ".venv/bin/shop"], text=True).strip()) == copy / "src/shop.py"
    assert (copy / link.relative_to(origin)).read_text().endswith(f"{origin}-other\n") and str(
        copy
    ) not in link.read_text()
    assert (copy / "node_modules/core").resolve() == copy / "packages/core"
