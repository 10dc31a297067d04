"""Recognises pasted text: an image's path, or lines that arrive as a burst of keys."""

import os
import re
from urllib.parse import unquote

from textual.events import Key

BURST_SECONDS = 0.025  # no hand types this fast
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


def with_newlines(paste: str) -> str:
    """Terminals paste a line's end as CR or CRLF."""
    return paste.replace("\r\n", "\n").replace("\r", "\n")


def mention(path: str) -> str:
    return f'@"{path}"' if " " in path else f"@{path}"


def image_path(paste: str) -> str | None:
    """As terminals write a dropped file: bare, quoted, escaped or as an address."""
    path = paste.strip().strip("'\"")
    if not path.lower().endswith(_IMAGES):
        return None
    path = unquote(path.removeprefix("file://")) if path.startswith("file://") else re.sub(r"\\(.)", r"\1", path)
    return path if os.path.isfile(path := os.path.expanduser(path)) else None


class Burst:
    """Keys in quick succession. Enter is held for a moment, since only what follows tells a paste from a send."""

    def __init__(self) -> None:
        self.held: Key | None = None
        self.has_lines = False
        self.is_quick = False  # whether the last key came right behind the one before
        self._last: Key | None = None

    def note(self, key: Key) -> bool:
        """False for the second half of a CRLF."""
        last, self._last = self._last, key
        self.is_quick = last is not None and key.time - last.time < BURST_SECONDS
        # A busy machine can open a gap in a paste, so one that has shown itself is given longer.
        self.has_lines &= last is not None and key.time - last.time < 4 * BURST_SECONDS
        return not (self.is_quick and key.key == "ctrl+j" and last is not None and last.key == "enter")


def is_text(key: Key) -> bool:
    """Whether a paste could have made this key."""
    if key.key in ("enter", "ctrl+j", "tab"):
        return True
    return (
        key.character is not None
        and key.character >= " "
        and key.character != "\x7f"
        and "+" not in key.key.removeprefix("shift+")
    )
