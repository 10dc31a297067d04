"""A worktree can be made in any kind of repository."""

import shutil
import subprocess

import pytest

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout.repositories import borrow_repository
from support.repo import Repo


def git_crypt(repo):
    """Stand in for it: a required filter that needs a named key in the git folder of the checkout that it runs in."""
    repo.write({".git/git-crypt/keys/staff": "key"})
    command = 'test -f "$(git rev-parse --git-dir)/git-crypt/keys/staff" && tr a-y b-z'
    repo.git("config", "filter.git-crypt-staff.clean", command)
    repo.git("config", "filter.git-crypt-staff.smudge", command.replace("a-y b-z", "b-z a-y"))
    repo.git("config", "filter.git-crypt-staff.required", "true")
    repo.write({".gitattributes": "*.txt filter=git-crypt-staff\n"})


def lfs(repo):
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.txt")


def autocrlf(repo):
    repo.git("config", "core.autocrlf", "true")


def made_with(option):
    def remake(repo):
        shutil.rmtree(repo.path / ".git")
        if subprocess.run(["git", "init", "-q", option], cwd=repo.path, capture_output=True).returncode:
            pytest.skip(f"this git has no {option}")

    return remake


SET_UPS = {
    "git-crypt": git_crypt,
    "lfs": lfs,
    "autocrlf": autocrlf,
    "sha256": made_with("--object-format=sha256"),
    "reftable": made_with("--ref-format=reftable"),
}


@pytest.mark.parametrize("kind", SET_UPS)
def test_a_copy_has_the_projects_files_and_git_finds_it_clean(tmp_path, kind):
    repo = Repo(tmp_path / "shop")
    SET_UPS[kind](repo)
    repo.commit({"hosts.txt": "plum\r\n"})
    branch = Branch(Places.find(repo.path), "fees")
    branch.enter("session")
    assert (branch.root / "hosts.txt").read_bytes() == b"plum\r\n"
    trial = shutil.copytree(repo.path, tmp_path / "trial", ignore=shutil.ignore_patterns(".git"))
    borrow_repository(branch.root, trial)
    for root in (branch.root, trial):
        assert not repo.git("-C", root, "status", "--porcelain")
    branch.discard()
    assert repo.git("worktree", "list").count("\n") == 1
    assert repo.git("branch", "--format=%(refname:short)") == "main\n"
    assert not repo.git("status", "--porcelain")
