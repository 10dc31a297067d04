"""The diff view's layout, and the keys that move through it or comment on it, and change no file."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal
from textual.content import Content

from sisyphus_agents.protocol.diffs import ChangedFile, FileDiff
from sisyphus_agents.protocol.proof import Finding
from sisyphus_agents.protocol.text import count
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.dialog import Dialog, Passage
from sisyphus_tui.app.dialogs.inputs import SearchBox
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.dialogs.viewer import Viewer
from sisyphus_tui.app.diff import commenting
from sisyphus_tui.app.diff.document import Document
from sisyphus_tui.app.diff.page import Page
from sisyphus_tui.app.diff.panes import FilesPane, HunksPane
from sisyphus_tui.app.drawing.lines import line
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, plain
from sisyphus_tui.app.keys import LIST_KEYS, display, key, keys_of, with_ids
from sisyphus_tui.app.styles import stylesheet
from sisyphus_tui.app.words import line_counts
from sisyphus_tui.state.comments import Comment

HUNK_KEYS: list[BindingType] = [
    key("diff.next", "right_square_bracket", "hunk(1)", "next", "Next hunk"),
    key("diff.previous", "left_square_bracket", "hunk(-1)", "previous", "Previous hunk", show=False),
]
COMMENT_KEYS: list[BindingType] = [
    key("diff.comment", "c", "comment", "comment", "Comment on the line, or change a comment"),
    key("diff.send", "S", "send", "send", "Send the comments as one message", show=False),
]
FINDING_KEY = key("diff.finding", "f", "finding", "finding", "Next finding, or line that no test ran")
READING_KEYS: list[BindingType] = [
    key("diff.next_file", "right,l", "file(1)", "file", "Next file"),
    key("diff.previous_file", "left,h", "file(-1)", "previous file", "Previous file", show=False),
    key("diff.file", "g", "pick_file", "go to", "Go to a file by its name"),
    key("diff.page", "space", "page(1)", "page down", "A page down", show=False),
    key("diff.copy", "y", "copy", "copy", "Copy the hunk", show=False),
    key("diff.help", "question_mark,f1", "help", "keys", "List these keys"),
    key("diff.close", "q", "close", "close", "Close the diff", show=False),
]
SHARED_KEYS: list[BindingType] = [*LIST_KEYS, *Viewer.BINDINGS, *Dialog.BINDINGS]


class DiffReader(Dialog[None], inherit_bindings=False):
    """Its keys wait for what they need, so each acts on what the one before it left."""

    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012

    def __init__(
        self,
        ctx: AppContext,
        title: str,
        fetch: Callable[[ChangedFile], Awaitable[FileDiff]],
        comments: list[Comment],
        recipient: commenting.Recipient,
    ) -> None:
        super().__init__(title, "full")
        self.ctx = ctx
        self.document = Document(fetch, comments)
        self.comments = comments
        self.recipient = recipient
        self.hunks, self._files = HunksPane(self.document, self.repaint), FilesPane()
        self.said = Span("")  # what the last key did
        self.turn_taking = asyncio.Lock()  # held by whatever moves the cursor or changes the list of files
        self._heading, self._status = Passage(self._heading_lines), Passage(self._status_lines)
        self._search = SearchBox(placeholder="Find")
        self._search.display = False
        self._holders: Collection[str] = ()
        self._is_fetching = False

    @property
    def page_in_view(self) -> Page | None:
        return self.document.page(self.document.cursor.file) if self.document.files else None

    def tabs(self) -> Spans:
        return ()

    def status(self, width: int) -> Line:
        return line(self.said)

    def findings(self) -> Sequence[Finding]:
        return ()

    def marked_paths(self) -> set[str]:
        """The files that have a finding, or a line that no test ran."""
        return set()

    async def after_sending(self) -> None:
        """The comments have gone to the agent, and the diff is closed."""

    async def holders(self, text: str) -> Collection[str]:
        """The files that may have a text."""
        return {file.path for file in self.document.files}

    def body(self) -> ComposeResult:
        yield from (self._heading, Horizontal(self._files, self.hunks), self._search, self._status)

    def on_mount(self) -> None:
        self.list_files()

    def list_files(self) -> None:
        self._files.list_files(self.document.files, self.findings(), self.comments)
        self._heading.redraw()
        self.repaint()

    def repaint(self) -> None:
        if self.document.files and self._files.cursor != self.document.file.path:
            self._files.select(self.document.file.path)
        self.hunks.redraw()
        self._status.redraw()
        if self.is_attached and not self._is_fetching and self.hunks.lacking is not None:
            self._is_fetching = True
            self.ctx.start(self._fetch_what_is_in_view)

    def moved(self, *, to_hunk: bool = False, said: str = "", tone: str = "muted") -> None:
        self.said = Span(said, tone)
        self.hunks.show_cursor(with_hunk=to_hunk)
        self.repaint()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._search.display:
            return action in ("search", "close")
        if action == "send":
            return bool(self.comments)
        if action == "finding" and not self.marked_paths():
            return False
        if action in ("close", "help", "scope", "base", "take_back"):
            return True
        return bool(self.document.files) and {"search": False, "step": bool(self.hunks.sought)}.get(action, True)

    async def act(self, work: Callable[[], Awaitable[object]]) -> None:
        """A fault becomes a toast, and not the end of the app."""
        async with self.turn_taking:
            try:
                await work()
            except Exception as error:
                self.ctx.report(error)

    async def action_move(self, rows: int) -> None:
        async def move() -> None:
            document, step = self.document, 1 if rows > 0 else -1
            if abs(rows) > 10_000:
                await document.go_to(len(document.files) - 1 if rows > 0 else 0)
            await document.seek(lambda page, at: page.rows[at].holds_cursor, step, times=abs(rows))
            self.moved()

        await self.act(move)

    async def action_page(self, pages: int) -> None:
        rows = pages * max(1, self.hunks.size.height - 8)
        self.hunks.shift(rows)
        await self.action_move(rows)

    async def action_hunk(self, step: int) -> None:
        async def jump() -> None:
            here, hunk = self.document.page(self.document.cursor.file), self.document.row.hunk

            def is_another(page: Page, at: int) -> bool:
                return page.rows[at].lands and (page.diff.file.path, page.rows[at].hunk) != (here.diff.file.path, hunk)

            found = await self.document.seek(is_another, step)
            self.moved(to_hunk=True, said="" if found else f"That is the {'last' if step > 0 else 'first'} hunk.")

        await self.act(jump)

    async def action_file(self, step: int) -> None:
        if 0 <= (at := self.document.cursor.file + step) < len(self.document.files):
            await self.show_file(self.document.files[at].path)

    async def show_file(self, path: str) -> None:
        async def jump() -> None:
            if (at := self.document.index(path)) is not None:
                await self.document.go_to(at)
                self.document.top = self.document.cursor._replace(row=0)
                self.moved(to_hunk=True)

        await self.act(jump)

    async def on_row_list_opened(self) -> None:
        await self.show_file(self._files.cursor or "")

    async def action_pick_file(self) -> None:
        items = [
            Item(file.path, file.path, note=f"{file.code}{plain(line_counts(file.added, file.removed))}")
            for file in self.document.files
            if file.path
        ]
        picker = Picker("Files", items, current=self.document.file.path)
        await self.ctx.ask(picker, lambda path: self.ctx.start(lambda: self.show_file(path)))

    async def action_finding(self) -> None:
        def is_notable(page: Page, at: int) -> bool:
            row = page.rows[at]
            starts_gap = row.new in page.missed and row.new - 1 not in page.missed
            return row.kind == "finding" or (row.kind == "line" and row.sign != "-" and starts_gap)

        async def jump() -> None:
            found = await self.document.seek(is_notable, 1, among=self.marked_paths() | {""}, wraps=True)
            self.moved(said="" if found else "The proof has nothing against these lines.")

        await self.act(jump)

    async def action_comment(self) -> None:
        await commenting.write(self.ctx, self.recipient, self.document, self.comments, self.comments_changed)

    async def action_send(self) -> None:
        await self.act(lambda: commenting.send(self.recipient, self.document, self.comments))
        self.finish(None)
        await self.after_sending()

    def comments_changed(self) -> None:
        self.document.place_comments()
        self.list_files()
        self.refresh_bindings()
        self.moved()

    def action_copy(self) -> None:
        if hunk := self.document.hunk:
            self.app.copy_to_clipboard("\n".join(hunk.lines) or hunk.heading)
            self.moved(said="Copied the hunk.")

    async def action_help(self) -> None:
        keys = with_ids(type(self).BINDINGS)
        lines = [
            line(Span(display(keys_of(self.app, one)).ljust(10), "primary bold"), one.tooltip)
            for id, one in keys.items()
            if id not in ("view.search", "diff.help", "diff.page", "dialog.close")
        ]
        await self.app.push_screen(Sheet[None]("Keys of the diff", lambda _: [Row(lines)]))

    def action_find(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    async def action_search(self) -> None:
        async def search() -> None:
            self.hunks.sought = text = self._search.value.lower()
            self._holders = await self.holders(text) if text else ()
            found = not text or await self._seek_match(1)
            self._search.border_title = Content("" if found else "No match")
            if found:
                self._leave_search()

        await self.act(search)

    async def action_step(self, forwards: bool) -> None:
        await self.act(lambda: self._seek_match(1 if forwards else -1))

    def action_close(self) -> None:
        if self._search.display:
            self.hunks.sought = ""
            self._leave_search()
        else:
            super().action_close()

    async def _seek_match(self, step: int) -> bool:
        def matches(page: Page, at: int) -> bool:
            return page.rows[at].kind == "line" and self.hunks.sought in page.rows[at].text.lower()

        found = await self.document.seek(matches, step, among=self._holders, wraps=True)
        self.moved()
        return found

    def _leave_search(self) -> None:
        self._search.display = False
        self.set_focus(None)
        self.repaint()

    async def _fetch_what_is_in_view(self) -> None:
        try:
            while self.is_attached and (file := self.hunks.lacking) is not None:
                await self.document.load(file)
                self.repaint()
        finally:
            self._is_fetching = False

    def _heading_lines(self, width: int) -> list[Line]:
        files = [file for file in self.document.files if file.path]
        counts = line_counts(sum(file.added for file in files), sum(file.removed for file in files))
        return [
            line(*self.tabs(), right=(Span(count(len(files), "file"), "muted"), *counts)),
            line(Span("─" * width, "rule")),
        ]

    def _status_lines(self, width: int) -> list[Line]:
        return [line(Span("─" * width, "rule")), self.status(width)]
