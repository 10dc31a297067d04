"""Who may talk to a host. Its socket lies where only the user can reach it; this is the second lock."""

import os
import socket
import struct
import sys


def objection(link: socket.socket) -> str:
    """Empty for the user's own programs. Each sandbox of ours has a user namespace of its own."""
    if sys.platform != "linux":
        return ""
    pid, user, _ = struct.unpack("3i", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i")))
    if user != os.geteuid():
        return "This session belongs to another user."
    try:
        is_outside = not os.path.exists("/proc/self/ns/user") or os.path.samefile(
            f"/proc/{pid}/ns/user", "/proc/self/ns/user"
        )
    except OSError:
        is_outside = False
    return "" if is_outside else "A session cannot be reached from a sandbox or another container."
