"""Sessions follow their project's folder, and no other folder gets them."""

import os
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.checks.choices import CheckChoice, read_choices, save_choice
from sisyphus_agents.config import identity, stores
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.trust import is_trusted, trust
from sisyphus_agents.engine import archive, folder_answers
from sisyphus_agents.engine.located import find_to_resume
from sisyphus_agents.protocol.commands import Land, Undo
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.queries import Board
from sisyphus_agents.store import index
from support.harness import write


async def turn(harness, path, **options):
    harness.script("main", write(path))
    await harness.turn(f"Make {path}.", preset="standard", **options)
    return harness.last.session.id


@pytest.fixture
async def session(harness):
    """The id of a session that made made.txt, in a trusted project."""
    harness.repo.commit({"kept.txt": "kept\n"})
    trust(places(harness))
    return await turn(harness, "made.txt")


def places(harness):
    return Places.find(harness.repo.path)


def ids(folder):
    return [log.stem for log in index.paths(Places.find(folder))]


def move(harness, to):
    old, new = harness.repo.path, harness.repo.path.parent / to
    new.parent.mkdir(parents=True, exist_ok=True)
    harness.repo.path = old.rename(new)
    return old


def forget_identities(harness):
    """Leaves the data folder as releases left it that noted nothing of a project's folder."""
    (places(harness).data / "projects.json").unlink()


def new_project(folder):
    folder.mkdir()
    (folder / "made.txt").write_text("x\n")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)


@pytest.mark.parametrize("to", ["renamed", "far/away/project"])
async def test_a_moved_project_keeps_its_sessions_undo_trust_and_checks(harness, session, to):
    save_choice(places(harness), "mine", CheckChoice("true", is_added=True))
    old = move(harness, to)
    assert await turn(harness, "more.txt", latest=True) == session
    assert is_trusted(places(harness)) and list(read_choices(places(harness))) == ["mine"]
    assert f"moved from {old} to {harness.repo.path}" in index.find(places(harness), session).read_text()
    for _ in range(2):
        archive.restore(places(harness), Undo(), None)
    assert sorted(os.listdir(harness.repo.path)) == [".git", "README.md", "kept.txt"] and not old.exists()


async def test_a_renamed_project_is_found_from_another_folder(harness, session, tmp_path):
    move(harness, "renamed")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (card,) = await folder_answers.answer(replace(harness.options(), cwd=elsewhere), Board())
    assert card.cwd == str(harness.repo.path)
    archive.restore(Places.find(elsewhere), Undo(), session)
    assert not (harness.repo.path / "made.txt").exists()


async def test_a_copy_or_a_clone_gets_nothing_even_once_the_original_has_moved(harness, session, tmp_path):
    copy = shutil.copytree(harness.repo.path, tmp_path / "copy")
    harness.repo.git("clone", "-q", ".", str(clone := tmp_path / "clone"))
    move(harness, "renamed")
    for folder in (copy, clone):
        assert ids(folder) == [] and not is_trusted(Places.find(folder))
        harness.repo.path = folder
        with pytest.raises(UsageError, match=r"belongs to .*renamed"):
            await harness.open(resume=session)


@pytest.mark.parametrize("is_listed", [True, False])
async def test_a_new_project_at_the_old_path_gets_nothing(harness, session, is_listed):
    if not is_listed:
        forget_identities(harness)
    shutil.rmtree(harness.repo.path)
    new_project(harness.repo.path)
    assert ids(harness.repo.path) == [] and not is_trusted(places(harness))
    for id, refusal in ((None, "nothing to undo"), (session, "no longer at")):
        with pytest.raises(UsageError, match=refusal):
            archive.restore(places(harness), Undo(), id)
    own = await turn(harness, "own.txt")
    assert ids(harness.repo.path) == [own] and harness.repo.read("made.txt") == b"x\n"


async def test_resuming_fails_where_the_project_cannot_be_found(harness, session, tmp_path):
    old = move(harness, "far/away/project")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with pytest.raises(UsageError, match=str(old)):
        find_to_resume(Places.find(elsewhere), session)
    with pytest.raises(UsageError, match="no longer at"):
        archive.restore(Places.find(elsewhere), Undo(), session)
    assert b"made.txt" in archive.diff(Places.find(elsewhere), session)
    assert not old.exists() and ids(harness.repo.path) == [session]


async def test_a_move_to_another_disk_takes_all_but_trust(harness, session, tmp_path, monkeypatch):
    def on_two_disks(folder):
        found = identity.identity_of(folder)
        return replace(found, device=found.device + 1) if folder.name == "carried" else found

    monkeypatch.setattr(stores, "identity_of", on_two_disks)
    carried = shutil.copytree(harness.repo.path, tmp_path / "carried")
    assert ids(carried) == []
    shutil.rmtree(harness.repo.path)
    assert ids(carried) == [session] and not is_trusted(Places.find(carried))


async def test_a_copy_that_stands_in_for_a_far_original_shares_no_trust_and_cannot_harm_it(harness, session):
    worker = await turn(harness, "work.txt", worktree="side")
    worktree = Branch(places(harness), "side").root
    old = move(harness, "far/away/project")
    original = harness.repo.path
    harness.repo.path = shutil.copytree(original, old, symlinks=True)
    assert session in ids(old) and not is_trusted(places(harness))
    trust(places(harness))
    assert not is_trusted(Places.find(original))
    archive.restore(places(harness), Undo(), session)
    assert (original / "made.txt").exists() and not harness.repo.has("made.txt")
    await turn(harness, "more.txt", resume=worker)
    assert (worktree / "work.txt").exists() and (worktree / "more.txt").exists()


async def test_naming_a_session_brings_an_unlisted_store_and_joins_the_newer_one(harness, session, tmp_path):
    forget_identities(harness)
    move(harness, "renamed")
    new_project(other := tmp_path / "other")
    archive.diff(Places.find(other), session)
    assert ids(other) == []
    newer = await turn(harness, "newer.txt")
    assert await turn(harness, "more.txt", resume=session) == session
    assert ids(harness.repo.path) == [session, newer] and not is_trusted(places(harness))
    for _ in range(3):
        archive.restore(places(harness), Undo(), None)
    assert sorted(os.listdir(harness.repo.path)) == [".git", "README.md", "kept.txt"]


@pytest.mark.parametrize("is_listed", [True, False])
async def test_an_unlanded_worktree_follows_and_lands(harness, is_listed):
    harness.repo.commit({"kept.txt": "kept\n", ".gitignore": "link\n"})
    session = await turn(harness, "made.txt", worktree="side")
    worktree = Branch(places(harness), "side").root
    (worktree / "link").symlink_to(harness.repo.path / "kept.txt")
    if not is_listed:
        forget_identities(harness)
    old = move(harness, "renamed")
    await turn(harness, "more.txt", resume=session)
    assert (worktree / "link").read_text() == "kept\n"
    subprocess.run(["git", "status", "-s"], cwd=worktree, check=True)
    driver = await harness.open(unattended=True, lands=True)
    driver.submit(Land(session))
    await driver.rest()
    assert harness.repo.read("made.txt") == harness.repo.read("more.txt") == b"x\n" and not old.exists()


async def test_a_worktrees_neighbour_follows_when_the_folder_above_both_is_renamed(harness, tmp_path):
    move(harness, "work/project")
    (library := tmp_path / "work/lib").mkdir()
    (library / "index.js").write_text("lib\n")
    harness.repo.commit({"package.json": '{"dependencies": {"lib": "file:../lib"}}'})
    await turn(harness, "made.txt", worktree="side")
    harness.repo.path = library.parent.rename(tmp_path / "play") / "project"
    await turn(harness, "more.txt", latest=True)
    assert (Branch(places(harness), "side").root / "../lib/index.js").read_text() == "lib\n"
