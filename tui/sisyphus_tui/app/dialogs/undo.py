"""Shows what an undo or a redo would do, and lets the user pick among the unsure files."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import Undo
from sisyphus_agents.protocol.records import Change, Restoration
from sisyphus_agents.protocol.text import count
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.drawing.lines import Line, Span, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.words import author, line_counts

UNDOING = {"added": "delete ", "modified": "revert ", "deleted": "restore"}
REDOING = {"added": "create ", "modified": "change ", "deleted": "delete "}


class UndoDialog(Sheet[Undo]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("undo.confirm", "enter,y", "confirm", "go ahead", "Go ahead with the undo or redo"),
        key("undo.pick", "space", "pick", "pick", "Include or leave out a file that may be yours"),
    ]

    def __init__(self, restoration: Restoration, redo: bool) -> None:
        super().__init__("Redo" if redo else "Undo", self._rows)
        self._restoration, self._redo = restoration, redo
        self._picked: set[str] = set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "pick" or bool(self._restoration.unsure)

    def action_confirm(self) -> None:
        self.finish(Undo(self._redo, tuple(sorted(self._picked))))

    def action_pick(self) -> None:
        if self.page.cursor:
            self._picked ^= {self.page.cursor}
            self.page.refill()

    def on_row_list_opened(self) -> None:
        self.action_pick()

    def _rows(self, width: int) -> list[Row]:
        restoration = self._restoration
        files = count(len(restoration.changes) + len(self._picked), "file")
        opening = f"{'Brings' if self._redo else 'Takes'} back {files} of the turn"
        lines = [line(Span(opening, "muted")), *wrapped(restoration.title, width, "bold", most=2), Line()]
        rows = [Row(lines + [self._file(change) for change in restoration.changes])]
        if restoration.unsure:
            warning = "These changed while a background job ran, so they may be yours. Pick those that are not."
            rows.append(Row([Line(), *wrapped(warning, width, "warning")]))
        for change in restoration.unsure:
            box = Span("[x] ", "success") if change.path in self._picked else Span("[ ] ", "muted")
            rows.append(Row([self._file(change, box)], change.path))
        if restoration.problems:
            rows.append(Row([Line(), line(Span("Left as it is", "error"))]))
        return rows + [Row(wrapped(problem, width, lead=(Span("✗ ", "error"),))) for problem in restoration.problems]

    def _file(self, change: Change, *lead: Span) -> Line:
        verb = (REDOING if self._redo else UNDOING)[change.kind]
        by = f"  {author(change.by)}{', during a command' if change.how == 'command' else ''}"
        counts = line_counts(change.added, change.removed)
        return line(*lead, Span(f"{verb} ", "secondary"), change.path, right=(*counts, Span(by, "muted")))
