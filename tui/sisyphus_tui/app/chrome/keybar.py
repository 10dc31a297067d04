"""One line with the keys that apply now. Each can be clicked."""

from textual.binding import Binding

from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import Line, Span, Spans, fit, width_of
from sisyphus_tui.app.keys import display

PINNED = ("panel.back", "app.help", "dialog.close")  # kept at the right end, however narrow the screen


class KeyBar(Canvas):
    DEFAULT_CSS = "KeyBar { height: 1; }"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def draw(self, width: int, height: int) -> list[Spans]:
        hints: dict[str, Spans] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.id and enabled:
                hints.setdefault(binding.id, _hint(binding))
        right = tuple(span for id in PINNED for span in hints.pop(id, ()))
        left: Spans = ()
        for spans in hints.values():
            if width_of((*left, *spans, *right)) >= width:
                break
            left += spans
        return [fit(Line(left, right), width)]

    def action_press(self, key: str) -> None:
        self.app.simulate_key(key)


def _hint(binding: Binding) -> Spans:
    action = f"press({binding.key!r})"
    name, label = display(binding.key), binding.description.lower()
    return Span(" "), Span(name, "primary bold", action), Span(f" {label}", "muted", action), Span(" ")
