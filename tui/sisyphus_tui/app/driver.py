"""Textual's terminal driver, but shortcuts work in any layout, and an Enter that was typed early still sends."""

import os
import re
import select

from textual.drivers.linux_driver import KITTY_REPORT_ALTERNATE_KEYS, LinuxDriver

from sisyphus_tui.app import typeahead
from sisyphus_tui.app.terminal_codes import RESTORE_TITLE, SAVE_TITLE
from sisyphus_tui.app.textual_private import parse_keys, read_any_layout

# Before raw mode the terminal turns Enter into a line feed. Its own replies may follow; more lines are a paste.
_ONE_LINE = re.compile(r"\A([^\n]*)\n(?=\x1b[^\n]*\Z|\Z)")
_KEY_PROTOCOL = re.compile(r"\x1b\[>(\d+)u")
_TYPEAHEAD_BYTES = 4096  # all that a terminal keeps


class TerminalDriver(LinuxDriver):
    _is_shown = False

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.attrs_before = typeahead.take_over() or self.attrs_before
        self._is_shown = True
        self.write(SAVE_TITLE)

    def stop_application_mode(self) -> None:
        if self._is_shown:
            self.write(RESTORE_TITLE)
        self._is_shown = False
        super().stop_application_mode()

    def write(self, data: str) -> None:
        if data.startswith("\x1b]2;") and not self._is_shown:  # the title is the editor's or the shell's
            return
        if asked := _KEY_PROTOCOL.fullmatch(data):  # so that the terminal also says where each key lies
            data = f"\x1b[>{int(asked[1]) | KITTY_REPORT_ALTERNATE_KEYS}u"
        super().write(data)

    def run_input_thread(self) -> None:
        read_any_layout()
        if select.select([self.fileno], [], [], 0)[0]:
            typed = os.read(self.fileno, _TYPEAHEAD_BYTES).decode(errors="ignore")
            for event in parse_keys(_ONE_LINE.sub("\\1\r", typed)):
                self.process_message(event)
        super().run_input_thread()
