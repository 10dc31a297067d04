"""Works out what taking some edits back would do to the files as they stand. It changes nothing."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.databases import Databases
from sisyphus_agents.changes.objects import Conflict, Objects
from sisyphus_agents.changes.snapshots import Snapshots
from sisyphus_agents.changes.spelling import Spelling
from sisyphus_agents.changes.swap import obstacles
from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.events import BY_USER
from sisyphus_agents.protocol.files import FileEdit, Version
from sisyphus_agents.protocol.text import encodable


class Selection(Data, frozen=True):
    """The user's say over single files."""

    picked: frozenset[str]  # taken back, though they may be the user's
    kept: frozenset[str] = frozenset()  # left, though they seem to be the agent's

    @classmethod
    def of(cls, request: Undo | Rewind) -> "Selection":
        return cls(frozenset(request.picked), frozenset(request.kept))

    @classmethod
    def of_all(cls, edits: Iterable[FileEdit]) -> "Selection":
        return cls(frozenset(encodable(edit.path) for edit in edits))

    def includes(self, edit: FileEdit) -> bool:
        path = encodable(edit.path)
        return path not in self.kept and (path in self.picked or not (edit.is_unsure or edit.by == BY_USER))

    def with_whole(self, databases: Iterable[Sequence[str]]) -> "Selection":
        """Return it so that what is said of one part of a database holds for all its parts."""
        picked, kept = set(self.picked), set(self.kept)
        for parts in ({encodable(path) for path in parts} for parts in databases):
            picked |= parts if parts & picked else set()
            kept |= parts if parts & kept else set()
        return Selection(frozenset(picked), frozenset(kept))


@dataclass
class Reversal:
    selection: Selection
    edits: list[FileEdit] = field(default_factory=list)
    unsure: list[FileEdit] = field(default_factory=list)  # left unless picked
    blocked: dict[str, str] = field(default_factory=dict)  # by path, why it stays as it is
    absent: set[str] = field(default_factory=set)  # files that lack the change for now, as when it is stashed

    def takes_back(self, edit: FileEdit) -> bool:
        return self.selection.includes(edit) and edit.path not in self.blocked and edit.path not in self.absent


def reverse(snapshots: Snapshots, edits: Sequence[FileEdit], selection: Selection, name: str, at: float) -> Reversal:
    """`name` is what the user knows the edits as, and `at` is the time just before they were made."""
    by_path = patches.by_path(edits)
    databases, spelling = Databases(snapshots.root), Spelling(snapshots.root)
    parts = databases.among(by_path)
    reversal = Reversal(selection.with_whole(parts.values()))
    for path, own in by_path.items():
        try:
            _reverse_file(reversal, snapshots.objects, own, spelling.capture(path, snapshots.objects))
        except Conflict:
            reversal.blocked[path] = f"stays as it is: it was changed again since {name}, and the two overlap"
        except OSError as error:
            reversal.blocked[path] = f"cannot be restored: {error.strerror or error}"
    for path, why in obstacles(snapshots.root, reversal.edits).items():
        reversal.blocked[path] = f"cannot be restored: {why}"
    _block_half_databases(reversal, databases, parts, at)
    reversal.edits = [edit for edit in reversal.edits if edit.path not in reversal.blocked]
    return reversal


def _reverse_file(reversal: Reversal, objects: Objects, edits: Sequence[FileEdit], current: Version | None) -> None:
    """Raises Conflict or OSError."""
    chosen = [edit for edit in edits if reversal.selection.includes(edit)]
    if len(chosen) < len(edits) and encodable(edits[0].path) not in reversal.selection.kept:
        with suppress(Conflict):
            if (whole := patches.take_back(objects, edits, current)) != current:
                reversal.unsure.append(replace(edits[-1], before=current, after=whole, certainty="unsure"))
    target = patches.take_back(objects, chosen, current)
    if target and not objects.touch(target.blob):
        raise OSError("its checkpoint is missing")
    if target != current:
        reversal.edits.append(replace(_shown_as(chosen), before=current, after=target))
    elif patches.runs(chosen):
        reversal.absent.add(edits[0].path)


def _shown_as(edits: Sequence[FileEdit]) -> FileEdit:
    """Return the edit that stands for all of a file's. A guess comes first, so that the user is asked about it."""
    guesses = [edit for edit in edits if edit.is_by_timing and not edit.is_unsure]
    own_work = [edit for edit in edits if edit.how != "check"]
    return (guesses or own_work or edits)[-1]


def _block_half_databases(reversal: Reversal, databases: Databases, parts: dict[str, list[str]], at: float) -> None:
    """A database is restored whole, and only while nothing has it open."""
    edits: dict[str, list[FileEdit]] = {}
    for edit in reversal.edits if parts else ():
        if (name := databases.name_of(edit.path)) in parts:
            edits.setdefault(name, []).append(edit)
    users = databases.in_use(edits.keys())
    for name, own in edits.items():
        blocked_part = next((path for path in parts[name] if path in reversal.blocked), "")
        misfit = blocked_part or databases.misfit(name, own, at)
        if name in users:
            why = f"stays as it is: {users[name]} has that database open. Stop it, and try again"
        elif misfit:
            why = f"stays as it is: it would not fit {misfit}, which is part of the same database"
        else:
            continue
        reversal.blocked = {edit.path: why for edit in own} | reversal.blocked
