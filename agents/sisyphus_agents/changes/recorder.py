"""Watches a folder around each write, command and check, and logs the agents' edits. Runs on the ledger's thread."""

import fcntl
import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.added_folder import AddedFolder
from sisyphus_agents.changes.authors import Neighbours, edits_of, is_check_output, is_new_stamp, losses
from sisyphus_agents.changes.commits import commits_since_last_turn
from sisyphus_agents.changes.logs import WritingMark, locked
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.changes.swap import missing_folders, swap
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit, How, Pair, Version
from sisyphus_agents.store.journal import Journal

_RANK = {"background": 0, "check": 1, "command": 2}  # of open windows, the highest is the author


@dataclass(eq=False)
class Window:
    """A stretch of time in which something other than a file tool may write."""

    how: How
    by: str
    opened: float = field(default_factory=time.time)
    folders: set[str] | None = None  # those that were there when it opened
    added: dict[AddedFolder, set[str]] = field(default_factory=dict)  # and those in each added folder


class Recorder:
    def __init__(self, places: Places, root: Path, journal: Journal) -> None:
        self.root = root
        self.snapshots = Snapshots(places, root)
        self.objects = self.snapshots.objects
        self.history = journal.state.files
        self.problem = ""
        self.foreign: set[str] = set()
        self.windows: list[Window] = []
        self.added: list[AddedFolder] = []
        self._journal = journal
        self._neighbours = Neighbours(self.snapshots, journal.path)
        self._checkpoint = ev.TurnCheckpoint(journal.state.turn, "/check")  # for a check before any turn here
        self._in_turn = False
        self._mark: WritingMark | None = None
        self._undo_lock = ExitStack()
        self._seen: Snapshot | None = None
        self._reflog_size = 0
        self._announced: object = None
        self._written: dict[str, Version | None] = {}  # what file tools left since the last snapshot
        self._followed: dict[str, Version | None] | None = None  # what they wrote that no snapshot holds, as last seen

    @property
    def quiet(self) -> bool:
        """Whether this turn has written nothing, and nothing that could write is running."""
        return not (self._mark or self.windows)

    def begin(self, turn: int, title: str) -> None:
        self.end()
        self.problem = ""
        with suppress(OSError):  # a store that cannot be written is reported by the snapshot that follows
            recover(self.snapshots)
        snapshot = self.observe()
        self.note_commits()
        self._checkpoint = ev.TurnCheckpoint(turn, title, snapshot.tree if snapshot else "")
        self._in_turn = True

    def end(self) -> None:
        if self.windows and self._in_turn:
            self.observe()
        self._in_turn = False
        self._release()

    def watch(self, folder: Path) -> None:
        watched = [self.root, *(one.root for one in self.added)]
        self.added.append(AddedFolder(self.snapshots.places, folder, self._journal.path, watched))

    def note_commits(self) -> None:
        """Log the agents' files that were committed between turns, since such a commit is the user's."""
        if not self._mark and (moved := commits_since_last_turn(self.snapshots, self.history)):
            self._journal.emit(moved)

    def follows(self, path: str) -> bool:
        """Whether a file is checkpointed because a file tool wrote it."""
        return path in self._written or path in (self._followed or ())

    def capture(self, path: str) -> Version | None:
        return self.objects.capture(self.root / path)

    def fingerprint(self) -> str:
        """Names the files as they stand, but for the output of checks. Empty with no snapshot."""
        if not (snapshot := self.observe()):
            return ""
        tree = self.history.origins.get(snapshot.tree, snapshot.tree)
        beside = sorted((path, version.blob) for path, version in (self._followed or {}).items() if version)
        beside += [(str(one.root), one.seen.tree) for one in self.added if one.seen]
        return hashlib.sha256(ascii((tree, beside)).encode()).hexdigest()[:40] if beside else tree

    def start_write(self, path: str, by: str) -> None:
        mark = self._claim()
        if self.windows:
            self.observe()
        turn = self._checkpoint.turn
        missing = tuple(folder for folder in folders_of(path) if not os.path.lexists(self.root / folder))
        made = [ev.EditsRecorded(turn, folders=missing)] if missing else []
        self._journal.commit(*made, ev.WritePending(turn, path, self.capture(path), by))
        mark.cleanup.add((self.root / path).parent)

    def finish_write(self, path: str) -> None:
        if pending := self.history.writes.get(path):
            self._written[path] = after = self.capture(path)
            self._record([FileEdit(path, pending.before, after, pending.by, "tool")])
        self._release_between_turns()

    def write_all(self, edits: Sequence[FileEdit], turn: int | None = None) -> None:
        """All or nothing, as part of this turn or of an earlier one. Raises OSError."""
        self._claim()
        try:
            if self.windows:
                self.observe()
            number = self._checkpoint.turn if turn is None else turn
            done = ev.EditsRecorded(number, tuple(edits), missing_folders(self.root, edits))
            swap(self.snapshots, self._journal, edits, done)
            self._written |= {edit.path: edit.after for edit in edits}
        finally:
            self._release_between_turns()

    def open(self, window: Window) -> None:
        if window.how != "background":
            with suppress(OSError):  # the snapshot that follows reports it
                self._claim()
        snapshot = self.observe(thorough=window.how != "background")
        self.windows.append(window)
        if window.how == "command":
            with suppress(OSError):  # at worst, undo leaves an empty folder
                window.folders = self.snapshots.folders() if snapshot else None
                window.added = {one: one.folders() for one in self.added if one.seen}
        self._announce()

    def close(self, window: Window) -> None:
        if window not in self.windows:
            return
        self.windows.sort(key=lambda other: other is window)  # of equals, the one that just ended is the likeliest
        before = self._seen
        snapshot = self.observe()
        self.windows.remove(window)
        with suppress(OSError):  # the command has run; its result matters more than these notes
            if window.how == "command" and not snapshot:
                self._record(lost=[f"What commands changed cannot be restored. {self.problem}"])
            elif window.folders is not None and before:
                self._record(
                    folders=[one for one in self.snapshots.folders() - window.folders if not before.skips(one)]
                )
                self._record(folders=[made for one, known in window.added.items() for made in one.folders() - known])
        self._announce()
        self._release_between_turns()

    def observe(self, *, thorough: bool = False) -> Snapshot | None:
        """Takes a snapshot, and puts down what changed since the last one to whoever was at work."""
        if self.problem:
            return None
        author, old = self._author(), self._seen
        try:
            reflog_size = self.snapshots.repository.reflog_size()
            new = self.snapshots.take(thorough=thorough or bool(author and author.how != "background"))
            pairs = self._unexplained(old or new, new)
            if old and author:
                self._attribute(pairs, author, old, new)
            elif old:
                self.foreign.update(pairs)
            for folder in self.added:
                edits, lost = folder.observe(self._pending(author) if author else None, self._is_explained)
                self._record(edits, lost=lost)
        except (NoSnapshot, OSError) as error:
            self.problem = f"There is no snapshot: {error}. Only changes made by file tools can be undone."
            self._seen = None
            return None
        self._seen = new
        self._reflog_size = reflog_size
        self._written = {}
        self._announce()
        return new

    def _is_explained(self, path: str) -> bool:
        return self.follows(path) or path in self.history.writes

    def _author(self) -> Window | None:
        # Between turns, a change is the user's even while a job runs.
        open_now = [window for window in self.windows if window.how != "background" or self._in_turn]
        return max(reversed(open_now), key=lambda window: _RANK[window.how], default=None)

    def _unexplained(self, old: Snapshot, new: Snapshot) -> dict[str, Pair]:
        """The changes that no file tool made."""

        def is_unseen(path: str) -> bool:
            return os.path.isabs(path) or new.skips(path) or ".git" in path.split("/")

        if self._followed is None:
            written = {one.edit.path: one.edit.after for one in self.history.edits if one.edit.how == "tool"}
            self._followed = {path: version for path, version in written.items() if is_unseen(path)}
        pairs = self.snapshots.between(old, new)
        for path, version in (self._followed | self._written).items():
            with suppress(OSError):  # it has grown past all bounds, or cannot be read
                pairs[path] = version, pairs[path][1] if path in pairs else self.capture(path)
                if is_unseen(path):
                    self._followed[path] = pairs[path][1]
                else:
                    self._followed.pop(path, None)
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1] and path not in self.history.writes}

    def _attribute(self, pairs: dict[str, Pair], author: Window, old: Snapshot, new: Snapshot) -> None:
        if author.how == "check" and pairs:
            edited = {one.edit.path for one in self.history.edits if one.edit.how == "tool"}
            # Only a file that an earlier check changed too: else the user may have saved it meanwhile.
            stamped = {one.edit.path for one in self.history.edits if one.edit.how == "check"} - edited
            rest = {
                path: pair for path, pair in pairs.items() if not (path in stamped and is_new_stamp(self.objects, pair))
            }
            if is_check_output(self.snapshots, rest, old, edited):
                self._journal.emit(ev.CheckWroteOutput(new.tree, self.history.origins.get(old.tree, old.tree)))
        ignored = {
            path: pair
            for path, pair in self.snapshots.ignored_between(old, new).items()
            if not self._is_explained(path)
        }
        edits = edits_of(self._pending(author), ignored | pairs, old, new, self._neighbours)
        edits = [replace(edit, ignored=False) if self.follows(edit.path) else edit for edit in edits]
        held = {*pairs, *self._written, *(self._followed or ())}
        lost = losses(self.root, old, new, held) if author.how == "command" else []
        if author.how == "command" and pairs and (commit := self.snapshots.repository.reset_from(self._reflog_size)):
            lost.append(f"The branch was reset, and undo does not move it back. It was at {commit}.")
        self._record(edits, lost=lost)

    def _pending(self, author: Window) -> ev.CommandPending:
        by = ev.BY_USER if author.how == "check" and not self._in_turn else author.by
        return ev.CommandPending(self._checkpoint.turn, "", by, author.how, self._reflog_size, author.opened)

    def _announce(self) -> None:
        """Keeps in the log what is needed to complete it, should the process be killed now."""
        author, seen = self._author(), self._seen
        added = [(one.seen.tree, one.seen.ignored) for one in self.added if one.seen]
        running = (author, seen.tree, seen.ignored, added) if author and seen and self._mark else None
        if running != self._announced:
            with suppress(OSError):  # only recovery after a kill depends on it
                pending = ev.CommandPending()
                if running and author and seen:
                    pending = replace(self._pending(author), snapshot=self.objects.put(replace(seen, time=0).encode()))
                    pending = replace(pending, added=tuple(filter(None, map(AddedFolder.as_pending, self.added))))
                self._journal.commit(pending)
                self._announced = running

    def _record(self, edits: Sequence[FileEdit] = (), folders: Sequence[str] = (), lost: Sequence[str] = ()) -> None:
        if edits or folders or lost:
            with suppress(OSError):  # what has happened must be logged, at worst in memory
                self._claim()
            self._journal.emit(ev.EditsRecorded(self._checkpoint.turn, tuple(edits), tuple(folders), tuple(lost)))

    def _claim(self) -> WritingMark:
        """Keeps undo away until the turn ends, and logs the turn's checkpoint."""
        if not self._mark:
            self.objects.prepare()
            self.snapshots.state.mkdir(parents=True, exist_ok=True)
            with ExitStack() as stack:
                stack.enter_context(locked(self.snapshots.state, fcntl.LOCK_SH))
                recover(self.snapshots)
                self._mark = WritingMark(self.snapshots.state, self._journal.path)
                self._undo_lock = stack.pop_all()
        if self._checkpoint.turn not in self.history.turns:
            self._journal.commit(self._checkpoint)
        return self._mark

    def _release_between_turns(self) -> None:
        if not (self._in_turn or self._author() or self.history.writes):
            self._release()

    def _release(self) -> None:
        if not self._mark:
            return
        self._announce()
        is_whole = not self.history.swap
        try:
            head = self.snapshots.repository.head()
            self._journal.commit(*([ev.HeadMoved(head)] if head != self.history.head else []))
        except OSError:
            is_whole = False  # so recovery completes the log
        mark, self._mark = self._mark, None
        with self._undo_lock, suppress(OSError):  # a mark that stays is cleared by recovery
            mark.release(finished=is_whole)
