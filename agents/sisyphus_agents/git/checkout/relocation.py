"""Turns what names a place in the project into what names the same place in a copy."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

_PATH_START = r"(?:(?<![\w./@~+})-])|(?<=file://)|(?<=\W-[IL]))"
_PATH_END = r"(?![\w.@+-])"
_ANY_PATH = r"(?:/[\w.@+-]+)+"


class Relocation:
    def __init__(self, moves: Mapping[Path, Path]) -> None:
        """`moves` maps each original folder, with no link in its path, to its copy."""
        self._moves = dict(moves)
        self._spellings = {str(old): str(new) for old, new in moves.items()}
        for old, new in moves.items():
            self._spellings.setdefault(quote(os.fsencode(old)), quote(os.fsencode(new)))
        known = [re.escape(old) + _PATH_END for old in sorted(self._spellings, key=len, reverse=True)]
        self._paths = re.compile(f"{_PATH_START}(?:{'|'.join([*known, _ANY_PATH])})")

    def including(self, old: Path, new: Path) -> "Relocation":
        return Relocation({old: new} | self._moves)

    def path(self, path: Path) -> Path:
        """Return the copy's counterpart of an absolute path, which may reach the original through a link.

        Any other path is returned as it is.
        """
        if any(path.is_relative_to(new) for new in self._moves.values()):
            return path
        for folder in (*reversed(path.parents), path):
            if not os.path.lexists(folder):
                break
            real = Path(os.path.realpath(folder))
            for old, new in self._moves.items():
                if real.is_relative_to(old):
                    return new / real.relative_to(old) / path.relative_to(folder)
        return path

    def link(self, text: str, original: Path, copy: Path) -> str:
        """Return what the copy of a link must hold: one into the project goes to the copy, any other where it went."""
        destination = self.path(Path(os.path.normpath(original.parent.resolve() / text)))
        still_leads_there = Path(os.path.normpath(copy.parent / text)) == destination
        return text if still_leads_there else str(destination)

    def text(self, content: bytes) -> bytes:
        """Return the text of a script or an editable install, with the copy in place of the original."""
        return os.fsencode(self._paths.sub(self._replacement, os.fsdecode(content)))

    def _replacement(self, found: re.Match[str]) -> str:
        text = found[0]
        if text in self._spellings:
            return self._spellings[text]
        moved = self.path(Path(text))
        return text if moved == Path(text) else str(moved)
