"""What the user has sent, a JSON string a line, shared by every launch."""

import json
import os
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import write_atomically

_KEPT = 1_000
_TAIL_BYTES = 2_000_000  # only this much of the file's end is read
_LONGEST_SAVED = 100_000


class History:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._sent: list[str] = []

    def read(self) -> list[str]:
        """Newest first, each text once."""
        saved = []
        with suppress(OSError), self._file.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            for line in file.read().splitlines()[-_KEPT:]:
                with suppress(ValueError):  # a line that a crash cut short
                    if isinstance(text := json.loads(line), str):
                        saved.append(text)
        return list(dict.fromkeys(reversed(saved + self._sent)))

    def add(self, text: str) -> None:
        """Where the file cannot be written, the history lasts for this launch."""
        self._sent.append(text)
        if len(text) > _LONGEST_SAVED:
            return
        with suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with open(os.open(self._file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                cut_short = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
                file.write((b"\n" if cut_short else b"") + json.dumps(text).encode() + b"\n")
            if size > _TAIL_BYTES:
                self._trim()

    def _trim(self) -> None:
        """To half of what is read, so that this is rare."""
        with self._file.open("rb") as file:
            file.seek(-_TAIL_BYTES // 2, os.SEEK_END)
            lines = file.readlines()[1:]
        write_atomically(self._file, b"".join(lines[-_KEPT:]), 0o600)
