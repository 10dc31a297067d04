"""Whatever both sides did with git, a landing gives the files that `git merge` gives.

LANDING_SEEDS=500 plays more histories.
"""

import os
import random
import shutil
import subprocess

import pytest
from msgspec.structs import replace

from sisyphus_agents.changes.branches import Branch
from sisyphus_agents.changes.objects import remove_empty
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from support.repo import Repo

SEEDS = range(int(os.environ.get("LANDING_SEEDS", "6")))
FIRST_FILES = ("src/a.txt", "src/b.txt", "lib/c.txt", "lib/d.txt", "e.txt", "f g.txt")


def git(folder, *args):
    """Say whether it worked."""
    return subprocess.run(["git", *args], cwd=folder, capture_output=True).returncode == 0


def files_in(folder):
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts and path.is_file())
    return {str(path.relative_to(folder)): (path.read_bytes(), os.access(path, os.X_OK)) for path in paths}


def commit_all(folder, message):
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message, "--allow-empty")


class Player:
    """Works at random on one side."""

    def __init__(self, folder, other_branch, chance):
        self.folder = folder
        self.other_branch = other_branch
        self.chance = chance

    def play_without_the_other(self):
        moves = [self.edit] * 5 + [self.add, self.delete, self.rename, self.rename_folder, self.chmod, self.commit]
        self.chance.choice(moves)()

    def play(self):
        if self.chance.random() < 0.6:
            self.play_without_the_other()
        else:
            self.chance.choice([self.commit, self.merge, self.merge_older, self.rebase, self.revert])()

    def word(self):
        return f"{self.chance.getrandbits(32):x}"

    def some_file(self):
        return self.folder / self.chance.choice(sorted(files_in(self.folder)))

    def edit(self):
        path = self.some_file()
        lines = path.read_text().splitlines(keepends=True)
        lines[self.chance.randrange(len(lines))] = f"{self.word()}\n"
        path.write_text("".join(lines))

    def add(self):
        path = self.some_file().with_name(f"new{self.chance.randrange(6)}.txt")
        path.write_text("".join(f"{self.word()}\n" for _ in range(12)))

    def delete(self):
        if len(files_in(self.folder)) > 3:
            self.some_file().unlink()

    def rename(self):
        path = self.some_file()
        path.rename(path.with_name(f"{self.word()}.txt"))

    def rename_folder(self):
        folder = self.some_file().parent
        if folder != self.folder:
            folder.rename(folder.with_name(self.word()))

    def chmod(self):
        path = self.some_file()
        path.chmod(path.stat().st_mode ^ 0o111)

    def commit(self):
        commit_all(self.folder, self.word())

    def merge(self, behind=""):
        self.commit()
        if not git(self.folder, "merge", "--no-edit", self.other_branch + behind):
            self.commit()  # any content will do as the way in which the conflict was settled

    def merge_older(self):
        """This is how histories come to cross."""
        self.merge("~1")

    def rebase(self):
        self.commit()
        if not git(self.folder, "rebase", self.other_branch):
            git(self.folder, "rebase", "--abort")

    def revert(self):
        self.commit()
        is_first_commit = not git(self.folder, "rev-parse", "HEAD~2")
        if not is_first_commit and not git(self.folder, "revert", "--no-edit", self.chance.choice(["HEAD", "HEAD~1"])):
            git(self.folder, "revert", "--abort")


class Oracle:
    """A copy of the repository, in which the files of both sides are committed and `git merge` itself runs."""

    def __init__(self, folder, project, worktree):
        self.folder = folder
        self.sides = {"side": worktree, "main": project}
        git(project, "clone", "-q", "-b", "side", project, folder)

    def merge(self):
        """Return the merged files, or None for a conflict."""
        for branch, source in self.sides.items():
            assert git(self.folder, "switch", "-q", branch)
            git(self.folder, "rm", "-rq", ".")
            shutil.copytree(source, self.folder, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
            commit_all(self.folder, f"The files of {branch}")
        return files_in(self.folder) if git(self.folder, "merge", "--no-edit", "side") else None


def land(branch):
    """Return the project's files after a landing, or None for a conflict."""
    root = branch.origin.root
    with branch.work.merging() as merge:
        landing = merge.landing("side")
        if landing.conflicts:
            return None
        # As a transfer that no undo can take back, since no session writes it here.
        branch.work.note_transfer(merge, replace(landing.transfer, kind="catch-up"), "", 0)
    for edit in sorted(landing.edits, key=lambda edit: edit.after is not None):
        branch.work.objects.place(root / edit.path, edit.after)
        remove_empty(root, folders_of(edit.path))
    return files_in(root)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.sample(every=2)
def test_a_landing_gives_what_git_merge_gives(tmp_path, seed):
    chance = random.Random(seed)
    repo = Repo(tmp_path / "shop", {name: "".join(f"{name} {n}\n" for n in range(12)) for name in FIRST_FILES})
    branch = Branch(Places.find(repo.path), "side")
    branch.enter("session")
    players = [Player(repo.path, "side", chance), Player(branch.root, "main", chance)]
    for _ in range(chance.randrange(6, 24)):
        chance.choice(players).play()

    oracle = Oracle(tmp_path / "oracle", repo.path, branch.root)
    for _ in range(3):
        expected = oracle.merge()
        assert land(branch) == expected
        if expected is None:
            break
        for _ in range(5):
            chance.choice(players).play_without_the_other()
