"""Reverting, restoring and staging any hunks in any order gives the bytes that git gives in a twin repository."""

import os
import random
import re
import shutil
import subprocess

import pytest

from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.review import reverts
from sisyphus_agents.review.scopes import Scopes
from sisyphus_agents.review.staging import StagedFile
from support.repo import Repo
from support.turns import Project

OLD_NAME, NEW_NAME = "old name.txt", "new/né.txt"


def text(name, ending=b"\n"):
    return b"".join((b"" if n % 7 == 3 else b"%s \xff %d" % (name, n)) + ending for n in range(45))


BEFORE = {
    "plain": text(b"plain"),
    "crlf": text(b"crlf", b"\r\n"),
    "unended": text(b"unended")[:-1],
    OLD_NAME: text(b"moved"),
    "binary": b"\0" + text(b"binary"),
    "gone": text(b"gone"),
}


def edited(dice, content, places):
    lines, ending = content.splitlines(keepends=True), b"\r\n" if b"\r\n" in content else b"\n"
    for at in sorted(dice.sample([0, 11, 22, 33, 44], places), reverse=True):
        new = [b"new %d" % dice.getrandbits(30) + ending for _ in range(dice.randint(0, 3))]
        lines[at : at + (dice.randint(0, 2) if new else 1)] = new
    whole = b"".join(lines)
    return whole.removesuffix(ending) if dice.random() < 0.3 else whole


class Twin:
    """Does the same with `git apply`, to hunks that `git diff` has cut."""

    def __init__(self, root):
        self.root = root

    def git(self, *args, feed=b""):
        return subprocess.run(["git", *args], cwd=self.root, input=feed, capture_output=True, check=True).stdout

    def patches(self, path, old_path):
        """One for each part, in the order in which the view has them."""
        if not self.git("ls-tree", "HEAD", "--", old_path or path) or not (self.root / path).exists():
            return [None]
        diff = self.git("diff", f"HEAD:{old_path or path}", "--", path)
        return ["rename"] * bool(old_path) + (
            re.findall(rb"(?ms)^@@.*?(?=^@@|\Z)", diff) or [None] * (b"Binary" in diff)
        )

    def apply(self, path, hunk, *options):
        name = os.fsencode(path)
        self.git("apply", "--whitespace=nowarn", *options, feed=b"--- a/%s\t\n+++ b/%s\t\n%s" % (name, name, hunk))

    def held(self, path):
        return self.git("ls-files", "-s", "--", path).partition(b"\t")[0].split()

    def move_in_index(self, source, target):
        if entry := self.held(source):
            self.git("update-index", "--force-remove", source)
            self.git("update-index", "--add", "--cacheinfo", entry[0], entry[1], target)

    def stage(self, path, old_path, hunk):
        if old_path:
            self.move_in_index(old_path, path)
        if hunk is None:
            self.git("add", "-A", "--", path)
        elif hunk != "rename":
            self.apply(path, hunk, "--cached")

    def unstage(self, path, old_path, hunk):
        if hunk is None:
            self.git("reset", "-q", "--", path)
        elif hunk == "rename":
            self.move_in_index(path, old_path)
        else:
            self.apply(path if self.held(path) else old_path, hunk, "--cached", "-R")

    def revert(self, path, old_path, hunk):
        if hunk == "rename":
            (self.root / path).rename(self.root / old_path)
        elif hunk:
            self.apply(path, hunk, "-R")
        elif self.git("ls-tree", "HEAD", "--", path):
            self.git("restore", "--source=HEAD", "--", path)
        else:
            (self.root / path).unlink()


def files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def index(root):
    return Twin(root).git("ls-files", "-sz").split(b"\0")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "3"))))
@pytest.mark.sample(every=2)
async def test_any_hunks_in_any_order(tmp_path, seed):
    dice, repo = random.Random(seed), Repo(tmp_path / "repo", BEFORE)
    project, scope = Project(repo.path), Scope(("turn", "uncommitted", "session")[seed % 3])
    after = {name: edited(dice, BEFORE[name], dice.randint(2, 4)) for name in ("plain", "crlf", "unended", "binary")}
    after |= {"binary": b"\0" + after["binary"], "added": b"one\r\ntwo", NEW_NAME: edited(dice, BEFORE[OLD_NAME], 2)}
    async with project.begin().command("main"):
        repo.write(after)
        for name in ("gone", OLD_NAME):
            (repo.path / name).unlink()
    await project.ledger.end()
    twin, done = Twin(shutil.copytree(repo.path, tmp_path / "twin")), []

    def scopes():
        return Scopes(project.root, Objects(project.places), project.ledger.history)

    for _ in range(16):
        now = scopes()
        if done and dice.random() < 0.25:
            revert, was, held, left = done.pop()
            await project.ledger.run(lambda recorder, now=now, it=revert: reverts.bring_back(recorder, now.stored, it))
            for name in held:
                (twin.root / name).unlink(missing_ok=True)
                if name in was:
                    (twin.root / name).write_bytes(was[name])
            if all(twin.held(name) == entry for name, entry in left.items()):
                for name, entry in held.items():
                    twin.git(
                        "update-index", *(["--add", "--cacheinfo", *entry[:2]] if entry else ["--force-remove"]), name
                    )
        elif listed := now.files(scope):
            file = dice.choice(listed)
            names = file.path, file.old_path
            change, patches = now.comparison(scope, *names), twin.patches(*names)
            part, patch = dice.choice(list(zip(change.parts, patches, strict=True)))
            staged = StagedFile(now.stored, change)
            is_staged = staged.state(part) == "staged"
            if dice.random() < 0.5:
                now.stored.set_index(staged.without_parts([part]) if is_staged else staged.with_parts([part]))
                (twin.unstage if is_staged else twin.stage)(*names, patch)
            else:
                was, held = files(twin.root), {name: twin.held(name) for name in names if name}
                revert = await project.ledger.run(lambda r, it=(now.stored, change, [part]): reverts.revert(r, *it))
                if is_staged:
                    twin.unstage(*names, patch)
                twin.revert(*names, patch)
                left = {name: twin.held(name) for name in held}
                done.append((revert, was, held, left if is_staged else {file.path: None}))
        assert files(repo.path) == files(twin.root)
        assert index(repo.path) == index(twin.root)
    reviewed = files(repo.path)
    assert not project.undo().problems and files(repo.path) == BEFORE
    assert not project.undo(redo=True).problems and files(repo.path) == reviewed
