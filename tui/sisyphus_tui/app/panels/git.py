"""The branch, what has changed and who changed it, and the latest commits."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.protocol.records import Change, GitFile, GitStatus
from sisyphus_agents.protocol.text import count
from sisyphus_tui.app.drawing.lines import ending, joined, line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, safe, width_of
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.panels.evidence import WORK_KEYS
from sisyphus_tui.app.panels.panel import Panel
from sisyphus_tui.app.words import FILE_TONES, author, line_counts
from sisyphus_tui.state import View

CODES = {"added": "A", "modified": "M", "deleted": "D"}
MOST_FILES = 1000
FEW_COMMITS = 3


class GitPanel(Panel):
    TITLE = "Git"
    EMPTY = "The files that a turn changes show here."
    BINDINGS: ClassVar[list[BindingType]] = [
        key("git.open", "enter", "open", "diff", "Open the file's diff"),
        key("git.diff", "d", "diff", "review, ship", "Open the diff of every file"),
        *WORK_KEYS,
    ]

    @property
    def status(self) -> GitStatus:
        return self.ctx.view.git or GitStatus()

    @property
    def commits(self) -> tuple[str, ...]:
        """The commits to show. Without the cursor these are the latest few, and none while anything runs."""
        if self.shows_cursor:
            return self.status.commits
        return () if self.ctx.is_live() else self.status.commits[:FEW_COMMITS]

    @property
    def wanted(self) -> int:
        """The commits get only the room that nothing else needs."""
        spare = len(self.commits) + 2 if self.commits and not self.shows_cursor else 0
        return super().wanted - spare

    def summary(self) -> Spans:
        status = self.status
        apart = (f" ↑{status.ahead}" if status.ahead else "") + (f" ↓{status.behind}" if status.behind else "")
        return joined([Span(status.branch + apart, "accent"), *(Span(note, "warning") for note in status.notes)])

    def brief(self) -> Spans:
        files = {file.path for file in self.status.files} | {change.path for change in self.ctx.view.open_changes}
        return (Span(f"±{len(files)}", "warning"),) if files else ()

    def rows(self, width: int) -> list[Row]:
        rows = self._file_rows(width)
        if self.status.commits and not rows:
            rows = [_heading("Nothing uncommitted")]
        if self.commits:
            rows += [_heading(""), _heading("Commits"), Row([_commit_line(commit) for commit in self.commits])]
        return rows

    def _file_rows(self, width: int) -> list[Row]:
        """Return the files that this turn changed, and then the other uncommitted ones, under headings."""
        view = self.ctx.view
        changes = view.changes
        turn_paths = {change.path for change in changes}
        others = [file for file in self.status.files if file.path not in turn_paths]
        rows = []
        if changes:
            rows.append(_heading("This turn"))
            rows += [_change_row(change, view, width) for change in changes[:MOST_FILES]]
        if others:
            authors = {path: view.name_of(by) for path, by in view.authors.items()}
            rows.append(_heading("Also uncommitted" if changes else "Uncommitted"))
            rows += [_file_row(file, author(authors.get(file.path, "")), "tree", width) for file in others[:MOST_FILES]]
        if left_out := len(changes[MOST_FILES:]) + len(others[MOST_FILES:]):
            rows.append(_heading(f"… and {count(left_out, 'more file')}"))
        return rows

    def body(self, width: int, height: int) -> list[Spans]:
        return super().body(width, height) if not self.empty or self.ctx.view.git else [(Span(" " * width),)] * height

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or self.cursor is not None

    async def action_open(self) -> None:
        from sisyphus_tui.app.commands import review

        section, _, path = (self.cursor or "").partition(" ")
        scope = Scope("turn" if section == "turn" else "uncommitted")
        await review.at_once(self.ctx, lambda: review.file_diff(self.ctx, path, scope))

    async def action_diff(self) -> None:
        from sisyphus_tui.app.commands import review

        await review.at_once(self.ctx, lambda: review.diff(self.ctx, ""))


def _heading(text: str) -> Row:
    return Row([line(Span(text, "muted italic"))])


def _commit_line(commit: str) -> Line:
    sha, _, subject = commit.partition(" ")
    return line(Span(f"{sha} ", "accent"), Span(subject, "muted"))


def _change_row(change: Change, view: View, width: int) -> Row:
    by = author(view.name_of(change.by)) + (" or you" if change.certainty == "unsure" else "")
    if change.path in view.committed:
        by = "committed"
    return _file_row(GitFile(change.path, CODES[change.kind], change.added, change.removed), by, "turn", width)


def _file_row(file: GitFile, by: str, section: str, width: int) -> Row:
    counts, right = line_counts(file.added, file.removed), [Span(by, "secondary")]
    path = ending(safe(file.path), max(8, width - 4 - width_of([*counts, *right])))
    code = Span(f"{file.code} ", FILE_TONES.get(file.code, "warning"))
    return Row([line(code, path, " ", *counts, right=right)], f"{section} {file.path}")
