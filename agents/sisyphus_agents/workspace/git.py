"""Runs git for the program's own needs, and reads and writes its lists of paths."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


class GitError(OSError):
    pass


def git(folder: Path, *args: str, feed: bytes = b"", env: dict[str, str] | None = None, timeout: float = 300) -> bytes:
    """Runs git without the user's GIT_* variables, and without any program that a repository names."""
    inherited = {name: os.environ[name] for name in ("PATH", "HOME", "XDG_CONFIG_HOME") if name in os.environ}
    done = subprocess.run(
        ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", *args],
        cwd=folder,
        env=inherited | {"GIT_NO_LAZY_FETCH": "1", "GIT_LITERAL_PATHSPECS": "1"} | (env or {}),
        input=feed,
        capture_output=True,
        timeout=timeout,
        start_new_session=True,  # Ctrl+C must not cut short the record of what a command did
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["git failed"]
        raise GitError(next((line for line in lines if line.startswith("fatal: ")), lines[-1]).removeprefix("fatal: "))
    return done.stdout


def names(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
