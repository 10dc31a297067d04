"""The escape codes for a window's title and a desktop notification."""

import re
from collections.abc import Mapping

from sisyphus_agents.protocol.text import encodable, headline

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b]2;\x07\x1b[23;2t"  # a terminal that saves none is left with none
_NAMES = ("TERM", "TERM_PROGRAM", "LC_TERMINAL")
# Terminals ignore the codes that they do not know, but some know two and would show both.
_READS_777 = re.compile("foot|rxvt|ghostty|wezterm|contour", re.IGNORECASE)
_SET_BY_777 = ("VTE_VERSION", "KONSOLE_VERSION")


def title(text: str) -> str:
    return f"\x1b]2;{_plain(text, 120)}\x07"


def notification(heading: str, text: str, env: Mapping[str, str]) -> str:
    heading, text = _plain(heading, 60).replace(";", ","), _plain(text, 200).replace(";", ",")
    names = " ".join(env.get(name, "") for name in _NAMES)
    if "kitty" in names or env.get("KITTY_WINDOW_ID"):
        code = f"\x1b]99;;{heading}: {text}\x1b\\"
    elif _READS_777.search(names) or any(map(env.get, _SET_BY_777)):
        code = f"\x1b]777;notify;{heading};{text}\x07"
    else:
        code = f"\x1b]9;{heading}: {text}\x07"
    return "\x1bPtmux;" + code.replace("\x1b", "\x1b\x1b") + "\x1b\\" if env.get("TMUX") else code


def _plain(text: str, width: int) -> str:
    """Nothing in it can end the code."""
    return headline(encodable(text), width)
