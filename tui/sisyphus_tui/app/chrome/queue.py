"""The lines above the prompt: messages that no agent has read yet, and what the user could set going."""

from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import as_typed, count, headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import fit, line
from sisyphus_tui.app.drawing.spans import Line, Span, Spans
from sisyphus_tui.app.keys import hint, key_name
from sisyphus_tui.app.panels.lanes import LanesPanel
from sisyphus_tui.app.prompt import PromptBox

MOST_MESSAGES = 3


class QueueStrip(Canvas):
    def __init__(self, ctx: AppContext) -> None:
        super().__init__()
        self.ctx = ctx
        self.display = False
        self._lines: list[Line] = []

    def refill(self) -> None:
        self._lines = self._reminders() + self._messages()
        self.display = bool(self._lines)
        self.take_height(len(self._lines))
        self.redraw()

    def draw(self, width: int, height: int) -> list[Spans]:
        return [fit(text, width) for text in self._lines]

    def _messages(self) -> list[Line]:
        messages = [(self.ctx.view.name_of(one.agent), one.label or as_typed(one.text)) for one in self.ctx.view.queued]
        messages += [(self.ctx.view.name_of(one.agent), one.text) for one in self.ctx.connection.early_prompts]
        lines = [
            line(Span("queued  " if agent == MAIN else f"queued for {agent}  ", "accent"), headline(text, 300))
            for agent, text in messages[-MOST_MESSAGES:]
        ]
        if len(messages) > MOST_MESSAGES:
            lines.insert(0, line(Span(f"queued  {len(messages) - MOST_MESSAGES} more before these", "muted")))
        if lines:
            up = key_name(self.app, PromptBox, "prompt.up")
            lines[-1] = Line(lines[-1].spans, hint(up, "take back", "screen.take_back"))
        return lines

    def _reminders(self) -> list[Line]:
        view, lines = self.ctx.view, []
        if view.waiting_plan:
            reach = key_name(self.app, self.screen, "show.plan")
            lines.append(
                _reminder("◆ The plan waits for your decision.", reach, "read and decide", "screen.show('plan')")
            )
        if stopped := sum(lane.state == "interrupted" for lane in view.lanes.values()):
            reach = f"{key_name(self.app, self.screen, 'show.lanes')}, {key_name(self.app, LanesPanel, 'lanes.resume')}"
            words = f"■ {count(stopped, 'lane')} stopped in mid-work."
            lines.append(_reminder(words, reach, "resume", "screen.show('lanes')"))
        return lines


def _reminder(words: str, keys: str, label: str, action: str) -> Line:
    return line(Span(words, "warning"), right=hint(keys, label, action))
