"""Textual's terminal driver, but shortcuts work in any layout, an early Enter still sends, and it sleeps at rest."""

import codecs
import os
import re
import select

from textual.constants import ESCAPE_DELAY
from textual.drivers.linux_driver import KITTY_REPORT_ALTERNATE_KEYS, LinuxDriver

from sisyphus_tui.app import typeahead
from sisyphus_tui.app.terminal_codes import RESTORE_TITLE, SAVE_TITLE
from sisyphus_tui.app.textual_private import KeyParser

# Before raw mode the terminal turns Enter into a line feed. Its own replies may follow; more lines are a paste.
_ONE_LINE = re.compile(r"\A([^\n]*)\n(?=\x1b[^\n]*\Z|\Z)")
_KEY_PROTOCOL = re.compile(r"\x1b\[>(\d+)u")
_TYPEAHEAD_BYTES = 4096  # all that a terminal keeps
_MARGIN_SECONDS = 0.005
_LATE_SECONDS = 0.1  # for a mouse report that is still on its way, which would otherwise reach the shell
_HEAR_STOP, _TELL_STOP = os.pipe()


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

    def disable_input(self) -> None:
        os.write(_TELL_STOP, b"!")
        super().disable_input()
        os.read(_HEAR_STOP, 1)

    def run_input_thread(self) -> None:
        """Sleeps until there is input, where Textual's own wakes ten times a second."""
        parser, decode = KeyParser(), codecs.getincrementaldecoder("utf-8")("replace").decode
        is_early, patience = bool(select.select([self.fileno], [], [], 0)[0]), None
        while _HEAR_STOP not in (ready := select.select([self.fileno, _HEAR_STOP], [], [], patience)[0]):
            if ready and not (data := os.read(self.fileno, _TYPEAHEAD_BYTES)):
                return  # the terminal is gone
            typed = decode(data) if ready else ""
            if is_early:
                is_early, typed = False, _ONE_LINE.sub("\\1\r", typed)
            for event in parser.feed(typed) if typed else parser.tick():
                self.process_message(event)
            patience = ESCAPE_DELAY + _MARGIN_SECONDS if ready else None  # only silence tells that Esc was a key
        select.select([self.fileno], [], [], _LATE_SECONDS)
