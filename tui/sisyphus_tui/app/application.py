"""The application: its theme, its keys, and how it starts and ends."""

import asyncio
import os
import time
from typing import ClassVar, Literal

from textual.binding import Binding, BindingType

from sisyphus_agents.config.options import Options
from sisyphus_agents.config.sources import Sources
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.text import encodable
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.cockpit import Cockpit
from sisyphus_tui.app.driver import TerminalDriver
from sisyphus_tui.app.keys import checked, clashes, key
from sisyphus_tui.app.session_lifecycle import attach, open_session
from sisyphus_tui.app.styles import stylesheet
from sisyphus_tui.app.suspension import suspend
from sisyphus_tui.app.textual_private import DiscreetApp
from sisyphus_tui.app.themes import DEFAULT, TERMINAL

Ending = Literal["quit", "stop", "leave", "demo"]  # "quit" stops only a turn that this viewer had a part in
Start = Literal["", "board", "attach"]
TWICE_SECONDS = 2.0


class SisyphusApp(DiscreetApp[Ending], inherit_bindings=False):
    TITLE = "sisyphus"
    CSS = stylesheet(__file__)
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        key(
            "app.quit",
            "ctrl+c",
            "clear_or_quit",
            "quit",
            "Copy the selection, or clear the draft; twice quits",
            show=False,
        ),
        key("app.suspend", "ctrl+z", "suspend_job", "suspend", "Suspend; the shell's fg resumes", show=False),
    ]

    def __init__(
        self, options: Options, config: Sources, prompt: str | None = None, demo: bool = False, start: Start = ""
    ) -> None:
        if not os.environ.get("NO_COLOR"):
            os.environ.pop("NO_COLOR", None)  # an empty one means nothing, but Textual would obey it
        super().__init__(TerminalDriver, ansi_color=True if "NO_COLOR" in os.environ else None)
        self.animation_level = "none"
        self.ctx = AppContext(self, options, config, demo)
        self.ctx.grouped_keys = self._grouped_keys
        self.cockpit: Cockpit
        self._start = start
        self._pressed_at = -TWICE_SECONDS
        self._warnings = [*self._adopt_theme(), *self._adopt_keys()]
        if prompt and prompt.strip():
            self.ctx.connection.waiting.append(Prompt(prompt))

    def get_default_screen(self) -> Cockpit:
        self.cockpit = Cockpit(self.ctx)
        return self.cockpit

    async def on_mount(self) -> None:
        await self.cockpit.takes_keys.wait()  # keys typed meanwhile wait in the queue

    def on_app_focus(self) -> None:
        self.cockpit.attention.knows_focus = True

    def on_app_blur(self) -> None:
        self.cockpit.attention.knows_focus = True

    def on_ready(self) -> None:
        self.app_resume_signal.subscribe(self, lambda _: self.cockpit.attention.show_title_again())
        self.call_after_refresh(self.begin)

    def begin(self) -> None:
        ctx, warnings = self.ctx, tuple(self._warnings)
        if self._start == "board":
            ctx.has_only_board = True
            self.cockpit.action_command("board")
        elif self._start == "attach":
            ctx.start(lambda: attach(ctx, ctx.options.resume or "", warnings))
        elif ctx.options.resume == "":
            from sisyphus_tui.app.commands.sessions import pick_at_launch

            ctx.start(lambda: pick_at_launch(ctx, warnings))
        else:
            open_session(ctx, ctx.options, warnings)

    def refresh_css(self, animate: bool = True) -> None:
        if self.screen_stack:
            super().refresh_css(animate)
        else:  # the theme is chosen before there is anything to style, so parsing can wait
            self.stylesheet.set_variables(self.get_css_variables())

    def action_clear_or_quit(self) -> None:
        if self.focused is (box := self.cockpit.composer.box) and box.copy_selection():
            box.drop_selection()
            self.notify("Copied.", timeout=TWICE_SECONDS)
            return
        if time.monotonic() - self._pressed_at < TWICE_SECONDS:
            self.exit("quit")
            return
        self._pressed_at = time.monotonic()
        if self.screen is self.cockpit and box.text:
            box.clear()
        else:
            self.notify("Once more to quit.", timeout=TWICE_SECONDS)

    def action_suspend_job(self) -> None:
        suspend(self)

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(encodable(text))
        self.run_worker(self._copy_on_desktop(encodable(text)))

    async def _copy_on_desktop(self, text: str) -> None:
        from sisyphus_tui.app.clipboard import copy_on_desktop

        if warning := await asyncio.to_thread(copy_on_desktop, text):
            self.clear_notifications()  # one of them says that it was copied
            self.notify(warning, severity="warning")

    def _grouped_keys(self) -> dict[str, dict[str, Binding]]:
        from sisyphus_tui.app.key_groups import key_groups

        return key_groups(type(self))

    def _adopt_theme(self) -> list[str]:
        themes, written = self.ctx.themes, self.ctx.config.get("theme", default=DEFAULT)
        for theme in themes.by_name.values():
            self.register_theme(theme)
        known = written.lower() in themes.by_name
        self.theme = TERMINAL if self.no_color else written.lower() if known else DEFAULT
        unknown = f'config.toml: there is no theme "{written}". Use one of {", ".join(themes.by_name)}.'
        return themes.faults + ([] if known else [unknown])

    def _adopt_keys(self) -> list[str]:
        written = self.ctx.config.get("keys", default=dict[str, object]())
        if not (wanted := {id: keys for id, keys in written.items() if isinstance(keys, str)}):
            return []
        from sisyphus_tui.app.key_groups import all_keys

        keymap, faults = checked(wanted, all_keys(type(self)))
        self.set_keymap(keymap)
        return faults + [fault for group in self._grouped_keys().values() for fault in clashes(keymap, group)]
