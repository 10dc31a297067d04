"""The commit dialog: what goes in, and a drafted message to edit."""

from collections.abc import Awaitable, Callable, Sequence

from textual.app import ComposeResult
from textual.content import Content

from sisyphus_agents.protocol.diffs import CommitPreview
from sisyphus_agents.protocol.errors import HostFault, Refusal, UsageError
from sisyphus_agents.protocol.text import count, encodable, headline
from sisyphus_tui.app.dialogs.dialog import Passage
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.inputs import Editor
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.spans import Line, Span, safe
from sisyphus_tui.app.words import FILE_TONES, line_counts

_LISTED = 5
_PROBLEM_LINES = 6


class CommitForm(Form):
    """The draft comes while it is open, and never replaces what the user has typed."""

    def __init__(
        self,
        preview: CommitPreview,
        uncommitted: Sequence[str],
        draft: Callable[[], Awaitable[str]],
        text: str,
        problem: str,
    ) -> None:
        title = f"Commit to {preview.branch}" if preview.branch else "Commit"
        first, *rest = problem.split("\n")
        problem = "\n".join([first, *rest[1 - _PROBLEM_LINES :]])  # a hook says what matters last
        super().__init__(title, Field("Message", text, "Drafting a message… or type your own"), problem=problem)
        self._preview, self._draft, self._has_problem = preview, draft, bool(problem)
        taken = {encodable(path) for file in preview.files for path in (file.path, file.old_path)}
        self._left_out = [path for path in uncommitted if path not in taken]

    def body(self) -> ComposeResult:
        yield Passage(self._contents)
        yield from super().body()

    def on_mount(self) -> None:
        if not self.query_one(Editor).text:
            self.run_worker(self._fill())

    def action_submit(self) -> None:
        if self.query_one(Editor).text.strip():
            super().action_submit()

    async def _fill(self) -> None:
        box = self.query_one(Editor)
        try:
            text, why = await self._draft(), "The model gave no draft."
        except (Refusal, UsageError, HostFault) as error:
            text, why = "", headline(str(error), 200)
        box.placeholder = Content("The commit message" if text else f"Type the message. {why}")
        if not box.text:
            box.insert(safe(text))
            box.move_cursor((0, len(box.document[0])))

    def _contents(self, width: int) -> list[Line]:
        files, listed = self._preview.files, 0 if self._has_problem else _LISTED
        lines = wrapped(_what_goes_in(self._preview), width, "muted")
        lines += [
            line(Span(f"{file.code} ", FILE_TONES[file.code]), file.path, *line_counts(file.added, file.removed))
            for file in files[:listed]
        ]
        if 0 < listed < len(files):
            lines.append(line(Span(f"and {len(files) - listed:,} more", "muted")))
        if listed and (left := self._left_out):
            lines.append(line(Span(f"It leaves out {count(len(left), 'file')}: {', '.join(left[:20])}", "warning")))
        if listed and self._preview.verdict:
            lines += wrapped(headline(self._preview.verdict, 2 * width - 20), width, "muted")
        return lines


def _what_goes_in(preview: CommitPreview) -> str:
    files = count(len(preview.files), "file")
    if preview.is_staged:
        return f"This commits what is staged, in {files}."
    source = "that this session changed" if preview.is_the_sessions else "of this diff"
    return f"Nothing is staged, so this commits {files} {source}, whole."
