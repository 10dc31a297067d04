"""Where a copy lies, who sees it, and what is left of it after a merge, a full disk or a kill."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

from sisyphus_agents.changes.branches import Branch, sweep_branches
from sisyphus_agents.changes.lane_copies import sweep_lane_copies
from sisyphus_agents.changes.worktrees import Merge, Worktree
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import Location
from sisyphus_agents.git.checkout.copying import Copier
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal, UsageError
from support.harness import eventually, write
from support.model import call
from support.repo import Repo
from support.turns import Project

FILES = {".gitignore": "node_modules\nreports\n", "a.txt": "a\n"}
INSTALLED = {"node_modules/dep/index.js": "dep", "reports/old.csv": "old"}
DIES_WHILE_MAKING_A_WORKTREE = """
import os, pathlib, sys
from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout.copying import Copier

if sys.argv[1] == "half made":
    Copier._copy_file = lambda *_: os._exit(9)
Branch(Places.find(pathlib.Path.cwd()), "fees").enter("no-log")
os._exit(9)
"""


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "shop", FILES)
    repo.write(INSTALLED)
    return repo


@pytest.fixture
async def project(repo):
    project = Project(repo.path)
    project.begin()
    return project


@pytest.fixture
def full_disk(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Copier, "_copy_file", refuse)


def traces(repo, places):
    """Return all that there is of copies: folders, links, leases, worktrees and branches."""
    patterns = ("checkouts/*", "projects/*/branches/*", "projects/*/worktrees/*", "projects/*/leases/*/*")
    found = [path for pattern in patterns for path in places.data.glob(pattern)]
    return [*found, *repo.git("worktree", "list").splitlines()[1:], *repo.git("branch").splitlines()[:-1]]


def test_a_full_disk_leaves_nothing_of_a_worktree(repo, full_disk):
    places = Places.find(repo.path)
    with pytest.raises(UsageError, match="No space left"):
        Branch(places, "fees").enter("session")
    assert not traces(repo, places)


async def test_a_full_disk_leaves_nothing_of_a_lanes_copy(repo, project, full_disk):
    with pytest.raises(Refusal, match="No space left"):
        await Worktree.cut(project.places, project.ledger, "lane")
    assert not traces(repo, project.places)


async def test_a_kill_leaves_nothing_of_a_half_made_worktree(repo):
    died = subprocess.run([sys.executable, "-c", DIES_WHILE_MAKING_A_WORKTREE, "half made"], cwd=repo.path)
    assert died.returncode == 9
    await eventually(lambda: not any(Places.find(repo.path).project_data.glob("leases/*/*")))
    assert not traces(repo, Places.find(repo.path))


@pytest.mark.parametrize("holds_work", [False, True])
def test_a_worktree_whose_session_died_with_no_log_stays_only_if_it_holds_work(repo, holds_work):
    subprocess.run([sys.executable, "-c", DIES_WHILE_MAKING_A_WORKTREE, "whole"], cwd=repo.path)
    places = Places.find(repo.path)
    if holds_work:
        (Branch(places, "fees").root / "a.txt").write_text("by hand\n")
    sweep_branches(places)
    assert Branch(places, "fees").exists == holds_work
    assert holds_work or not traces(repo, places)


def test_a_sweep_spares_the_worktree_of_a_live_session(repo):
    places = Places.find(repo.path)
    Branch(places, "fees").enter("no-log-yet")
    sweep_branches(places)
    assert Branch(places, "fees").exists


async def test_a_sweep_shelves_a_dead_attempt_and_keeps_only_the_lanes_with_work(project):
    copies = {}
    for name in ("attempt", "busy", "idle", "live"):
        copies[name] = await Worktree.cut(project.places, project.ledger, name, is_attempt=name == "attempt")
    for name in ("attempt", "busy"):
        (copies[name].root / "a.txt").write_text("changed\n")
    for name in ("attempt", "busy", "idle"):
        await copies[name].ledger.end()
        copies[name]._lease.abandon()
    await sweep_lane_copies(project.places)
    assert [name for name, copy in copies.items() if copy.root.exists()] == ["busy", "live"]
    assert list((await Worktree(project.places, project.ledger, "attempt").shelve()).pairs) == ["a.txt"]
    await copies["live"].put_down()


async def test_what_was_only_copied_is_not_a_lanes_work(project):
    lane = await Worktree.cut(project.places, project.ledger, "lane")
    project.sh(f"cd {lane.root}; cat node_modules/dep/index.js; mkdir node_modules/.cache; touch node_modules/.cache/x")
    assert await lane.merge("lane") == Merge()


async def test_what_a_lane_wrote_among_copied_files_is_kept(project):
    lane = await Worktree.cut(project.places, project.ledger, "lane")
    await lane.ledger.tree()
    project.sh(f"cd {lane.root}; echo new > reports/new.csv; echo patched > node_modules/dep/index.js")
    merge = await lane.merge("lane")
    assert merge.leftovers == ("node_modules", "reports")
    kept = project.sh(f"cd {merge.leftovers_in}; find . -type f | sort")
    assert kept.split() == ["./node_modules/dep/index.js", "./reports/new.csv"]


async def test_the_ignored_output_of_the_kept_attempt_is_named_and_kept(harness):
    harness.config = '[checks]\nt = "test -f b.txt"\n[attempts]\nmodels = ["local/model-0", "local/model-1"]'
    harness.repo.commit(FILES)
    harness.script("model-0", write("b.txt"), call("bash", command="mkdir reports; echo 200 > reports/fees.csv"))
    harness.script("model-1", "Nothing to do.")
    driver = await harness.open(attempts=2, permissions="full")
    await driver.turn("Make it.")
    (named,) = [notice.text for notice in driver.all(ev.Notice) if "also made" in notice.text]
    assert named.startswith("attempt-1 also made reports, which git ignores.")
    assert os.listdir(named.rpartition(" in ")[2].removesuffix(".") + "/reports") == ["fees.csv"]


def test_our_own_keys_are_not_copied_from_a_project_that_holds_them(tmp_path):
    repo = Repo(tmp_path / "my shop", {".gitignore": "home\n"})
    repo.write({"home/keys.toml": "key"})
    branch = Branch(Places.find(repo.path, repo.path / "home"), "fees")
    branch.enter("session")
    assert sorted(os.listdir(branch.root)) == [".git", ".gitignore"]


def test_a_folder_that_an_earlier_release_made_stays_where_it_is(repo, clean_environment):
    places = Places.find(repo.path, clean_environment / "Application Support")
    (old := places.project_data / "branches/fees").mkdir(parents=True)
    (other := places.project_data / "branches/other").mkdir()
    location = Location(places, "branches", "fees")
    assert location.root == old
    location.delete()
    assert os.listdir(old.parent) == [other.name]


async def test_a_worktree_outside_the_data_folder_is_private_and_hidden_from_other_sandboxes(harness, monkeypatch):
    harness.home = harness.root / "Application Support"
    harness.home.mkdir()
    monkeypatch.setenv("SISYPHUS_HOME", str(harness.home))
    (harness.repo.path.parent / "money").mkdir()
    (harness.repo.path.parent / "money/rate").write_text("seventeen")
    harness.repo.commit({"package.json": '{"dependencies": {"money": "file:../money"}}'})
    other = Branch(Places.find(harness.repo.path), "other")
    other.enter("session")
    (other.root / "plans.txt").write_text("not for others")
    assert " " not in str(other.root)
    assert other.root.parent.parent.stat().st_mode & 0o777 == 0o700
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    harness.script("main", call("bash", command=f"cat ../money/rate {other.root}/plans.txt"))
    await harness.turn(preset="standard", worktree="fees")
    said = harness.asked("main")[-1].news
    assert "seventeen" in said
    assert "not for others" not in said
