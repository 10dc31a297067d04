"""Finds and reads the files of a source. What cannot be used whole is named, and nothing is cut."""

import glob
import itertools
import os
from collections.abc import Callable
from pathlib import Path

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.files.globs import alternatives
from sisyphus_agents.workspace.files.textfile import UNKNOWN, TextFile

VERBATIM_LINES = 200
SOURCE_BYTES = 2_000_000
SOURCE_FILES = 500


class File(Data, frozen=True):
    path: Path
    name: str
    text: str

    @property
    def is_long(self) -> bool:
        return self.text.count("\n") >= VERBATIM_LINES

    def parts(self, size: int) -> list[str]:
        """All of the text, in pieces of about `size` bytes that end with a line where they can."""
        pieces, used = [list[str]()], 0
        step = max(1, size // 4)  # a character has at most four bytes
        for line in self.text.splitlines(keepends=True):
            fits = len(line.encode()) <= size
            for bit in [line] if fits else [line[at : at + step] for at in range(0, len(line), step)]:
                if used and used + len(bit.encode()) > size:
                    pieces.append([])
                    used = 0
                pieces[-1].append(bit)
                used += len(bit.encode())
        header = self.text.partition("\n")[0] + "\n"
        if self.path.suffix.lower() not in (".csv", ".tsv") or len(header) > step:
            header = ""
        return [(header if number else "") + "".join(piece) for number, piece in enumerate(pieces)]


class Sources:
    """`is_barred` tells a secret that may not be read. A glob never matches `ours`, the files that the run writes."""

    def __init__(self, base: Path, is_barred: Callable[[Path], bool], ours: set[str]) -> None:
        self._base, self._is_barred, self._ours = base, is_barred, ours
        self._read: dict[str, File | None] = {}
        self.left_out: list[str] = []

    def files(self, source: str) -> list[File]:
        """Return the text files that a source names, and note the binary ones as left out. Raises UsageError."""
        names = self._matches(os.path.expanduser(source))
        if secret := next((name for name in names if self._is_barred(self._base / name)), None):
            raise UsageError(f"{secret} is a secret, which a spec reads only with --permissions full.")
        for name in names:
            if name not in self._read:
                self._read[name] = self._file(name)
        files = [file for name in names if (file := self._read[name])]
        binary = [name for name in names if not self._read[name]]
        if not files:
            raise UsageError(f"{', '.join(binary[:10])}: binary, and a source must be text. Export it as CSV or text.")
        self.left_out += [name for name in binary if name not in self.left_out]
        return files

    def _matches(self, source: str) -> list[str]:
        """Return the files that a path or a glob names, each once, but for the run's own output. Raises UsageError."""
        if os.path.isdir(self._base / source):
            raise UsageError(f"{source} is a folder. Name its files, as in {source.rstrip('/')}/**/*.md.")
        if os.path.lexists(self._base / source):  # a name may really hold [ or *
            return [source]
        try:
            patterns = alternatives(source)
        except ValueError as error:
            raise UsageError(f"{source} cannot be used: {error}.") from None
        found = (name for pattern in patterns for name in glob.iglob(pattern, root_dir=self._base, recursive=True))
        files = (name for name in found if os.path.isfile(self._base / name))
        names = sorted(itertools.islice(files, SOURCE_FILES + 1), reverse=True)
        if len(names) > SOURCE_FILES:
            raise UsageError(f"{source} matches more than {SOURCE_FILES} files. Narrow it.")
        by_file = {os.path.realpath(self._base / name): name for name in names}
        names = sorted(name for real, name in by_file.items() if real not in self._ours)
        if not names:
            raise UsageError(f"{source} matches no file in {self._base}. Mend the path, or set baseDir.")
        return names

    def _file(self, name: str) -> File | None:
        """None for a binary file."""
        path = self._base / name
        if not os.path.isfile(path):
            raise UsageError(f"{name} is not a regular file.")
        try:
            with path.open("rb") as file:
                data = file.read(SOURCE_BYTES + 1)
            text = TextFile(data).text
        except OSError as error:
            raise UsageError(f"{name} cannot be read: {error.strerror}.") from None
        except ValueError:
            return None
        if len(data) > SOURCE_BYTES:
            raise UsageError(f"{name} is over the limit of {SOURCE_BYTES:,} bytes. Use a smaller part of it.")
        if text.count(UNKNOWN) > data.count(UNKNOWN.encode()):
            line = text.count("\n", 0, text.index(UNKNOWN)) + 1
            raise UsageError(f"{name} is not UTF-8 text (see line {line}), and would be misread. Save it as UTF-8.")
        return File(path, encodable(name), text.replace("\r", "\n").strip("\n"))
