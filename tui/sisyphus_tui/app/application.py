"""The application: its theme, its keys, and how it starts and ends."""

import os
import time
import traceback
from typing import ClassVar, Literal

from rich.text import Text
from textual.app import App
from textual.binding import BindingType

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.text import encodable
from sisyphus_tui.app.attendance import attend
from sisyphus_tui.app.cockpit import Cockpit
from sisyphus_tui.app.desk import Desk
from sisyphus_tui.app.drawing.runs import safe
from sisyphus_tui.app.driver import TypeaheadDriver
from sisyphus_tui.app.keys import checked, clashes, key
from sisyphus_tui.app.styles import stylesheet
from sisyphus_tui.app.themes import DEFAULT, TERMINAL

Ending = Literal["quit", "demo"]
TWICE_SECONDS = 2.0


class SisyphusApp(App[Ending], inherit_bindings=False):
    TITLE = "sisyphus"
    CSS = stylesheet(__file__)
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key("app.quit", "ctrl+c", "clear_or_quit", "quit", "Clear the draft; twice quits", show=False)
    ]

    def __init__(self, options: Options, config: Config, prompt: str | None = None, demo: bool = False) -> None:
        if not os.environ.get("NO_COLOR"):
            os.environ.pop("NO_COLOR", None)  # an empty one means nothing, but Textual would obey it
        super().__init__(TypeaheadDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"
        self.desk = Desk(self, options, config, demo)
        self.cockpit: Cockpit
        self._pressed_at = -TWICE_SECONDS
        self._warnings = [*self._adopt_theme(), *self._adopt_keys()]
        if prompt and prompt.strip():
            self.desk.connection.waiting.append(Prompt(prompt))

    def get_default_screen(self) -> Cockpit:
        self.cockpit = Cockpit(self.desk)
        return self.cockpit

    async def on_mount(self) -> None:
        await self.cockpit.takes_keys.wait()  # keys typed meanwhile wait in the queue

    def on_ready(self) -> None:
        self.call_after_refresh(attend, self.desk, self.desk.options, tuple(self._warnings))

    def action_clear_or_quit(self) -> None:
        if time.monotonic() - self._pressed_at < TWICE_SECONDS:
            self.exit("quit")
            return
        self._pressed_at = time.monotonic()
        if self.screen is self.cockpit and self.cockpit.composer.box.text:
            self.cockpit.composer.box.clear()
        else:
            self.notify("Once more to quit.", timeout=TWICE_SECONDS)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(encodable(text))

    def _fatal_error(self) -> None:
        """Textual's own report prints every variable, a typed API key too, and no public hook replaces it."""
        self.panic(Text(safe(traceback.format_exc())))

    def _adopt_theme(self) -> list[str]:
        themes, written = self.desk.themes, self.desk.config.settings.theme
        for theme in themes.by_name.values():
            self.register_theme(theme)
        known = written.lower() in themes.by_name
        self.theme = TERMINAL if self.no_color else written.lower() if known else DEFAULT
        unknown = f'config.toml: there is no theme "{written}". Use one of {", ".join(themes.by_name)}.'
        return themes.faults + ([] if known else [unknown])

    def _adopt_keys(self) -> list[str]:
        if not (wanted := self.desk.config.settings.keys):
            return []
        from sisyphus_tui.app.dialogs.help import all_keys, key_groups

        keymap, faults = checked(wanted, all_keys(type(self)))
        self.set_keymap(keymap)
        return faults + [fault for group in key_groups(type(self)).values() for fault in clashes(keymap, group)]
