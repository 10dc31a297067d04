"""Copies through the desktop's own program, since Terminal.app and some others ignore the terminal's OSC 52."""

import os
import shutil
import subprocess

# Each with the variable that shows its desktop to be there.
_PROGRAMS = (
    ("PATH", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
)
_SECONDS = 3


def copy_on_desktop(text: str) -> str:
    """Blocks. Gives a warning where the text is known not to have reached the clipboard."""
    remote = os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY")  # this desktop is not the user's
    for variable, command in () if remote else _PROGRAMS:
        if os.environ.get(variable) and shutil.which(command[0]) and _feed(command, text):
            return ""
    if os.environ.get("TERM_PROGRAM") == "Apple_Terminal":
        return "Not copied: Terminal.app takes no text from a program, and pbcopy is out of reach. /export saves it."
    return ""


def _feed(command: list[str], text: str) -> bool:
    quiet, env = subprocess.DEVNULL, os.environ | {"LC_ALL": "en_US.UTF-8"}  # pbcopy decodes by the locale
    try:
        # Some stay on to serve the clipboard, and must outlive the terminal.
        done = subprocess.run(
            command, input=text.encode(), stdout=quiet, stderr=quiet, env=env, timeout=_SECONDS, start_new_session=True
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return done.returncode == 0
