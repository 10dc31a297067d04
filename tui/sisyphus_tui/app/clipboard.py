"""The desktop's own clipboard programs. Some terminals ignore OSC 52 for a copy, and none pastes an image."""

import hashlib
import os
import re
import shutil
import struct
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import unwritable, write_atomically
from sisyphus_agents.protocol.errors import UsageError

# Each with the variable that shows its desktop to be there.
_PROGRAMS = (
    ("PATH", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
    ("DISPLAY", ["xsel", "--clipboard", "--input"]),
)
_ON_WINDOWS = (
    "Add-Type -AssemblyName System.Windows.Forms; $png = New-Object IO.MemoryStream; "
    "[Windows.Forms.Clipboard]::GetImage().Save($png, [Drawing.Imaging.ImageFormat]::Png); "
    "[BitConverter]::ToString($png.ToArray()) -replace '-'"
)
# Each prints the clipboard's image as a PNG, in bytes or in hex.
_IMAGE_PROGRAMS = (
    ("PATH", ["osascript", "-e", "the clipboard as «class PNGf»"]),
    ("WAYLAND_DISPLAY", ["wl-paste", "--type", "image/png"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard", "-target", "image/png", "-out"]),
    ("WSL_DISTRO_NAME", ["powershell.exe", "-NoProfile", "-STA", "-Command", _ON_WINDOWS]),
)
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_IN_HEX = re.compile(rb"89504E470D0A1A0A(?:[0-9A-F]{2})++")
_SECONDS = 3
_KEPT_SECONDS = 7 * 86400  # for a draft in the history; a message that was sent has the image in its log


def copy_on_desktop(text: str) -> str:
    """Blocks. Gives a warning where the text is known not to have reached the clipboard."""
    if any(_feed(command, text) for command in _usable(_PROGRAMS)):
        return ""
    if os.environ.get("TERM_PROGRAM") == "Apple_Terminal":
        return "Not copied: Terminal.app takes no text from a program, and pbcopy is out of reach. /export saves it."
    return ""


def save_image(folder: Path) -> tuple[str, str]:
    """Blocks. Gives the path of a file with the clipboard's image, and a label for it. Raises UsageError."""
    if not (commands := _usable(_IMAGE_PROGRAMS)):
        why = (
            "Over SSH the clipboard is out of reach" if _is_remote() else "That needs a desktop with wl-paste or xclip"
        )
        raise UsageError(f"No image was pasted. {why}. Name the image's file with @ instead.")
    if not (image := next(filter(None, map(_read_image, commands)), None)):
        raise UsageError("The clipboard holds no image. To paste text, use your terminal's own key.")
    path = folder / f"{hashlib.sha256(image).hexdigest()[:10]}.png"
    for old in folder.glob("*.png"):
        with suppress(OSError):  # another window was quicker
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                old.unlink()
    try:
        write_atomically(path, image, mode=0o600)
    except OSError as error:
        raise unwritable(path, error) from None
    short = f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
    return short, "[image {}x{}]".format(*struct.unpack(">II", image[16:24]))


def _is_remote() -> bool:
    """This desktop is then not the user's."""
    return bool(os.environ.get("SSH_CONNECTION") or os.environ.get("SSH_TTY"))


def _usable(programs: tuple[tuple[str, list[str]], ...]) -> list[list[str]]:
    found = [command for variable, command in programs if os.environ.get(variable) and shutil.which(command[0])]
    return [] if _is_remote() else found


def _read_image(command: list[str]) -> bytes | None:
    try:
        printed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2 * _SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if not printed.startswith(_PNG) and (digits := _PNG_IN_HEX.search(printed)):
        printed = bytes.fromhex(digits[0].decode())
    return printed if printed.startswith(_PNG) and len(printed) > 24 else None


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
