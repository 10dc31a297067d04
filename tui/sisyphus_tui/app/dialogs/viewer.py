"""Full-size, searchable views: of an agent's transcript, and of an output or a plan."""

from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.content import Content

from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.dialog import Dialog, Passage
from sisyphus_tui.app.dialogs.inputs import SearchBox
from sisyphus_tui.app.dialogs.steering import steer
from sisyphus_tui.app.drawing.lines import line
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.lane_controls import LANE_KEYS, can_steer, lane_figures, lane_heading
from sisyphus_tui.app.transcript import DocumentView, TranscriptView
from sisyphus_tui.state import LaneView

Shown = TypeVar("Shown", DocumentView, TranscriptView)


class Viewer(Dialog[None], Generic[Shown]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("view.find", "slash", "find", "find", "Search the text"),
        key("view.search", "enter", "search", "search", "Run the search", early=False),
        key("view.next", "n", "step(True)", "next", "Next match"),
        key("view.previous", "N", "step(False)", "previous", "Previous match"),
    ]

    def __init__(self, title: str, shown: Shown, finding: bool = False) -> None:
        super().__init__(title, "full")
        self.shown: Shown = shown
        self.heading = Passage(self.heading_lines)
        self._search = SearchBox(placeholder="Find")
        self._search.display = finding
        self._found = False

    def heading_lines(self, width: int) -> list[Line]:
        raise NotImplementedError

    def body(self) -> ComposeResult:
        yield from (self.heading, self.shown, self._search)

    def on_mount(self) -> None:
        self.set_focus(self._search if self._search.display else self.shown)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return {"search": self._search.display, "step": self._found}.get(action, True)

    def action_find(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    def action_search(self) -> None:
        self._found = self.shown.find(self._search.value)
        missed = bool(self._search.value.strip()) and not self._found
        self._search.border_title = Content("No match" if missed else "")
        if not missed:
            self._leave_search()

    def action_step(self, forwards: bool) -> None:
        if forwards:
            self.shown.find_next()
        else:
            self.shown.find_previous()

    def action_close(self) -> None:
        if self._search.display:
            self._leave_search()
        else:
            super().action_close()

    def _leave_search(self) -> None:
        self.set_focus(self.shown)
        self._search.display = False


class ViewerText(NamedTuple):
    text: str
    syntax: str = ""
    tab: str = ""


class TextViewer(Viewer[DocumentView]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("view.turn", "tab", "turn", "next tab", "Next tab"),
        key("view.copy", "c", "copy", "copy", "Copy the whole text"),
    ]

    def __init__(self, title: str, *texts: ViewerText) -> None:
        super().__init__(title, DocumentView(texts[0].text, texts[0].syntax))
        self._texts, self._at = texts, 0
        self.heading.display = len(texts) > 1

    def heading_lines(self, width: int) -> list[Line]:
        tabs = (
            Span(f" {text.tab} ", "primary bold reverse" if at == self._at else "muted", f"screen.turn({at})")
            for at, text in enumerate(self._texts)
        )
        return [line(*tabs), line(Span("─" * width, "rule"))]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return len(self._texts) > 1 if action == "turn" else super().check_action(action, parameters)

    def action_turn(self, to: int | None = None) -> None:
        self._at = (self._at + 1) % len(self._texts) if to is None else to
        self.shown.show_text(*self._texts[self._at][:2])
        self.heading.redraw()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self._texts[self._at].text)
        self.notify("Copied.", timeout=2)


class AgentViewer(Viewer[TranscriptView]):
    """A lane's live transcript; without a lane, the chat."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *LANE_KEYS,
        key("chat.expand", "ctrl+o", "expand", "expand", "Expand or fold all tool output"),
    ]

    def __init__(self, ctx: AppContext, lane: LaneView | None = None) -> None:
        transcript = lane.transcript if lane else ctx.view.transcripts[MAIN]
        super().__init__("Lane" if lane else "Chat", TranscriptView(transcript), finding=not lane)
        self._ctx, self._lane = ctx, lane
        self.heading.display = lane is not None

    def heading_lines(self, width: int) -> list[Line]:
        if not (lane := self._lane):
            return []
        started = lane.started
        facts = [
            started.id if started.label else "",
            f"category {started.category}" if started.category else "",
            "writes" if started.writes else "read-only",
            "isolated" if started.isolated else "",
        ]
        about = Span(f"  {' · '.join(filter(None, [*facts, lane.transcript.doing or lane.reason]))}", "muted")
        asking = [Span("  ◆ something waits for your answer", "warning")] if self._ctx.view.asks else []
        heading = line(*lane_heading(lane), *asking, about, right=lane_figures(lane, self._ctx.clock()))
        return [heading, line(Span("─" * width, "rule"))]

    def on_mount(self) -> None:
        self._ctx.frames.watchers.append(self._repaint)

    def on_unmount(self) -> None:
        self._ctx.frames.watchers.remove(self._repaint)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "steer":
            return self._lane is not None and can_steer(self._lane, str(parameters[0]))
        return super().check_action(action, parameters)

    def action_expand(self) -> None:
        self.shown.toggle_expanded()

    async def action_steer(self, how: str) -> None:
        if self._lane:
            await steer(self._ctx, self._lane, how)

    def _repaint(self, parts: set[str]) -> None:
        self.shown.sync()
        self.heading.redraw()
        if "header" in parts:
            self.refresh_bindings()
