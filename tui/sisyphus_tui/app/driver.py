"""Textual's terminal driver, but an Enter that was typed while the app started still sends."""

import os
import re
import select

from textual.drivers.linux_driver import LinuxDriver

from sisyphus_tui.app.textual_private import parse_keys

# Before raw mode the terminal turns Enter into a line feed. Its own replies may follow; more lines are a paste.
_ONE_LINE = re.compile(r"\A([^\n]*)\n(?=\x1b[^\n]*\Z|\Z)")
_TYPEAHEAD_BYTES = 4096  # all that a terminal keeps


class TypeaheadDriver(LinuxDriver):
    def run_input_thread(self) -> None:
        if select.select([self.fileno], [], [], 0)[0]:
            typed = os.read(self.fileno, _TYPEAHEAD_BYTES).decode(errors="ignore")
            for event in parse_keys(_ONE_LINE.sub("\\1\r", typed)):
                self.process_message(event)
        super().run_input_thread()
