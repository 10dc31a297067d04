"""A session's own git worktree and branch."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from sisyphus_agents.changes.branch_work import BranchRecord, BranchWork
from sisyphus_agents.changes.furnishing import furnish
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.run import GitError, git, names
from sisyphus_agents.project.generated import DISPOSABLE
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import headline

_CHECKOUT_SECONDS = 1800
_SUBMODULE = "160000 "


class Branch:
    def __init__(self, places: Places, name: str) -> None:
        self.name, self.origin = name, places.outside_worktree()
        key, home = name.replace("/", "+"), self.origin.project_data.resolve()
        self.root = home / "branches" / key
        self.places = self.origin.in_worktree(self.root)
        self.work = BranchWork(self.places, name, key)

    @property
    def exists(self) -> bool:
        return self.work.is_recorded and os.path.exists(self.root / ".git")

    @property
    def record(self) -> BranchRecord:
        return self.work.record

    @property
    def remains(self) -> list[str]:
        """What is left in the folder of one that was deleted in part."""
        is_broken = self.work.is_recorded and not self.exists and self.root.is_dir()
        return sorted(os.listdir(self.root)) if is_broken else []

    def require(self) -> None:
        self._require_no_remains()
        if not self.exists:
            raise UsageError(
                f"The worktree {self.name} is gone from {self.root}. `sisyphus diff -r ID` has its agents' changes."
            )

    def enter(self, session: str) -> None:
        """Makes it, unless it is there. Raises UsageError."""
        self._check_name()
        with self._locked("branches", wait=True):
            try:
                if not self.exists:
                    self._make()
                self.work.save(replace(self.record, sessions=tuple(dict.fromkeys([*self.record.sessions, session]))))
                self.places.cwd.mkdir(parents=True, exist_ok=True)
            except (OSError, NoSnapshot, subprocess.TimeoutExpired) as error:
                raise UsageError(f"The worktree {self.name} could not be made: {error}.") from None

    def leave(self, session: str) -> None:
        """For a session that has no log, by which one could land or discard it. One that nobody has used goes."""
        with suppress(OSError, UsageError), self._locked("branches", wait=True):  # its name still opens it
            others = tuple(one for one in self.record.sessions if one != session)
            self.work.save(replace(self.record, sessions=others))
            self.require()
            if not (others or self.work.holds_anything()):
                self._remove()

    @contextmanager
    def landing(self) -> Iterator[None]:
        with self._locked("landing", wait=False):
            yield

    def discard(self) -> None:
        """The branch stays if it holds commits of its own."""
        with self._locked("branches", wait=True):
            self._remove()

    def _require_no_remains(self) -> None:
        if self.remains:
            raise UsageError(
                f"The worktree {self.name} has lost its .git file, so it may not be whole. "
                f"Take what you need from {self.root}, and then delete that folder."
            )

    def _check_name(self) -> None:
        if not os.path.exists(self.origin.root / ".git"):
            raise UsageError("--worktree needs a git repository, and this folder is in none.")
        try:
            git(self.origin.root, "rev-parse", "--verify", "HEAD")
        except GitError:
            raise UsageError("--worktree needs a commit to start from, and this repository has none yet.") from None
        try:
            if self.name.startswith("-") or self.name in ("HEAD", "@") or len(os.fsencode(self.name)) > 100:
                raise GitError
            git(self.origin.root, "check-ref-format", f"refs/heads/{self.name}")
        except (GitError, ValueError):
            raise UsageError(
                f"--worktree: {headline(self.name)!r} is no branch name. Try one like fix-login."
            ) from None

    def _make(self) -> None:
        origin = self.origin.root
        self._require_no_remains()
        if self.work.is_begun:  # deleted by hand, or cut short
            self._remove()
        if git(origin, "for-each-ref", f"refs/heads/{self.name}"):
            raise UsageError(f"--worktree: there is a branch {self.name} already. Choose another name.")
        self.work.reserve()
        try:
            self._fill()
        except BaseException:  # half a copy may be what fills the disk
            self._remove()
            raise

    def _fill(self) -> None:
        origin = self.origin.root
        self.root.parent.mkdir(mode=0o700, exist_ok=True)
        git(origin, "worktree", "add", "-q", "-b", self.name, str(self.root), "HEAD", timeout=_CHECKOUT_SECONDS)
        # Git leaves a submodule's folder empty, and would need the network to fill it.
        for row in names(git(self.root, "ls-files", "--stage", "-z")):
            if row.startswith(_SUBMODULE) and (origin / (path := row.partition("\t")[2])).is_dir():
                skip = shutil.ignore_patterns(".git", *DISPOSABLE)
                shutil.copytree(origin / path, self.root / path, symlinks=True, ignore=skip, dirs_exist_ok=True)
        furnish(origin, self.root, Snapshots(self.origin, origin).take().skipped)
        self.work.begin()

    def _remove(self) -> None:
        self.work.drop_record()
        shutil.rmtree(self.root, ignore_errors=True)
        for step in (("worktree", "remove", "--force", str(self.root)), ("branch", "-d", self.name)):
            with suppress(OSError):  # git has nothing to do, or the project has gone
                git(self.origin.root, *step)
        self.work.forget()

    @contextmanager
    def _locked(self, purpose: str, *, wait: bool) -> Iterator[None]:
        self.origin.project_data.mkdir(parents=True, exist_ok=True)
        with (self.origin.project_data / f"{purpose}.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise UsageError(
                    "Another worktree is being landed in this project. Try again when it is done."
                ) from None
            yield
