"""What happened to files in a session: the fold of its file records."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.files import FileEdit
from sisyphus_agents.store.log import with_real_paths


@dataclass(slots=True)
class LoggedEdit:
    edit: FileEdit
    index: int  # counted through the session
    at: float
    taken_back: bool = False
    committed: bool = False  # by the user, who has thereby accepted it


@dataclass
class TurnFiles:
    number: int
    title: str = ""
    at: float = 0.0
    tree: str = ""
    edits: list[LoggedEdit] = field(default_factory=list)
    folders: set[str] = field(default_factory=set)
    removed_folders: set[str] = field(default_factory=set)
    lost: list[str] = field(default_factory=list)
    undone: bool = False
    inherited: bool = False  # from the session that this one was forked from


class FileHistory:
    def __init__(self) -> None:
        self.turns: dict[int, TurnFiles] = {}  # those that may have written
        self.edits: list[LoggedEdit] = []
        self.undos: dict[int, ev.Undone] = {}  # those that can be redone, by sequence number
        self.origins: dict[str, str] = {}  # by tree, the earlier one that it equals but for a check's output
        self.head = ""
        self.migrated: set[str] = set()
        self.green_turns: list[int] = []
        # What is under way, or was when the process was killed:
        self.writes: dict[str, ev.WritePending] = {}
        self.command: ev.CommandPending | None = None
        self.edits_before_command = 0
        self.swap: ev.SwapPending | None = None

    def turns_since(self, time: float) -> list[TurnFiles]:
        turns = list(self.turns.values())  # in one step, since another thread may add one
        return sorted((turn for turn in turns if turn.at >= time), key=lambda turn: turn.number)

    def unproved(self, since: float) -> list[LoggedEdit]:
        """The edits that no green verdict has covered, and that the user has not committed."""
        last = self.green_turns[-1] if self.green_turns else -1
        turns = [turn for turn in self.turns_since(since) if turn.number > last]
        return [logged for turn in turns for logged in turn.edits if not logged.committed]

    def last_green_before(self, turn: int) -> int:
        """Return the latest turn before this one that ended green, or 0."""
        return max((green for green in self.green_turns if green < turn), default=0)

    def note_verdict(self, turn: int, *, is_green: bool) -> None:
        if self.green_turns[-1:] == [turn]:  # its status is being revised
            self.green_turns.pop()
        if is_green:
            self.green_turns.append(turn)

    def apply(self, record: ev.FileRecord) -> None:
        """Fold one record of the log into the history. An empty "pending" record says that nothing is pending."""
        record = with_real_paths(record)
        if record.migrated:
            self.migrated.add(record.migrated)
        match record:
            case ev.TurnCheckpoint():
                self.turns.setdefault(record.turn, TurnFiles(record.turn, record.title, record.at, record.tree))
            case ev.EditsRecorded():
                self._add(record)
            case ev.WritePending():
                self.writes[record.path] = record
            case ev.CommandPending():
                self.command = record if record.snapshot else None
                self.edits_before_command = len(self.edits)
            case ev.SwapPending():
                self.swap = record if record.edits else None
            case ev.CheckWroteOutput():
                self.origins[record.tree] = record.origin
            case ev.HeadMoved():
                self._move_head(record)
            case ev.Undone():
                self.undos[record.seq] = record
                self._mark(record, undone=True)
            case ev.Redone() if undo := self.undos.pop(record.undo, None):
                self._redo(undo, record.left)
            case ev.Forked():
                self._inherit()

    def _move_head(self, record: ev.HeadMoved) -> None:
        self.head = record.head
        if committed := set(record.committed):
            for logged in self.edits:
                logged.committed |= logged.edit.path in committed

    def _redo(self, undo: ev.Undone, left: Iterable[str]) -> None:
        """The files that a redo has left stay behind as a smaller undo, so that they can be tried again."""
        paths = set(left)
        self._mark(undo, undone=False, but_for=paths)
        if edits := tuple(edit for edit in undo.edits if edit.path in paths):
            known = (index for index in undo.taken if index < len(self.edits))  # a damaged log may lack some
            taken = tuple(index for index in known if self.edits[index].edit.path in paths)
            self.undos[undo.seq] = ev.Undone(undo.title, (), taken, edits=edits, seq=undo.seq, at=undo.at)

    def _inherit(self) -> None:
        """A fork keeps the turns so far, but neither what was under way nor what could be redone."""
        self.writes = {}
        self.undos = {}
        self.command = self.swap = None
        for turn in self.turns.values():
            turn.inherited = True

    def _add(self, record: ev.EditsRecorded) -> None:
        turn = self.turns.setdefault(record.turn, TurnFiles(record.turn, at=record.at))
        turn.removed_folders |= set(record.removed_folders) - turn.folders
        turn.folders |= set(record.folders) - turn.removed_folders
        turn.lost += record.lost
        self.swap = None
        for edit in record.edits:
            self.writes.pop(edit.path, None)
            if edit.before != edit.after:
                turn.edits.append(LoggedEdit(edit, len(self.edits), record.at))
                self.edits.append(turn.edits[-1])
                turn.undone = False
            if edit.how == "revert":  # the verdicts since were about other files than these
                self.green_turns = [number for number in self.green_turns if number < turn.number]

    def _mark(self, undo: ev.Undone, *, undone: bool, but_for: Iterable[str] = ()) -> None:
        self.swap = None
        left = set(but_for)
        for index in undo.taken:
            if index < len(self.edits) and self.edits[index].edit.path not in left:  # a damaged log may lack it
                self.edits[index].taken_back = undone
        for number in self.turns.keys() & set(undo.turns):
            self.turns[number].undone = undone
        if undo.turns:  # the later verdicts were about other files than these
            first = min(undo.turns)
            self.green_turns = [number for number in self.green_turns if number < first]
