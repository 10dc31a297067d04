"""Where a session's host listens: in the data folder, which only the user can enter and no sandbox shows."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sisyphus_agents.config.places import Places

_LONGEST_PATH = 100  # bytes; macOS allows 104


def socket_path(places: Places, session: str) -> Path:
    return places.data / "hosts" / f"{session}.sock"


def connect(path: Path) -> socket.socket | None:
    """None where no host is there, as after a kill or a reboot."""
    if not os.path.exists(path):
        return None
    link = socket.socket(socket.AF_UNIX)
    try:
        link.settimeout(1)
        with _short(path) as name:
            link.connect(name)
    except OSError:
        link.close()
        return None
    return link


def is_listening(path: Path) -> bool:
    if link := connect(path):
        link.close()
    return link is not None


def listen(path: Path) -> socket.socket:
    """Only for the owner of the session's log, so one that is there is stale. Raises OSError."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.chmod(0o700)
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    try:
        with _short(path) as name:
            listener.bind(name)
        listener.listen()
    except OSError:
        listener.close()
        raise
    return listener


@contextmanager
def _short(path: Path) -> Iterator[str]:
    """A name for it that fits a socket's address."""
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.symlink(path.parent, f"{folder}/hosts")
        yield f"{folder}/hosts/{path.name}"
