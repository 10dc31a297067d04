"""Watches a folder around each write, command and check, and logs the agents' edits. Runs on the ledger's thread."""

import fcntl
import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.changes.added_folder import AddedFolder
from sisyphus_agents.changes.authors import Attribution, attribute
from sisyphus_agents.changes.check_output import is_only_output
from sisyphus_agents.changes.commits import commits_since_last_turn
from sisyphus_agents.changes.interval import Interval
from sisyphus_agents.changes.logs import WritingMark, locked
from sisyphus_agents.changes.neighbours import Neighbours
from sisyphus_agents.changes.recovery import recover
from sisyphus_agents.changes.snapshots import Care, NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.changes.swap import missing_folders, swap
from sisyphus_agents.changes.windows import Window, likeliest_first
from sisyphus_agents.changes.write_log import WriteLog
from sisyphus_agents.config.paths import folders_of
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit, Pair, Version
from sisyphus_agents.store.journal import Journal


class Recorder:
    def __init__(self, places: Places, root: Path, journal: Journal) -> None:
        self.root = root
        self.snapshots = Snapshots(places, root)
        self.objects = self.snapshots.objects
        self.history = journal.state.files
        self.problem = ""
        self.foreign: set[str] = set()
        self.destroyed: list[str] = []  # what the user has yet to be told of
        self.windows: list[Window] = []
        self.added: list[AddedFolder] = []
        self._journal = journal
        self._neighbours = Neighbours(self.snapshots.state, journal.path)
        self._checkpoint = ev.TurnCheckpoint(journal.state.turn, "/check")  # for a check before any turn here
        self._in_turn = False
        self._mark: WritingMark | None = None
        self._undo_lock = ExitStack()
        self._seen: Snapshot | None = None
        self._reflog_mark = 0
        self._write_logs: dict[Path, WriteLog] = {}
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

    @property
    def starting_tree(self) -> str:
        """The workspace as the latest turn began; empty where there was no snapshot."""
        return self._checkpoint.tree

    def end(self) -> None:
        if self.windows and self._in_turn:
            self.observe(ends_turn=True)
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
        if window.how == "check" and not self._in_turn:
            window.by = ev.BY_USER
        snapshot = self.observe(opening=window)
        self.windows.append(window)
        if snapshot and window.how == "command" and not window.expects_logs:
            with suppress(OSError):  # at worst, undo leaves an empty folder
                window.known_folders = self._folders()
        self._announce()

    def new_write_log(self) -> Path | None:
        """Make the folder in which a process that is about to start records its writes."""
        if not self._seen:
            return None
        roots = [self.root]
        lacking = self.snapshots.treatments_of_skipped(self._seen)
        for folder in self.added:
            if folder.seen:
                roots.append(folder.root)
                lacking |= folder.snapshots.treatments_of_skipped(folder.seen)
        try:
            log = WriteLog.create(self.snapshots.folder, roots, self._seen.time, lacking)
        except OSError:
            return None
        self._write_logs[log.folder] = log
        return log.folder

    def count_in(self, window: Window, write_log: Path | None) -> None:
        """Note that a process may write in a window. With no log, its writes cannot be seen."""
        if not (log := write_log and self._write_logs.get(write_log)):
            window.has_unseen_process = True
        elif log not in window.logs:
            window.logs.append(log)
        self._announce()

    def close(self, window: Window) -> None:
        if window not in self.windows:
            return
        window.is_closing = True
        before = self._seen
        snapshot = self.observe()
        self.windows.remove(window)
        with suppress(OSError):  # the command has run; its result matters more than these notes
            if window.how == "command" and not snapshot:
                self._record(lost=[f"What commands changed cannot be restored. {self.problem}"])
            elif before and window.known_folders is not None and not window.is_seen:
                self._record(
                    folders=[made for made in self._folders() - window.known_folders if not before.skips(made)]
                )
        self._announce()
        self._drop_finished_logs()
        self._release_between_turns()

    def observe(self, *, opening: Window | None = None, ends_turn: bool = False) -> Snapshot | None:
        """Take a snapshot, and put down what changed since the last one to whoever wrote it."""
        if self.problem:
            return None
        old, windows = self._seen, self._active_windows()
        care = _care_for([*windows, opening] if opening else windows)
        try:
            reflog_mark = self.snapshots.head_moves.mark()
            new = self.snapshots.take(care)
            pairs = self._unexplained(old or new, new)
            if old and windows:
                interval = Interval(
                    self.snapshots, old, new, pairs, self._reflog_mark, self._is_explained, (), ends_turn
                )
                self._attribute(interval, windows)
            elif old:
                self.foreign.update(pairs)
            for folder in self.added:
                self._record_attribution(folder.observe(windows, care, self._is_explained))
        except (NoSnapshot, OSError) as error:
            self.problem = f"There is no snapshot: {error}. Only changes made by file tools can be undone."
            self._seen = None
            return None
        self._seen = new
        self._reflog_mark = reflog_mark
        self._written = {}
        self._announce()
        return new

    def _is_explained(self, path: str) -> bool:
        return self.follows(path) or path in self.history.writes

    def _active_windows(self) -> list[Window]:
        """Between turns, a change is the user's even while a job runs."""
        return likeliest_first(window for window in self.windows if window.how != "background" or self._in_turn)

    def _folders(self) -> set[str]:
        return self.snapshots.folders().union(*(folder.folders() for folder in self.added))

    def _drop_finished_logs(self) -> None:
        in_use = {log for window in self.windows for log in window.logs}
        for log in [log for log in self._write_logs.values() if log not in in_use and log.is_finished]:
            self._write_logs.pop(log.folder).delete()

    def _unexplained(self, old: Snapshot, new: Snapshot) -> dict[str, Pair]:
        """Return the changes that no file tool made. A file that one wrote is compared with what the tool left."""
        if self._followed is None:
            self._followed = self._written_beyond(new)
        pairs = self.snapshots.between(old, new)
        for path, last_known in (self._followed | self._written).items():
            try:
                now = pairs[path][1] if path in pairs else self.capture(path)
            except OSError:  # it has grown past all bounds, or cannot be read
                continue
            pairs[path] = last_known, now
            if _is_beyond(new, path):
                self._followed[path] = now
            else:
                self._followed.pop(path, None)
        being_written = self.history.writes
        return {
            path: (before, after)
            for path, (before, after) in pairs.items()
            if before != after and path not in being_written
        }

    def _written_beyond(self, snapshot: Snapshot) -> dict[str, Version | None]:
        """Return what the session's file tools last wrote to each file that a snapshot does not hold."""
        written = {logged.edit.path: logged.edit.after for logged in self.history.edits if logged.edit.how == "tool"}
        return {path: version for path, version in written.items() if _is_beyond(snapshot, path)}

    def _attribute(self, interval: Interval, windows: Sequence[Window]) -> None:
        if windows[0].how == "check" and interval.pairs and is_only_output(interval, self.history):
            origin = self.history.origins.get(interval.old.tree, interval.old.tree)
            self._journal.emit(ev.CheckWroteOutput(interval.new.tree, origin))
        found = attribute(interval, windows, self._neighbours)
        self.foreign |= found.foreign
        self._record_attribution(found)

    def _record_attribution(self, found: Attribution) -> None:
        turn = self.history.turns.get(self._checkpoint.turn)
        losses = [loss for loss in found.losses if not (turn and loss.text in turn.lost)]
        self.destroyed += [loss.text for loss in losses if loss.is_destroyed]
        self._record(found.edits, sorted(found.folders), [loss.text for loss in losses], sorted(found.removed_folders))

    def _announce(self) -> None:
        """Keep in the log what is needed to complete it, should the process be killed now."""
        windows, seen = self._active_windows(), self._seen
        running: object = None
        if windows and seen and self._mark:
            added = [(folder.seen.tree, folder.seen.ignored) for folder in self.added if folder.seen]
            processes = [(window, window.is_seen, len(window.logs)) for window in windows]
            running = processes, seen.tree, seen.ignored, added
        if running != self._announced:
            with suppress(OSError):  # only recovery after a kill depends on it
                self._journal.commit(self._pending(windows, seen) if running and seen else ev.CommandPending())
                self._announced = running

    def _pending(self, windows: Sequence[Window], snapshot: Snapshot) -> ev.CommandPending:
        return ev.CommandPending(
            turn=self._checkpoint.turn,
            snapshot=self.objects.put(replace(snapshot, time=0).encode()),
            by=windows[0].by,
            how=windows[0].how,
            reflog_size=self._reflog_mark,
            opened=windows[0].opened,
            added=tuple(filter(None, map(AddedFolder.as_pending, self.added))),
            snapshot_time=snapshot.time,
            write_logs=tuple({str(log.folder) for window in windows for log in window.logs}),
            is_seen=all(window.is_seen for window in windows),
        )

    def _record(
        self,
        edits: Sequence[FileEdit] = (),
        folders: Sequence[str] = (),
        lost: Sequence[str] = (),
        removed_folders: Sequence[str] = (),
    ) -> None:
        if edits or folders or lost or removed_folders:
            with suppress(OSError):  # what has happened must be logged, at worst in memory
                self._claim()
            turn = self._checkpoint.turn
            self._journal.emit(
                ev.EditsRecorded(turn, tuple(edits), tuple(folders), tuple(lost), tuple(removed_folders))
            )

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
        if not (self._in_turn or self._active_windows() or self.history.writes):
            self._release()

    def _release(self) -> None:
        if not self._mark:
            return
        self._announce()
        is_whole = not self.history.swap
        try:
            head = self.snapshots.tracking.head()
            self._journal.commit(*([ev.HeadMoved(head)] if head != self.history.head else []))
        except OSError:
            is_whole = False  # so recovery completes the log
        mark, self._mark = self._mark, None
        with self._undo_lock, suppress(OSError):  # a mark that stays is cleared by recovery
            mark.release(finished=is_whole)


def _is_beyond(snapshot: Snapshot, path: str) -> bool:
    return os.path.isabs(path) or snapshot.skips(path) or ".git" in path.split("/")


def _care_for(windows: Sequence[Window]) -> Care:
    foreground = [window for window in windows if window.how != "background"]
    if any(window.how == "command" and not window.is_seen for window in foreground):
        return Care.UNSEEN_WRITES
    return Care.THOROUGH if foreground else Care.TREE_ONLY
