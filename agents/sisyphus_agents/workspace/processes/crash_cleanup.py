"""A tiny shell that tidies up after us if we are killed, and otherwise does nothing."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

# Gathers lines as its arguments. An empty line dismisses it; the end of its input means that we have died.
_WAIT = 'while IFS= read -r line; do [ -n "$line" ] || exit 0; set -- "$@" "$line"; done; '


class CrashCleanup:
    def __init__(self, script: str, subject: Path | str, *arguments: Path) -> None:
        """The script finds the subject in $0, and the arguments and added paths in $@."""
        self._paths: set[Path] = set()
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT + script, subject, *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": os.environ.get("PATH", os.defpath)},
            start_new_session=True,
        )

    def add(self, path: Path) -> None:
        if path not in self._paths and "\n" not in str(path) and self._shell.stdin:
            self._paths.add(path)
            with suppress(BrokenPipeError):  # someone has ended it, which costs only the tidying
                self._shell.stdin.write(os.fsencode(path) + b"\n")

    def dismiss(self) -> None:
        self._shell.communicate(b"\n")
