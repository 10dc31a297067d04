"""Reads what a program has written to a pseudo-terminal."""

import os
import select


def has_shown(terminal, shown, text):
    """Adds what has come to `shown`, without waiting, and says whether the text is in it."""
    while select.select([terminal], [], [], 0)[0]:
        shown.extend(os.read(terminal, 65536))
    return text.encode() in shown
