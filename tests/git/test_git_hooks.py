"""Commits that run the user's hooks, and `sisyphus check` run from one."""

import asyncio
import sys

import pytest

from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol.errors import Refusal
from support.harness import eventually
from support.repository_kinds import sh

SISYPHUS = f"{sys.executable} -m sisyphus_tui"


def install_hook(repo, name, script):
    repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (repo.path / ".git/hooks" / name).chmod(0o755)


@pytest.fixture
async def commit(harness):
    harness.repo.commit({"old": "1\n", "gone": "1\n"})
    sh(harness.repo.path, "echo 2 > old; rm gone; echo DEBUG > new")
    driver = await harness.open()

    async def commit(*paths):
        await driver.submit(cmd.Commit("Work", paths))

    return commit


async def test_a_refused_commit_stages_nothing(harness, commit):
    repo = harness.repo
    install_hook(repo, "pre-commit", "git add old; ! git grep --cached DEBUG")
    index = repo.read(".git/index")
    with pytest.raises(Refusal, match="new:DEBUG"):
        await commit("new", "gone")
    assert repo.read(".git/index") == index

    repo.write({"new": "mended\n"})
    install_hook(repo, "post-commit", "unset GIT_INDEX_FILE; git status --porcelain new gone > .git/seen")
    await commit("new", "gone")
    assert repo.read(".git/seen") == b""  # the index never trails the commit
    assert repo.git("show", "HEAD:new", "HEAD:old") == "mended\n2\n"
    assert not repo.git("diff-files") and not repo.git("status", "--porcelain")


async def test_what_the_user_stages_during_a_refused_commit_stays_staged(harness, commit):
    install_hook(harness.repo, "pre-commit", "unset GIT_INDEX_FILE; git add old; exit 1")
    with pytest.raises(Refusal):
        await commit("new", "gone")
    assert harness.repo.git("status", "--porcelain") == " D gone\nM  old\n?? new\n"


async def test_what_the_user_staged_stays_staged_after_a_refusal(harness, commit):
    harness.repo.git("add", "new")
    install_hook(harness.repo, "commit-msg", "git add -A; exit 1")
    with pytest.raises(Refusal):
        await commit()
    assert harness.repo.git("status", "--porcelain") == " D gone\nA  new\n M old\n"


@pytest.mark.parametrize(("hook", "left"), [("pre-commit", "?? new\n"), ("post-commit", "")])
async def test_the_index_agrees_with_head_after_a_commit_is_cut_short(harness, commit, hook, left):
    install_hook(harness.repo, hook, "touch .git/reached; exec sleep 600")
    committing = asyncio.create_task(commit("new"))
    await eventually(lambda: harness.repo.has(".git/reached"))
    await harness.last.close()
    await asyncio.wait([committing])
    assert harness.repo.git("status", "--porcelain", "new") == left


async def test_a_commit_is_refused_while_git_has_locked_the_index(harness, commit):
    harness.repo.write({".git/index.lock": ""})
    with pytest.raises(Refusal, match="another git command"):
        await commit("new")


@pytest.mark.parametrize(
    ("hook", "action"), [("pre-commit", "commit -qam More"), ("pre-push", "push -q ../remote HEAD")]
)
def test_check_in_a_hook_keeps_gits_variables_from_the_tests(harness, hook, action):
    repo = harness.repo
    leaked = "^GIT_(DIR|INDEX_FILE|PREFIX|CONFIG_PARAMETERS|AUTHOR_NAME)="
    repo.commit({"test.sh": f"! env | grep -E '{leaked}'\n", "code.py": "x = 1\n"})
    harness.config = '[checks]\ntests = "sh test.sh"'
    harness.options()
    install_hook(repo, hook, f"exec {SISYPHUS} check --base main > {harness.root}/said")
    sh(repo.path, "git init -q --bare ../remote; git worktree add -q ../linked; echo 'x = 2' > ../linked/code.py")
    sh(repo.path.parent / "linked", f"git -c color.ui=never {action}")
    assert "passed" in (harness.root / "said").read_text()
