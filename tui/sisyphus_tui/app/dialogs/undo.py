"""Shows what an undo, a redo or a rewind would do, and lets the user decide on the files whose author is in doubt."""

from typing import ClassVar, TypeVar

from msgspec.structs import replace
from textual.binding import BindingType

from sisyphus_agents.protocol.commands import Rewind, Undo
from sisyphus_agents.protocol.records import Change, Restoration
from sisyphus_agents.protocol.restorations import authorship
from sisyphus_agents.protocol.text import count
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.words import author, line_counts

Restoring = TypeVar("Restoring", bound=Undo | Rewind)
UNDOING = {"added": "delete ", "modified": "revert ", "deleted": "restore"}
REDOING = {"added": "create ", "modified": "change ", "deleted": "delete "}
_BY_TIMING = "These changed while a command ran whose writes could not be seen. Untick any that is yours."
_UNSURE = "These may hold your own work, so they stay. Tick those that should go back too."


class _Preview(Sheet[Restoring]):
    def __init__(self, title: str, opening: str, request: Restoring, restoration: Restoration) -> None:
        """`opening` has a place for the number of files."""
        super().__init__(title, self._rows)
        self._opening = opening
        self._request: Restoring = request
        self._restoration = restoration
        self._is_redo = isinstance(request, Undo) and request.redo
        changes = () if self._is_redo else restoration.changes
        self._by_timing = {change.path: change for change in changes if change.certainty == "timing"}
        self._unsure = [change for change in restoration.unsure if change.path not in self._by_timing]
        self._ticked = set(self._by_timing)

    @property
    def _chosen(self) -> Restoring:
        picked, kept = self._ticked - self._by_timing.keys(), self._by_timing.keys() - self._ticked
        return replace(self._request, picked=tuple(sorted(picked)), kept=tuple(sorted(kept)))

    @property
    def _certain(self) -> list[Change]:
        return [change for change in self._restoration.changes if change.path not in self._by_timing]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "pick" or bool(self._by_timing or self._unsure)

    def action_pick(self) -> None:
        if self.page.cursor:
            self._ticked ^= {self.page.cursor}
            self.page.refill()

    def on_row_list_opened(self) -> None:
        self.action_pick()

    def _rows(self, width: int) -> list[Row]:
        restoration = self._restoration
        opening = self._opening.format(count(len(self._ticked.union(change.path for change in self._certain)), "file"))
        lines = [*wrapped(opening, width, "muted"), *wrapped(restoration.title, width, "bold", most=2)]
        rows = [Row([*lines, Line(), *map(self._file, self._certain)] if self._certain else lines)]
        rows += self._choices(_BY_TIMING, list(self._by_timing.values()), width)
        rows += self._choices(_UNSURE, self._unsure, width)
        if restoration.problems:
            rows.append(Row([Line(), line(Span("Left as it is", "error"))]))
        return rows + [Row(wrapped(problem, width, lead=(Span("✗ ", "error"),))) for problem in restoration.problems]

    def _choices(self, heading: str, changes: list[Change], width: int) -> list[Row]:
        rows = [Row([Line(), *wrapped(heading, width, "warning")])] if changes else []
        for change in changes:
            box = Span("[x] ", "success") if change.path in self._ticked else Span("[ ] ", "muted")
            rows.append(Row([self._file(change, box)], change.path))
        return rows

    def _file(self, change: Change, *lead: Span) -> Line:
        verb = (REDOING if self._is_redo else UNDOING)[change.kind]
        by = Span(f"  {authorship(author(change.by), change)}", "muted")
        counts = line_counts(change.added, change.removed)
        return line(*lead, Span(f"{verb} ", "secondary"), change.path, right=(*counts, by))


class UndoDialog(_Preview[Undo]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("undo.confirm", "enter,y", "confirm", "go ahead", "Go ahead with the undo or redo"),
        key("undo.pick", "space", "pick", "pick", "Include or leave out a file that may be yours"),
        key("undo.skip", "s", "skip", "skip this turn", "Pass over a turn of which no file can be restored"),
    ]

    def __init__(self, request: Undo, restoration: Restoration) -> None:
        what = "the chat and {} from" if restoration.conversation else "{} of"
        opening = f"{'Brings' if request.redo else 'Takes'} back {what} the turn"
        super().__init__("Redo" if request.redo else "Undo", opening, request, restoration)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "skip":
            return self._restoration.stuck
        return super().check_action(action, parameters)

    def action_confirm(self) -> None:
        self.finish(self._chosen)

    def action_skip(self) -> None:
        self.finish(replace(self._request, skip=True))


class RewindDialog(_Preview[Rewind]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("rewind.both", "enter,y", "go(True, True)", "chat and files", "Rewind the chat and the files"),
        key("rewind.chat", "c", "go(True, False)", "chat only", "Rewind the chat, and leave the files"),
        key("rewind.files", "f", "go(False, True)", "files only", "Rewind the files, and keep the chat"),
        key("rewind.pick", "space", "pick", "pick", "Include or leave out a file that may be yours"),
    ]

    def __init__(self, request: Rewind, restoration: Restoration) -> None:
        super().__init__("Rewind", "Takes the chat and {} back to just before", request, restoration)

    def action_go(self, chat: bool, files: bool) -> None:
        self.finish(replace(self._chosen, chat=chat, files=files))
