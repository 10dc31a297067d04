"""A session's own git worktree and branch."""

import fcntl
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes.branch_work import BranchRecord, BranchWork
from sisyphus_agents.changes.leases import Lease
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshots
from sisyphus_agents.config.places import Places
from sisyphus_agents.git.checkout import Checkout, Location
from sisyphus_agents.git.checkout.location import without_our_files
from sisyphus_agents.git.checkout.repositories import forget_worktree
from sisyphus_agents.git.repository import Repository
from sisyphus_agents.git.run import GitError, git
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import headline

_KIND = "branches"


class _Making(Data, frozen=True):
    """The note on the lease of a new worktree."""

    name: str
    session: str
    commit: str


class Branch:
    def __init__(self, places: Places, name: str) -> None:
        self.name = name
        self.origin = places.outside_worktree()
        self._key = name.replace("/", "+")
        self._location = Location(self.origin, _KIND, self._key)
        self._point_at_location()

    def _point_at_location(self) -> None:
        self.root = self._location.root
        self.places = self.origin.in_worktree(self.root)
        self.work = BranchWork(self.places, self.name, self._key)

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
        with _locked(self.origin, "branches", wait=True):
            try:
                if not self.exists:
                    _sweep(self.origin)
                    self._make(session)
                self.work.save(replace(self.record, sessions=tuple(dict.fromkeys([*self.record.sessions, session]))))
                self.places.cwd.mkdir(parents=True, exist_ok=True)
            except (OSError, NoSnapshot, subprocess.TimeoutExpired) as error:
                raise UsageError(f"The worktree {self.name} could not be made: {error}.") from None

    def leave(self, session: str) -> None:
        """For a session that has no log, by which one could land or discard it. One that nobody has used goes."""
        with suppress(OSError, UsageError), _locked(self.origin, "branches", wait=True):  # its name still opens it
            self._leave(session)

    @contextmanager
    def landing(self) -> Iterator[None]:
        with _locked(self.origin, "landing", wait=False):
            yield

    def discard(self) -> None:
        """The branch stays if it holds commits of its own."""
        with _locked(self.origin, "branches", wait=True):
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

    def _make(self, session: str) -> None:
        self._require_no_remains()
        if self.work.is_begun:  # it was deleted by hand
            self._remove()
        if self._git("for-each-ref", f"refs/heads/{self.name}"):
            raise UsageError(f"--worktree: there is a branch {self.name} already. Choose another name.")
        if self.root.exists():
            raise UsageError(f"--worktree: {self.root} is in the way. Choose another name, or delete that folder.")
        making = _Making(self.name, session, self._git("rev-parse", "HEAD"))
        # A lease is held until the process ends, since a session has no log before its first message.
        lease = Lease(self.origin, _KIND, os.urandom(8).hex())
        try:
            lease.take(json.dumps(msgspec.to_builtins(making)).encode())
            self._fill(making.commit)
        except BaseException:  # half a copy may be what fills the disk
            self._unmake(making)
            lease.release()
            raise
        finally:
            lease.stop_watching()

    def _fill(self, commit: str) -> None:
        self.work.reserve()
        self._location.create()
        self._point_at_location()
        skipped = Snapshots(self.origin, self.origin.root).take().skipped
        ignored = without_our_files(self.origin, self.origin.root, skipped)
        Checkout(self.origin.root, self.root).make_worktree(self.name, commit, ignored)
        self.work.begin()

    def _unmake(self, making: _Making) -> None:
        """Take back a making that was cut short. Its branch goes even if the user has left that commit since."""
        self._remove()
        with suppress(OSError):  # it was not made yet
            if self._git("rev-parse", "--verify", f"refs/heads/{self.name}") == making.commit:
                self._git("branch", "-D", self.name)

    def _leave(self, session: str) -> None:
        others = tuple(other for other in self.record.sessions if other != session)
        self.work.save(replace(self.record, sessions=others))
        self.require()
        if not (others or self.work.holds_anything()):
            self._remove()

    def _clear_up_after(self, making: _Making) -> None:
        """The process that made this worktree has ended."""
        if self.work.is_recorded:
            if not any(self.origin.data.glob(f"sessions/*/{making.session}.jsonl")):
                self._leave(making.session)
        elif self.work.is_begun:
            self._unmake(making)

    def _remove(self) -> None:
        self.work.drop_record()
        self._location.delete()
        for root in (self.root, self._location.link):  # an earlier release made it in the place of the link
            forget_worktree(self.origin.root, root)
        with suppress(OSError):  # it has commits of its own, or the project has gone
            self._git("branch", "-d", self.name)
        self.work.forget()

    def _git(self, *args: str) -> str:
        return os.fsdecode(Repository(self.origin.root, filters=True)(*args)).strip()


def sweep_branches(places: Places) -> None:
    """Delete the worktrees that a kill left half made, or unused and with no session that has a log."""
    with _locked(places, "branches", wait=True):
        _sweep(places)


def _sweep(places: Places) -> None:
    for lease in Lease.abandoned(places, _KIND):
        with suppress(OSError, UsageError, ValueError):  # what cannot be read is kept
            making = msgspec.convert(json.loads(lease.note), _Making)
            Branch(places, making.name)._clear_up_after(making)
        lease.release()


@contextmanager
def _locked(places: Places, purpose: str, *, wait: bool) -> Iterator[None]:
    places.project_data.mkdir(parents=True, exist_ok=True)
    with (places.project_data / f"{purpose}.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise UsageError("Another worktree is being landed in this project. Try again when it is done.") from None
        yield
