"""Checkouts, commits and comparisons mean the same in every kind of repository."""

import shutil

import pytest

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.since_commit import changes_since, find_base
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.review.scopes import Scopes
from sisyphus_agents.review.staging import StagedFile
from sisyphus_agents.workspace import git_status
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell
from support.repository_kinds import KINDS, make_repository, sh
from support.turns import Project


@pytest.fixture(params=KINDS)
def project(request, tmp_path):
    return Project(make_repository(tmp_path / "project", request.param))


async def changes(root, base=None):
    config = load(Options(cwd=root))
    shell = Shell(config, Secrets(config), root)
    try:
        return await changes_since(root, find_base(root, base), shell)
    finally:
        await shell.close()


@pytest.mark.sample(every=2)
async def test_a_checkout_is_no_change_but_the_work_that_it_overwrites_is(project):
    project.sh("git switch -qc other; echo apricot > a.txt; echo banana > b.txt; echo cherry > c.txt")
    project.sh("git add -A; git commit -qm Other; git switch -q main; echo uncommitted > b.txt")
    await project.turn("git switch -qf other; echo mine > mine")
    assert await project.changed() == ["b.txt", "mine"]
    project.undo()
    assert project.sh("git diff --name-only; git ls-files --others") == "b.txt\n"
    assert project.text("b.txt") == "uncommitted\n"


@pytest.mark.sample(every=2)
async def test_what_the_user_commits_leaves_the_change(project):
    await project.turn(r"printf 'avocado\r\n' > a.txt; echo blueberry > b.txt; echo draft > c.txt")
    project.sh("echo another > c.txt; git add a.txt c.txt; git commit -qm Some; echo draft again > c.txt")
    await project.turn("true")
    assert sorted(await project.ledger.unproved()) == ["b.txt", "c.txt"]


@pytest.mark.sample(every=2)
async def test_the_old_side_of_a_change_is_the_file_as_it_was_checked_out(project):
    old = (project.root / "a.txt").read_bytes()
    new = old.replace(b"apple", b"acorn")
    (project.root / "a.txt").write_bytes(new)
    project.sh("touch -t 202001010000 b.txt")
    assert await changes(project.root) == {"a.txt": (old, new)}


@pytest.mark.parametrize("project", ["eol", "own filter", "lfs"], indirect=True)
async def test_a_file_that_git_has_just_written_is_unchanged(project):
    assert project.diff("uncommitted") == {}
    assert (await git_status.status(project.places)).files == ()


@pytest.mark.sample(every=2)
async def test_a_hunk_is_staged_and_unstaged_as_git_would_store_it(project):
    await project.turn("sed -i.old s/apple/acorn/ a.txt; rm a.txt.old")

    def file_and_parts():
        scopes = Scopes(project.root, Objects(project.places), project.ledger.history)
        change = scopes.comparison(Scope("turn"), "a.txt")
        return scopes.stored, StagedFile(scopes.stored, change), change.parts

    stored, file, parts = file_and_parts()
    stored.set_index(file.with_parts(parts))
    stored, file, parts = file_and_parts()
    assert [file.state(part) for part in parts] == ["staged"]
    assert project.sh("git rev-parse :a.txt") == project.sh("git hash-object a.txt")
    stored.set_index(file.without_parts(parts))
    assert project.sh("git rev-parse :a.txt") == project.sh("git rev-parse HEAD:a.txt")


@pytest.mark.parametrize("project", ["plain", "reftable", "linked worktree"], indirect=True)
async def test_the_panel_names_a_stopped_cherry_pick(project):
    project.sh("git switch -qc other; echo one > c; git add c; git commit -qm One; git switch -q main")
    project.sh("echo two > c; git add c; git commit -qm Two; ! git cherry-pick other")
    assert "cherry-picking" in (await git_status.status(project.places)).notes


async def test_line_endings_are_a_change_only_where_git_stores_them(tmp_path):
    root = make_repository(tmp_path / "project", "plain")
    sh(root, r"echo 'b.txt text=auto' > .git/info/attributes; printf 'apple\r\n' > a.txt; printf 'berry\r\n' > b.txt")
    assert await changes(root) == {"a.txt": (b"apple\n", b"apple\r\n")}
    sh(root, r"git checkout -q a.txt; printf 'more\r\n' >> b.txt")
    assert await changes(root) == {"b.txt": (b"berry\r\n", b"berry\r\nmore\r\n")}


async def test_an_edit_after_a_checkout_starts_from_what_the_checkout_wrote(tmp_path):
    project = Project(make_repository(tmp_path / "project", "eol"))
    project.sh("git switch -qc other; echo apricot > a.txt; git commit -qam Other; git switch -q main")
    await project.turn(r"git switch -q other; printf 'mine\r\n' >> a.txt")
    assert await project.texts("a.txt") == (b"apricot\r\n", b"apricot\r\nmine\r\n")


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
async def test_a_filter_that_the_repository_names_cannot_write_to_the_project(tmp_path):
    root = make_repository(tmp_path / "project", "plain")
    sh(root, "for key in filter.x.clean filter.x.smudge core.fsmonitor; do git config $key 'touch ran; cat'; done")
    sh(root, "echo '* filter=x' > .git/info/attributes; echo acorn > a.txt")
    assert await changes(root) == {"a.txt": (b"apple\n", b"acorn\n")}
    assert not (root / "ran").exists()
