"""A session's own git worktree and branch."""

import fcntl
import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sisyphus_agents.changes.furnishing import changed_since, furnish
from sisyphus_agents.changes.objects import Objects
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.files import Pair, Version
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.workspace.files.disposable import DISPOSABLE, is_disposable
from sisyphus_agents.workspace.git import GitError, git, names

_CHECKOUT_SECONDS = 1800
_SUBMODULE = "160000 "


class BranchRecord(Data, frozen=True):
    sessions: tuple[str, ...] = ()
    # Each file as both sides last agreed on it.
    brought: dict[str, Version | None] = msgspec.field(default_factory=dict)
    landed_at: float = 0.0
    landed_by: str = ""  # the log of the session that changed the project's files


def read_record(path: Path) -> BranchRecord:
    """By the standard decoder, which takes file names that are not UTF-8."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), BranchRecord)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"The record of a worktree cannot be read: {error}.") from None


class Branch:
    def __init__(self, places: Places, name: str) -> None:
        self.name, self.origin = name, places.outside_worktree()
        key, home = name.replace("/", "+"), self.origin.project_data.resolve()
        self.root = home / "branches" / key
        self.places = self.origin.in_worktree(self.root)
        self.objects = Objects(self.origin)
        self._record = home / "branch-records" / f"{key}.json"  # written last, so it marks a complete worktree
        self._base = home / "branch-records" / f"{key}.base"
        self._pin = self.objects.home / "bases" / f"branch-{key}"

    @property
    def exists(self) -> bool:
        return self._record.exists() and os.path.exists(self.root / ".git")

    @property
    def record(self) -> BranchRecord:
        return read_record(self._record)

    @property
    def remains(self) -> list[str]:
        """What is left in the folder of one that was deleted in part."""
        is_broken = self._record.exists() and not self.exists and self.root.is_dir()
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
                self._save(replace(self.record, sessions=tuple(dict.fromkeys([*self.record.sessions, session]))))
                self.places.cwd.mkdir(parents=True, exist_ok=True)
            except (OSError, NoSnapshot, subprocess.TimeoutExpired) as error:
                raise UsageError(f"The worktree {self.name} could not be made: {error}.") from None

    def leave(self, session: str) -> None:
        """For a session that has no log, by which one could land or discard it. One that nobody has used goes."""
        with suppress(OSError, UsageError), self._locked("branches", wait=True):  # its name still opens it
            others = tuple(one for one in self.record.sessions if one != session)
            self._save(replace(self.record, sessions=others))
            if not (others or any(self.changes())):
                self._remove()

    def changes(self) -> tuple[dict[str, Pair], list[str]]:
        """Its work, by whomever, and the ignored or huge files that were made or changed. Raises UsageError."""
        self.require()
        snapshots = Snapshots(self.places, self.root)
        try:
            base, now = Snapshot.decode(self._base.read_bytes()), snapshots.take()
            pairs = snapshots.between(base, now)
            # A file that is back as it was at first may have been landed otherwise.
            for path in self.record.brought.keys() - pairs.keys():
                pairs[path] = (version := self.objects.capture(self.root / path)), version
            made = {path for path in now.skipped - base.skipped if not is_disposable(path)}
            changed = set(changed_since(self.root, now.skipped & base.skipped, base.time))
        except (OSError, NoSnapshot) as error:
            raise UsageError(f"The worktree {self.name} cannot be read: {error}.") from None
        return pairs, sorted((made | changed) - pairs.keys())

    def note_agreed(self, versions: dict[str, Version | None], *, landed_by: Path | None = None) -> None:
        record = replace(self.record, brought=self.record.brought | versions)
        self._save(replace(record, landed_at=time.time(), landed_by=str(landed_by)) if landed_by else record)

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
        if self._base.exists():  # deleted by hand, or cut short
            self._remove()
        if git(origin, "for-each-ref", f"refs/heads/{self.name}"):
            raise UsageError(f"--worktree: there is a branch {self.name} already. Choose another name.")
        write_atomically(self._base, b"")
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
        base = Snapshots(self.places, self.root).take()
        write_atomically(self._pin, base.tree.encode())
        write_atomically(self._base, base.encode())
        self._save(BranchRecord())

    def _remove(self) -> None:
        self._record.unlink(missing_ok=True)
        shutil.rmtree(self.root, ignore_errors=True)
        for step in (("worktree", "remove", "--force", str(self.root)), ("branch", "-d", self.name)):
            with suppress(OSError):  # git has nothing to do, or the project has gone
                git(self.origin.root, *step)
        self._pin.unlink(missing_ok=True)
        self._base.unlink(missing_ok=True)

    def _save(self, record: BranchRecord) -> None:
        write_atomically(self._record, json.dumps(msgspec.to_builtins(record)).encode())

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
