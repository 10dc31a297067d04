"""What the file tools share: naming a path, and opening it with a clear answer when that cannot be done."""

import difflib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import FILE_BYTES, RESULT_BYTES
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.base import CallContext
from sisyphus_agents.workspace.files.lookalikes import as_on_disk
from sisyphus_agents.workspace.files.notebook import text_file
from sisyphus_agents.workspace.files.textfile import TextFile
from sisyphus_agents.workspace.root import require_root

ROOM = RESULT_BYTES - 1000  # leaves space for a closing note


def named(call: CallContext, path: str) -> Path:
    """Absolute, with links unresolved, so that the gate can judge both the name and what it leads to."""
    require_root(call.workspace.root)
    try:
        call.resolve(path)
        return as_on_disk(call.cwd / Path(path).expanduser())
    except (OSError, RuntimeError, ValueError) as error:
        raise Refusal(f"`{headline(path)}` is not a usable path ({headline(str(error))}). Give another.") from None


def missing(call: CallContext, path: Path) -> Refusal:
    there = next(folder for folder in path.parents if os.path.isdir(folder))
    close = []
    if there.is_relative_to(call.workspace.root) and os.access(there, os.R_OK):
        first, *rest = path.relative_to(there).parts
        names = {name.lower(): name for name in os.listdir(there)}
        guesses = [there.joinpath(names[one], *rest) for one in difflib.get_close_matches(first.lower(), names)]
        close = [call.show(guess) for guess in guesses if os.path.exists(guess)]
    advice = f"Did you mean {' or '.join(close)}?" if close else f"Paths start from {call.cwd}; `glob` finds files."
    return Refusal(encodable(f"{call.show(path)} does not exist. {advice}"))


def contents(path: Path, name: str) -> bytes:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise Refusal(f"{name} is a folder. Name a file.")
        if not stat.S_ISREG(status.st_mode):
            raise Refusal(f"{name} is a special file (a pipe, socket or device). Name a regular file.")
        if status.st_size > FILE_BYTES:
            raise Refusal(f"{name} has {status.st_size:,} bytes, over the limit of {FILE_BYTES:,}. Use grep on it.")
        with path.open("rb") as file:
            return file.read(FILE_BYTES)
    except OSError as error:
        raise Refusal(f"{name} cannot be read: {error.strerror}. Go on without it, or tell the user.") from None


def open_text(call: CallContext, path: Path) -> TextFile:
    if not os.path.lexists(path):
        raise missing(call, path)
    try:
        return text_file(path.name, contents(path, call.show(path)))
    except ValueError:
        raise Refusal(
            f"{call.show(path)} is a binary file, or UTF-16 with no byte order mark. "
            "`read_image` shows images and PDFs; other kinds need a command."
        ) from None


def fitting(lines: Iterable[str]) -> list[str]:
    """As many of the first lines as one result can hold."""
    kept, size = [], 0
    for line in map(encodable, lines):
        size += len(line.encode()) + 1
        if size > ROOM:
            break
        kept.append(line)
    return kept
