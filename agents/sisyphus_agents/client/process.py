"""Starts a host's process. It imports next to nothing, so that the host can load while the app does."""

import socket
import subprocess
import sys
import threading


def start_host() -> socket.socket:
    """In a session of its own, so that it outlives the terminal."""
    ours, theirs = socket.socketpair()
    with theirs:
        # -P keeps the working folder, which agents can write, off the path of imports.
        argv = [sys.executable, "-P", "-m", "sisyphus_agents.host", str(theirs.fileno())]
        nowhere = subprocess.DEVNULL
        child = subprocess.Popen(
            argv, stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=[theirs.fileno()], start_new_session=True
        )
    threading.Thread(target=child.wait, daemon=True).start()
    return ours
