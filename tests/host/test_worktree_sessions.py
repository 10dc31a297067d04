"""A session in a git worktree of its own, and the landing of its change."""

import shutil
import subprocess
import sys

import pytest

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.engine import archive, cards, landing
from sisyphus_agents.protocol.commands import Land, Undo
from sisyphus_agents.protocol.errors import Refusal, UsageError
from support.harness import write
from support.model import call
from support.repo import Repo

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
    assert [card.landing for card in cards.of_folder(places(harness))] == ["landed"]

    archive.restore(places(harness), Undo(), None)
    assert harness.repo.git("status", "--porcelain") == " M a.txt\n" and harness.repo.read("a.txt").decode() == mine
    assert [card.landing for card in cards.of_folder(places(harness))] == ["unlanded"]
    assert (await land(harness, worked)).status == "verified"

    harness.script("main", *edit("two", "twofold"))
    await harness.turn(resume=worked)
    await land(harness, worked)
    assert harness.repo.read("a.txt").decode() == mine.replace("2", "twofold")


async def test_a_conflict_lands_nothing_and_can_be_handed_back(harness, worked):
    harness.repo.write({"a.txt": LINES.replace("2", "zwei")})
    ran = harness.sisyphus("land", worked, "--json")
    assert ran.code == 3 and "a.txt" in ran.stderr and ran.result["status"] == "failed"
    assert (await land(harness, worked)).status == "failed" and not (harness.repo.path / "b.txt").exists()

    harness.script("main", call("read", path="a.txt"), write("a.txt", LINES.replace("2", "two, zwei")))
    assert (await harness.turn("/catch-up", resume=worked)).status == "passing"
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
    (branch.root / "local.cfg").write_text("changed")
    with pytest.raises(UsageError, match="no session ''"):
        landing.discard(places(harness), "", True)
    with pytest.raises(Refusal, match=r"local\.cfg, made\.db"):
        landing.discard(places(harness), worked, False)
    assert harness.sisyphus("discard", worked, "--force").code == 0
    assert "fees" not in harness.repo.git("branch") + harness.repo.git("worktree", "list")


async def test_a_worktree_that_was_deleted_by_hand_is_named(harness, worked):
    (root := Branch(places(harness), "fees").root).joinpath(".git").unlink()
    with pytest.raises(UsageError, match=r"lost its \.git"):
        await harness.open(worktree="fees")
    with pytest.raises(Refusal, match=r"b\.txt"):
        landing.discard(places(harness), worked, False)
    shutil.rmtree(root)
    with pytest.raises(UsageError, match="fees is gone"):
        await harness.open(resume=worked)
    with pytest.raises(UsageError, match="fees is gone"):
        landing.inspect(places(harness), worked)
    assert b"+two" in archive.diff(places(harness), worked)
    assert (await harness.open(worktree="fees")).session.config.places.root.exists()


async def test_the_worktree_of_a_project_that_has_gone_is_named_and_can_be_discarded(harness, worked):
    before = places(harness)
    shutil.rmtree(harness.repo.path)
    with pytest.raises(UsageError, match="moved or deleted"):
        landing.inspect(before, worked)
    assert "deleted" in landing.discard(before, worked, True) and not Branch(before, "fees").root.exists()


@pytest.mark.parametrize(("options", "doubt"), [({}, "too narrow"), ({"checks": ("false",)}, "`false` failed")])
async def test_landing_does_not_verify_what_was_in_doubt(harness, options, doubt):
    harness.config = 'review = "always"\n[checks]\nt = "true"'
    harness.script("main", write("a.css"))
    harness.script("reviewer", then=call("submit_review", verdict="FAIL", findings=[{"problem": "too narrow"}]))
    await harness.turn(preset="standard", worktree="fees", **options)
    ended = await land(harness, harness.last.session.id)
    assert ended.status == "unverified" and doubt in ended.reason


async def test_a_worktree_that_nobody_used_is_not_left_behind(harness):
    with pytest.raises(UsageError, match="--model"):
        await harness.open(worktree="fees", model="no/such")
    await (await harness.open(worktree="idle")).close()
    assert harness.repo.git("branch").count("\n") == 1
    driver = await harness.open(worktree="mine")
    (mine := driver.session.config.places.root / "mine.txt").write_text("by hand")
    await driver.close()
    assert mine.exists()


async def test_a_worktree_has_the_submodules_and_loads_its_own_code(harness, monkeypatch):
    Repo(harness.root / "parts", {"parts.py": ""})
    harness.repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(harness.root / "parts"))
    harness.repo.commit({"code/shop.py": "import parts\nprice = 1\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", harness.root / "env"], check=True)
    site = next((harness.root / "env").glob("lib/*/site-packages"))
    (site / "shop.pth").write_text(f"{harness.repo.path}/code")
    monkeypatch.setenv("PATH", f"{harness.root}/env/bin", prepend=":")
    monkeypatch.setenv("PYTHONPATH", f"{harness.repo.path}/parts")
    harness.script("main", call("read", path="code/shop.py"), write("code/shop.py", "import parts\nprice = 2\n"))
    check = "python -c 'import shop; assert shop.price == 2 and \"fees\" in shop.parts.__file__'"
    own_path = "PYTHONPATH=parts python -c 'import shop; assert shop.price == 2'"
    assert (await harness.turn(preset="standard", worktree="fees", checks=(check, own_path))).status == "verified"


@pytest.mark.parametrize("name", ["a b", "../x", "-f", "", "HEAD", "main", "x.lock"])
async def test_a_name_that_cannot_be_used_makes_nothing(harness, name):
    with pytest.raises(UsageError, match="--worktree"):
        await harness.open(worktree=name)
    assert harness.repo.git("worktree", "list").count("\n") == 1


async def test_a_worktree_needs_a_repository(harness, tmp_path):
    with pytest.raises(UsageError, match="needs a git repository"):
        await harness.open(cwd=tmp_path, worktree="fees")
