"""One line with the keys that apply now. Each can be clicked."""

from textual.binding import Binding

from sisyphus_tui.app.drawing.canvas import Canvas
from sisyphus_tui.app.drawing.lines import fit
from sisyphus_tui.app.drawing.spans import Line, Span, Spans, width_of
from sisyphus_tui.app.keys import display, hint

PINNED = ("panel.back", "app.help", "diff.help", "dialog.close")  # kept at the right end, however narrow the screen
MORE = " »"  # a click on it brings the keys that did not fit


class KeyBar(Canvas):
    DEFAULT_CSS = "KeyBar { height: 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._ids: list[str] = []
        self._first = 0

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.redraw())

    def draw(self, width: int, height: int) -> list[Spans]:
        hints: dict[str, Spans] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.id and enabled:
                hints.setdefault(binding.id, _hint(binding))
        right = tuple(span for id in PINNED for span in hints.pop(id, ()))
        if list(hints) != self._ids:
            self._ids, self._first = list(hints), 0
        rest = list(hints.values())[self._first :]
        while rest and width_of(span for spans in (*rest, right) for span in spans) + len(MORE) >= width:
            rest.pop()
        following = (self._first + len(rest)) % max(1, len(hints))
        more = Span(MORE if len(rest) < len(hints) else "", "muted", f"turn({following})")
        return [fit(Line((*(span for spans in rest for span in spans), more), right), width)]

    def action_turn(self, first: int) -> None:
        self._first = first
        self.redraw()

    def action_press(self, key: str) -> None:
        self.app.simulate_key(key)


def _hint(binding: Binding) -> Spans:
    return Span(" "), *hint(display(binding.key), binding.description.lower(), f"press({binding.key!r})"), Span(" ")
