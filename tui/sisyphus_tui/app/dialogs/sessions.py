"""Picks one of the folder's sessions by anything that was said in it, and names and deletes them."""

import re
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.worker import Worker

from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import NameSession
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import SessionInfo
from sisyphus_agents.protocol.text import clip
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.inputs import SearchBox
from sisyphus_tui.app.dialogs.picker import Item, Picker, confirmation
from sisyphus_tui.app.drawing.lines import line
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.words import ago

PREVIEW_BYTES = 20_000
_NO_ROW = " "  # so that the preview is made again


class _Search(SearchBox):
    # Ctrl+D is the dialog's. A search box has "submit" turned off, so the key bar lists it in the dialog's order.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+d", "submit", show=False)]


class SessionPicker(Picker):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("sessions.rename", "ctrl+r", "change('rename')", "rename", "Name the session"),
        key("sessions.delete", "ctrl+d", "change('delete')", "delete", "Delete the session"),
    ]

    def __init__(self, ctx: AppContext, found: list[SessionInfo]) -> None:
        self._ctx = ctx
        super().__init__("Sessions", self._as_items(found), preview=self._talk)
        self._search = _Search(placeholder="Search all that was said")
        self._searching: Worker[None] | None = None
        self._answered = ""  # the query whose matches are shown

    async def action_choose(self) -> None:
        await self._caught_up()
        await super().action_choose()

    async def action_change(self, how: str) -> None:
        await self._caught_up()
        if item := next((item for item in self._items if item.value == self._list.cursor), None):
            self._ctx.start(partial(self._rename if how == "rename" else self._delete, item))

    def _search_anew(self) -> None:
        if self._searching is None or self._searching.is_finished:
            self._searching = self.run_worker(self._catch_up(), group="search")

    async def _catch_up(self) -> None:
        while (query := self._query) != self._answered:
            try:
                found = await self._ctx.query(q.StoredSessions(query))
            except Exception as error:
                return self._ctx.report(error)
            self._answered, self._list.cursor, self._shown = query, None, _NO_ROW
            self._show(self._as_items(found))
        return None

    async def _caught_up(self) -> None:
        """A key acts on the matches of all that was typed before it."""
        self.on_input_changed()
        if self._searching and not self._searching.is_finished:
            await self._searching.wait()

    def _as_items(self, found: list[SessionInfo]) -> list[Item]:
        items, now, current = [], self._ctx.clock(), self._ctx.view.session_id
        for one in sorted(found, key=lambda one: one.id == current):
            note = "open" if one.id == current else "unreadable" if one.problem else ago(now - one.updated)
            items.append(Item(one.id, one.title or one.id, one.problem or one.excerpt, note))
        return items

    def _lines(self, item: Item, column: int) -> list[Line]:
        lines = [line(*self._marked(item.label, ""), right=[Span(item.note, "muted")])]
        return [*lines, line("  ", *self._marked(item.description, "muted"))] if item.description else lines

    def _marked(self, text: str, tone: str) -> list[Span]:
        words = "|".join(map(re.escape, self._answered.split()))
        parts = re.split(f"({words})", text, flags=re.IGNORECASE) if words else [text]
        return [Span(part, "match" if at % 2 else tone) for at, part in enumerate(parts)]

    async def _talk(self, id: str) -> str:
        return clip(await self._ctx.query(q.Talk(id, self._answered)), PREVIEW_BYTES)

    async def _rename(self, item: Item) -> None:
        if (name := await ask_name(self._ctx, item.label)) is None:
            return
        if item.value == self._ctx.view.session_id:
            await (await self._ctx.connection.ready()).submit(NameSession(name))
        else:
            await self._ctx.query(q.RenameSession(item.value, name))
        await self._reload()

    async def _delete(self, item: Item) -> None:
        if item.value == self._ctx.view.session_id:
            raise UsageError("You are in this session. Leave it with /new, and then delete it.")
        effect = f"“{item.label}” goes for good, and its turns can no longer be undone. The project's files stay."
        if await self._ctx.choose(confirmation("Delete this session?", effect, "Delete it")) == "yes":
            said = await self._ctx.query(q.DeleteSession(item.value))
            await self._reload()  # first, or the next key could act on the deleted row
            self._ctx.tell(said)

    async def _reload(self) -> None:
        self._items, self._shown = self._as_items(await self._ctx.query(q.StoredSessions())), _NO_ROW
        self._show(self._as_items(await self._ctx.query(q.StoredSessions(self._query))))


async def ask_name(ctx: AppContext, now: str) -> str | None:
    field = Field(placeholder=now or "A name")
    texts = await ctx.choose(
        Form("Name the session", field, intro="Lists will show the name, and sisyphus -r NAME opens the session.")
    )
    return texts[0] if texts and texts[0] else None
