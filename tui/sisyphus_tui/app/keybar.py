"""One line with the keys that apply now. Each can be clicked."""

from itertools import chain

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
        """Draw the pinned keys on the right, and on the left as many of the others as fit."""
        hints = self._active_hints()
        pinned = tuple(span for id in PINNED for span in hints.pop(id, ()))
        if list(hints) != self._ids:
            self._ids = list(hints)
            self._first = 0
        shown = list(hints.values())[self._first :]
        while shown and width_of(chain(*shown, pinned)) + len(MORE) >= width:
            shown.pop()
        next_first = (self._first + len(shown)) % max(1, len(hints))
        more = Span(MORE if len(shown) < len(hints) else "", "muted", f"turn({next_first})")
        return [fit(Line((*chain(*shown), more), pinned), width)]

    def _active_hints(self) -> dict[str, Spans]:
        """Return the hint of each key that works now, by its binding's id."""
        hints: dict[str, Spans] = {}
        for _, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.id and enabled:
                hints.setdefault(binding.id, _hint(binding))
        return hints

    def action_turn(self, first: int) -> None:
        self._first = first
        self.redraw()

    def action_press(self, key: str) -> None:
        self.app.simulate_key(key)


def _hint(binding: Binding) -> Spans:
    return Span(" "), *hint(display(binding.key), binding.description.lower(), f"press({binding.key!r})"), Span(" ")
