"""The one queue of permissions and questions. It shows itself, and never takes the focus."""

from itertools import islice
from typing import ClassVar, Literal

from textual import events
from textual.binding import BindingType

from sisyphus_agents.protocol.commands import Answer
from sisyphus_agents.protocol.events import Asked
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import count
from sisyphus_tui.app.drawing.lines import filled, joined, line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, width_of
from sisyphus_tui.app.keys import key
from sisyphus_tui.app.panels.panel import Panel

_LEAST_RULE_WIDTH = 16  # beside the words that introduce it
OWN_WORDS = "own"
MOST_LINES = 200


class AsksPanel(Panel):
    TITLE = "Waiting"
    CLICKS_TO_OPEN = 1
    BINDINGS: ClassVar[list[BindingType]] = [
        key("ask.once", "y", "allow('once')", "allow", "Allow it"),
        key("ask.session", "s", "allow('session')", "this session", "Allow it for this session"),
        key("ask.project", "a", "allow('project')", "always", "Allow it always in this project"),
        key("ask.deny", "n", "deny", "deny", "Deny or decline it, with an optional reason"),
        key("ask.open", "enter", "open", "open", "Open the whole request, or pick the option", show=False),
        key("ask.type", "t", "type", "type an answer", "Answer a question in your own words"),
        key("ask.next", "right", "turn(1)", "next", "The next one that waits"),
        key("ask.previous", "left", "turn(-1)", "previous", "The previous one that waits", show=False),
    ]

    ask: Asked | None = None  # the one on screen, which alone a key can answer

    @property
    def most(self) -> int:
        """The lines that it may take inside its frame."""
        return max(3, self.app.size.height // 2 - 2)

    def refill(self) -> None:
        asks, before = self.ctx.view.asks, self.ask
        self.ask = asks.get(before.id if before else -1) or next(iter(asks.values()), None)
        if self.ask is not before:
            self.cursor, self.top = None, 0
        super().refill()
        self.take_height(2 + min(len(self.lines), self.most))

    def summary(self) -> Spans:
        if not (ask := self.ask):
            return ()
        ids, configured = list(self.ctx.view.asks), self.ctx.view.configured
        asker = configured.preset if ask.agent == MAIN and configured else self.ctx.view.name_of(ask.agent)
        place = f"{ids.index(ask.id) + 1} of {len(ids)}" if len(ids) > 1 and ask.id in ids else ""
        wish = "has a question" if ask.kind == "question" else "needs your permission"
        return joined([Span(f"{asker} {wish}", "bold"), Span(place, "muted")])

    def corner(self) -> Spans:
        return super().corner() if self.shows_cursor else (Span(f"{self.reach()} to answer", "warning bold"),)

    def edge_tone(self) -> str:
        return "primary" if self.shows_cursor else "warning"

    def rows(self, width: int) -> list[Row]:
        if not (ask := self.ask):
            return []
        title = wrapped(self.ctx.view.reason_for(ask), width, "bold")
        if ask.kind == "question":
            rows = [Row(title + _detail(ask, width))]
            for number, option in enumerate(ask.options):
                rows.append(Row(wrapped(option, width, "", (Span(f"{number + 1} ", "primary bold"),)), str(number)))
            return [*rows, Row([self.offer("ask.type")], OWN_WORDS)]
        ids = ("ask.once", "ask.session", "ask.project", "ask.deny") if ask.remember else ("ask.once", "ask.deny")
        keys = [self.offer(*ids)]
        if ask.remember:
            lead = (Span("“This session” and “always” allow  ", "muted"),)
            keys += wrapped(
                ask.remember, width, "secondary", lead if width > width_of(lead) + _LEAST_RULE_WIDTH else (), most=4
            )
        detail, room = _detail(ask, width), max(1, self.most - len(title) - len(keys))
        if len(detail) > room:
            hidden = max(len(detail), ask.detail.count("\n") if len(detail) >= MOST_LINES else 0) - room + 1
            detail[room - 1 :] = [line(Span(f"… {count(hidden, 'more line')}  ", "warning"), *self.hints("ask.open"))]
        return [Row(title + detail + keys)]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if not (ask := self.ask):
            return action not in ("allow", "deny", "open", "type", "turn")
        return {
            "allow": ask.kind == "permission" and (bool(ask.remember) or parameters == ("once",)),
            "open": ask.kind == "question" or bool(ask.detail),
            "type": ask.kind == "question",
            "turn": len(self.ctx.view.asks) > 1,
        }.get(action, True)

    def action_allow(self, choice: Literal["once", "session", "project"]) -> None:
        if self.ask:
            self.ctx.send(Answer(self.ask.id, choice))

    async def action_deny(self) -> None:
        from sisyphus_tui.app.dialogs.form import Field, Form

        if ask := self.ask:
            reason = Field(placeholder="Why, or what to do instead (optional)")
            form = Form("Decline" if ask.kind == "question" else "Deny", reason, intro=ask.title)
            await self.ctx.ask(form, lambda texts: self.ctx.send(Answer(ask.id, "deny", texts[0])))

    async def action_type(self) -> None:
        from sisyphus_tui.app.dialogs.form import Field, Form

        if ask := self.ask:
            form = Form("Your answer", Field(), intro=ask.title)
            await self.ctx.ask(
                form, lambda texts: self.ctx.send(Answer(ask.id, "once", texts[0])) if texts[0] else None
            )

    async def action_open(self) -> None:
        from sisyphus_tui.app.dialogs.viewer import TextViewer, ViewerText

        if not (ask := self.ask):
            return
        if ask.kind == "permission":
            await self.app.push_screen(TextViewer(ask.title, ViewerText(ask.detail, ask.syntax)))
        elif self.cursor and self.cursor != OWN_WORDS:
            self.ctx.send(Answer(ask.id, "once", ask.options[int(self.cursor)]))
        else:
            await self.action_type()

    def action_turn(self, by: int) -> None:
        asks = list(self.ctx.view.asks.values())
        if self.ask in asks:
            self.ask, self.cursor, self.top = asks[(asks.index(self.ask) + by) % len(asks)], None, 0
            self.refill()
            self.ctx.frames.mark({"asks"})

    def on_key(self, event: events.Key) -> None:
        """A digit picks that option."""
        if (ask := self.ask) and event.key in map(str, range(1, len(ask.options) + 1)):
            self.ctx.send(Answer(ask.id, "once", ask.options[int(event.key) - 1]))


def _detail(ask: Asked, width: int) -> list[Line]:
    if ask.syntax != "diff":
        lead = (Span("$ ", "muted"),) if ask.syntax == "bash" else ()
        return wrapped(ask.detail, width, "secondary" if lead else "", lead, MOST_LINES) if ask.detail else []
    from sisyphus_tui.app.transcript.blocks import lines_of
    from sisyphus_tui.app.transcript.diffs import diff_blocks

    diff = "\n".join(ask.detail.split("\n", MOST_LINES)[:MOST_LINES])
    blocks = diff_blocks(diff, name_files=diff.count("\n+++ ") > 1)
    lines = islice((one for block in blocks for one in lines_of(block, width)), MOST_LINES)
    return [filled(one, width) for one in lines]
