"""Decides whose change each one is, and writes the agents' to the turn's journal. Runs on the ledger's thread."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sisyphus_agents.changes.checkpoints import Entry, Folders, Journal, Lost, Running, Step, Writing, append
from sisyphus_agents.changes.objects import Pair, Version
from sisyphus_agents.changes.snapshots import NoSnapshot, Snapshot, Snapshots
from sisyphus_agents.changes.upkeep import prune, recover
from sisyphus_agents.config.paths import folders_of, real_path, seen_from
from sisyphus_agents.config.places import Places
from sisyphus_agents.workspace.files.disposable import is_disposable

_RANK = {"background": 0, "check": 1, "command": 2}


@dataclass(eq=False)
class Window:
    """A stretch of time in which something other than a file tool may write."""

    kind: Literal["command", "background", "check"]
    by: str = ""
    folders: set[str] | None = None  # those that were there when it opened


@dataclass
class Turn:
    title: str = ""
    ended: bool = False
    steps: list[Step] = field(default_factory=list)
    latest: dict[str, Version | None] = field(default_factory=dict)  # each of its files, as last seen


class Recorder:
    def __init__(self, places: Places, root: Path) -> None:
        self.snapshots = Snapshots(places, root)
        self.objects = self.snapshots.objects
        self.root = root
        self.turn = Turn()
        self.problem = ""
        self.foreign: set[str] = set()
        self.windows: list[Window] = []
        self._seen: Snapshot | None = None
        self._mark = 0
        self._journal: Journal | None = None
        self._running = Running()
        self._writing: dict[str, Version | None] = {}  # file tools at work, with what they found
        self._written: dict[str, Version | None] = {}  # what file tools left since the last snapshot

    def begin(self, turn: Turn) -> None:
        self.end()
        self.problem = ""
        with suppress(OSError):  # a store that cannot be written is reported by the snapshot that follows
            recover(self.snapshots)
        self.observe()
        self.turn = turn

    def end(self) -> None:
        if self.windows and not self.turn.ended:
            self.observe()
        self.turn.ended = True
        journal, self._journal, self._running = self._journal, None, Running()
        if journal:
            with suppress(OSError):  # an open journal is recovered later, and pruning can wait
                journal.close()

    @property
    def quiet(self) -> bool:
        """Whether this turn has written nothing, and nothing that could write is running."""
        return not (self._journal or self.windows)

    def tidy(self) -> None:
        with suppress(OSError):  # tried again after a later turn
            prune(self.snapshots)

    def name(self, path: Path) -> str:
        return seen_from(self.root, real_path(path))

    def start_write(self, name: str, by: str) -> None:
        if self.windows:
            self.observe()
        self.note_write(name, by)

    def note_write(self, name: str, by: str) -> None:
        self.objects.prepare()
        self.turn.ended = False
        before = self.capture(name)
        missing = tuple(folder for folder in folders_of(name) if not os.path.lexists(self.root / folder))
        self._note(Writing(name, before, by), *([Folders(missing)] if missing else []))
        self._writing[name] = before
        assert self._journal
        self._journal.cleanup.add((self.root / name).parent)

    def finish_write(self, name: str, by: str) -> None:
        if name in self._writing:
            before = self._writing.pop(name)
            self._written[name] = after = self.capture(name)
            self._record([Step(name, before, after, by, "tool")])

    def open(self, window: Window) -> None:
        snapshot = self.observe()
        self.windows.append(window)
        if window.kind == "command":
            self.turn.ended = False
            with suppress(OSError):  # at worst, undo leaves an empty folder
                window.folders = self.snapshots.folders() if snapshot else None
        self._announce()

    def close(self, window: Window) -> None:
        if window not in self.windows:
            return
        self.windows.sort(key=lambda other: other is window)  # of equals, the one that just ended is the likeliest
        before = self._seen
        snapshot = self.observe()
        self.windows.remove(window)
        with suppress(OSError):  # the command has run; its result matters more than these notes
            if window.kind == "command" and not snapshot:
                self._note(Lost(f"What commands changed cannot be restored. {self.problem}"))
            elif window.folders is not None and before:
                made = [folder for folder in self.snapshots.folders() - window.folders if not before.skips(folder)]
                if made:
                    self._note(Folders(tuple(made)))
        self._announce()

    def observe(self) -> Snapshot | None:
        """Takes a snapshot, and puts down what changed since the last one to whoever was at work."""
        if self.problem:
            return None
        owner, old = self._owner(), self._seen
        try:
            mark = self.snapshots.repository.mark()
            new = self.snapshots.take(bool(owner and owner.kind == "check"), {*self._written, *self._writing})
            pairs = self._unexplained(old, new) if old else {}
            if old and owner and owner.kind != "check":
                self._attribute(pairs, owner, old, new)
            elif not owner:
                self.foreign.update(pairs)
        except (NoSnapshot, OSError) as error:
            self.problem = f"There is no snapshot: {error}. Only changes made by file tools can be undone."
            self._seen = None
            return None
        self.turn.latest.update((path, pair[1]) for path, pair in pairs.items() if path in self.turn.latest)
        self._seen, self._mark, self._written = new, mark, {}
        self._announce()
        return new

    def _owner(self) -> Window | None:
        # Between turns, a change is the user's even while a job runs.
        open_now = [window for window in self.windows if window.kind != "background" or not self.turn.ended]
        return max(reversed(open_now), key=lambda window: _RANK[window.kind], default=None)

    def _unexplained(self, old: Snapshot, new: Snapshot) -> dict[str, Pair]:
        """The changes that no file tool made."""
        pairs = self.snapshots.between(old, new)
        known = {path: self.turn.latest[path] for path in self.turn.latest if old.skips(path) or new.skips(path)}
        for path, version in (known | self._written).items():
            held = path in pairs and path not in known
            with suppress(OSError):  # it has grown past all bounds, or cannot be read
                pairs[path] = version, pairs[path][1] if held else self.capture(path)
        return {path: pair for path, pair in pairs.items() if pair[0] != pair[1] and path not in self._writing}

    def capture(self, path: str) -> Version | None:
        return self.objects.capture(self.root / path)

    def _attribute(self, pairs: dict[str, Pair], owner: Window, old: Snapshot, new: Snapshot) -> None:
        own = self.snapshots.repository.without_checkouts(pairs, self._mark, self.objects)
        vanished = [
            path
            for path in sorted(old.skipped - new.skipped)
            if path not in self.turn.latest and not os.path.lexists(self.root / path)
        ]
        lost = [
            Lost(f"{path} was removed, and no checkpoint holds it: it is ignored or huge.")
            for path in vanished
            if not is_disposable(path)
        ]
        steps = []
        for path, (before, after) in own.items():
            # An old file under a new name may be the only copy of one that vanished, so undo must not just delete it.
            moved = bool(lost) and not before and self._older(path, old.time)
            sure = owner.kind == "command" and not moved
            steps.append(Step(path, before, after, owner.by, "command" if sure else "background"))
        for path in sorted({path for path, _ in old.huge.items() ^ new.huge.items()}):
            if path not in self.turn.latest and path not in pairs and path not in vanished:
                lost.append(Lost(f"{path} is too large for a checkpoint, and stays as it is."))
        if lost and owner.kind == "command":
            self._note(*lost)
        self._record(steps)

    def _older(self, path: str, time: int) -> bool:
        return os.path.lexists(self.root / path) and os.lstat(self.root / path).st_mtime_ns < time

    def _announce(self) -> None:
        """Keeps in the journal what is needed to finish it, should the process die now."""
        owner, running = self._owner(), Running()
        if owner and owner.kind != "check" and self._seen and (self._journal or owner.kind == "command"):
            running = Running(self._seen, owner.by, owner.kind, self._mark)
        same = [(entry.since and entry.since.tree, entry.by, entry.how) for entry in (running, self._running)]
        if same[0] != same[1]:
            with suppress(OSError):  # only recovery after a kill depends on it
                self._note(running)
                self._running = running

    def _record(self, steps: list[Step]) -> None:
        changed = [step for step in steps if step.before != step.after]
        self.turn.steps += changed
        self.turn.latest.update((step.path, step.after) for step in changed)
        if steps:
            self._note(*steps)

    def _note(self, *entries: Entry) -> None:
        if not self._journal:
            self.objects.prepare()
            self._journal = Journal(self.snapshots.state, self.turn.title)
        append(self._journal.path, *entries)
