"""The main screen: lays out the parts, repaints those that changed and moves the focus among them."""

import asyncio
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widget import Widget

from sisyphus_agents.protocol.commands import CycleMode
from sisyphus_agents.protocol.slash import BUILT_IN
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.attention import Attention
from sisyphus_tui.app.chat import Chat
from sisyphus_tui.app.chrome.header import StatusHeader
from sisyphus_tui.app.chrome.queue import QueueStrip
from sisyphus_tui.app.chrome.tabs import TabBar
from sisyphus_tui.app.composer import Composer
from sisyphus_tui.app.connection import EVERYTHING
from sisyphus_tui.app.keybar import KeyBar
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.panels.asks import AsksPanel
from sisyphus_tui.app.panels.side import Side
from sisyphus_tui.app.styles import stylesheet
from sisyphus_tui.app.textual_private import FirstScreen

WIDE_COLUMNS, TALL_LINES = 100, 12


class Body(Widget):
    BLANK = True


class Cockpit(FirstScreen, inherit_bindings=False):
    DEFAULT_CSS = stylesheet(__file__)
    BLANK = True  # its parts cover it, and painting under them would slow each frame
    AUTO_FOCUS = "PromptBox"
    BINDINGS: ClassVar[list[BindingType]] = [
        key("app.help", "f1", "command('help')", "help", "Help"),
        key("show.waiting", "f6", "show('waiting')", "answer", "What waits for an answer"),
        key("chat.end", "ctrl+end", "latest", "back to the latest", "Scroll the chat to its end"),
        key("show.lanes", "f2,ctrl+l", "show('lanes')", "lanes", "Lanes", show=False),
        key("show.plan", "f3,ctrl+t", "show('plan')", "plan", "Plan", show=False),
        key("show.evidence", "f4", "show('evidence')", "evidence", "Evidence", show=False),
        key("show.git", "f5", "show('git')", "git", "Git", show=False),
        key("app.palette", "ctrl+p", "palette", "palette", "Every command, searchable"),
        key("app.mode", "shift+tab", "cycle_mode", "mode", "Cycle permissions and plan mode"),
        key("app.next", "tab", "next_panel", "next panel", "Next panel", show=False, early=False),
        key("chat.find", "f7", "command('find')", "find", "Search the chat"),
        key("app.board", "f8", "command('board')", "board", "Every session, on one board"),
        key("chat.expand", "ctrl+o", "expand", "expand", "Expand or fold all tool output"),
        key("chat.page_up", "pageup", "page(-1)", "page up", "Scroll the chat up", show=False, early=False),
        key("chat.page_down", "pagedown", "page(1)", "page down", "Scroll the chat down", show=False, early=False),
    ]

    def __init__(self, ctx: AppContext) -> None:
        super().__init__()
        self.ctx, self.attention = ctx, Attention(ctx)
        self.header, self.chat, self.side = StatusHeader(ctx), Chat(ctx), Side(ctx)
        self.tabs, self.asks, self.queue = TabBar(self.side), AsksPanel(ctx), QueueStrip(ctx)
        self.composer = Composer(ctx)
        self.asks.display = False
        self.takes_keys = asyncio.Event()
        self._offered: tuple[bool, ...] = ()

    def compose(self) -> ComposeResult:
        yield self.header
        yield self.tabs
        yield Body(self.side, self.chat, self.asks, self.queue, self.composer)
        yield KeyBar()

    def on_mount(self) -> None:
        self.set_focus(self.composer.box)
        self._arrange_side()
        self.repaint(set(EVERYTHING))
        self.ctx.frames.watchers.append(self.repaint)
        self.ctx.streamed = self.chat.sync
        self.takes_keys.set()

    def on_unmount(self) -> None:
        self.ctx.frames.watchers.remove(self.repaint)
        self.ctx.streamed = None

    def repaint(self, parts: set[str]) -> None:
        """Draw again each widget that shows one of the parts of the view that have changed."""
        view = self.ctx.view
        if "clock" in parts and (view.running_jobs or any(lane.since for lane in view.lanes.values())):
            parts = parts | {"lanes"}
        self.side.repaint(parts)
        if "plan" in parts and self.side.plan.is_read != self.has_class("reading"):
            self._arrange_side()
        if parts & {"asks", "waiting"}:
            self.asks.refill()
            if not view.asks and self.focused is self.asks:
                self.set_focus(self.composer.box)
            self.asks.display = bool(view.asks)
        if parts & {"header", "clock"}:
            self.header.redraw()
        if parts - {"chat", "clock"}:
            self.tabs.redraw()
        if parts & {"header", "queue", "asks", "git"}:
            self.queue.refill()
            self.composer.repaint(self.asks.ask)
            self._notice_needs()

    def on_resize(self) -> None:
        self._arrange_side()
        self.ctx.frames.mark({"asks"})

    def on_descendant_focus(self) -> None:
        self._arrange_side()

    def on_paste(self, event: events.Paste) -> None:
        """Pasted text belongs in the draft, wherever the focus was."""
        self.action_show("prompt")
        self.composer.box.post_message(events.Paste(event.text))

    def on_prompt_box_submitted(self) -> None:
        self.chat.transcript.action_scroll_end()

    def on_click(self, event: events.Click) -> None:
        if any(part.display and part.region.contains_point(event.screen_offset) for part in (self.chat, self.composer)):
            self.action_show("prompt")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "latest":
            return self.chat.is_scrolled_up
        return (action, parameters) != ("show", ("waiting",)) or self._waiting() not in (None, self.focused)

    def action_show(self, name: str) -> None:
        targets: dict[str | None, Widget | None] = {panel.id: panel for panel in self.side.panels}
        if target := (targets | {"prompt": self.composer.box, "waiting": self._waiting()})[name]:
            self.ctx.frames.flush()  # the next key must act on what is true now
            target.display = True
            self.set_focus(target, scroll_visible=False)
            self._arrange_side()

    def action_next_panel(self) -> None:
        order = ["prompt", *(["waiting"] if self.ctx.view.asks else []), *(str(one.id) for one in self.side.panels)]
        here = self.focused.id if self.focused else None
        self.action_show(order[(order.index(here) + 1) % len(order)] if here in order else order[1])

    def action_command(self, name: str) -> None:
        from sisyphus_tui.app.commands.table import dispatch

        dispatch(self.ctx, BUILT_IN + name, "")

    async def action_palette(self) -> None:
        from sisyphus_tui.app.commands.table import open_palette

        await open_palette(self.ctx)

    def action_cycle_mode(self) -> None:
        self.ctx.send(CycleMode())

    def action_expand(self) -> None:
        self.chat.transcript.toggle_expanded()

    def action_page(self, pages: int) -> None:
        self.chat.transcript.scroll_lines(pages * max(1, self.chat.size.height - 2))

    def action_latest(self) -> None:
        self.chat.transcript.action_scroll_end()

    def action_take_back(self) -> None:
        self.composer.take_back()

    def _waiting(self) -> Widget | None:
        view = self.ctx.view
        return self.asks if view.asks else self.side.plan if view.waiting_plan else None

    def _arrange_side(self) -> None:
        """On a narrow screen the focused panel takes the chat's place. A plan that is read takes the other panels'."""
        narrow, side = self.app.size.width < WIDE_COLUMNS, self.side
        self.set_class(narrow, "narrow")
        self.set_class(self.app.size.height < TALL_LINES, "short")
        reading = side.plan.is_read
        self.set_class(reading, "reading")
        if self.focused or not (narrow or reading):  # nothing has the focus while the terminal's window lacks it
            side.alone = next((panel for panel in side.panels if (narrow or reading) and panel is self.focused), None)
        side.display, self.chat.display = not narrow or bool(side.alone), not (narrow and side.alone)
        side.share()
        self.tabs.redraw()

    def _notice_needs(self) -> None:
        self.attention.update()
        offered = (self._waiting() is not None, self.composer.check_action("interrupt", ()))
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()
