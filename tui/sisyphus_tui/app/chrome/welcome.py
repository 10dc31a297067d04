"""What stands in the chat before its first message."""

from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import ending, fit, line, wrapped
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, safe
from sisyphus_tui.app.keys import first_key, with_ids
from sisyphus_tui.state.entries import Note

WIDEST = 66
PITCH = "Ask a question, or describe a change. Watch it split into lanes, approve its plan, and see the checks run."


class Welcome(Canvas):
    def __init__(self, ctx: AppContext) -> None:
        super().__init__()
        self.ctx = ctx

    def draw(self, width: int, height: int) -> list[Spans]:
        inner = min(width, WIDEST)
        notes = self._notes(inner)
        parts = [self._emblem(inner), wrapped(PITCH, inner), self._tips(inner), notes]
        while len(parts) > 1 and sum(len(part) + 1 for part in parts if part) - 1 > height:
            del parts[min(1, len(parts) - 2)]
        lines = [text for part in parts if part for text in (Line(), *part)][1:]
        margin = Span(" " * ((width - inner) // 2))
        above = [Line()] * ((height - len(lines)) * 2 // 5)
        return [(margin, *fit(text, inner)) for text in (*above, *lines)]

    def _emblem(self, width: int) -> list[Line]:
        folder = ending(safe(self.ctx.config.places.cwd.name), max(1, width - 15))
        return [
            line(Span("     ▟██▙", "primary"), Span("   ", "rule"), "   ", Span("sisyphus", "primary bold")),
            line(Span("     ▜██▛", "primary"), Span("▄▆█", "rule"), "   ", Span(f"in {folder}", "muted")),
            line(Span(" ▁▂▃▄▅▆▇████", "rule")),
        ]

    def _tips(self, width: int) -> list[Line]:
        own = with_ids(self.screen.BINDINGS)
        keys = [
            (first_key(self.app, own[id]), words, f"screen.{own[id].action}")
            for id, words in (("app.mode", "permissions, plan mode"), ("app.palette", "palette"), ("app.help", "help"))
        ]
        signs = [("/", "commands"), ("@", "files and lanes"), ("!", "your own shell command")]
        return [
            line(
                Span(f"{sign}  ", "primary bold"),
                Span(meaning.ljust(min(28, width // 2 - 3)), "muted"),
                Span(name.ljust(11), "primary bold", action),
                Span(words, "muted", action),
            )
            for (sign, meaning), (name, words, action) in zip(signs, keys, strict=True)
        ]

    def _notes(self, width: int) -> list[Line]:
        notes = [entry for entry in self.ctx.view.transcripts[MAIN].entries if isinstance(entry, Note)]
        tones = {"warning": "warning", "error": "error"}
        return [
            text
            for note in notes
            for text in wrapped(note.text, width, tones.get(note.kind, "muted"), (Span("! ", "warning bold"),), 5)
        ]
