"""The help, made from the real bindings and commands."""

from typing import Any

from textual.app import App
from textual.binding import Binding

from sisyphus_agents.protocol.records import Choice
from sisyphus_tui.app.drawing.lines import line, wrapped
from sisyphus_tui.app.drawing.rows import Row
from sisyphus_tui.app.drawing.spans import Line, Span
from sisyphus_tui.app.keys import display, keys_of

KEY_COLUMN = 22
SIGNS = "In the prompt, / starts a command, @ names a file or a lane, and ! runs a shell command of your own."
REBINDING = 'To change a key, put its id under [keys] in config.toml: "lanes.cancel" = "ctrl+x".'


def help_rows(app: App[Any], groups: dict[str, dict[str, Binding]], commands: list[Choice], width: int) -> list[Row]:
    sections = {
        name: [
            _entry(display(keys_of(app, binding)), binding.tooltip or binding.description, id)
            for id, binding in group.items()
        ]
        for name, group in groups.items()
    }
    lines = wrapped(SIGNS, width)
    first = {
        "Anywhere": sections["Anywhere"],
        "Commands": [_entry(f"/{one.name}", one.description) for one in commands],
    }
    for name, entries in (first | sections).items():
        lines += [Line(), line(Span(name, "bold")), *entries]
    return [Row([*lines, Line(), *wrapped(REBINDING, width, "muted")])]


def _entry(keys: str, meaning: str, id: str = "") -> Line:
    return line(Span(f"{keys} ".ljust(KEY_COLUMN), "primary"), meaning, right=[Span(id, "muted")] if id else ())
