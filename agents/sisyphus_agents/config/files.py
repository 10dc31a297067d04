"""Reads and writes files so that faults are named and a crash leaves no half of one."""

import os
import stat
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from sisyphus_agents.config.paths import real_path
from sisyphus_agents.protocol.errors import UsageError

if TYPE_CHECKING:
    from pydantic import ValidationError


def read_text(path: Path) -> str:
    """A file that a person wrote, with or without a BOM or CRLF."""
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Empty where the file does not exist."""
    try:
        return tomllib.loads(read_text(path)) if os.path.exists(path) else {}
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def write_toml(path: Path, table: dict[str, Any]) -> None:
    """For files that the program owns. Only the user can read them."""
    try:
        write_atomically(path, tomli_w.dumps(table).encode(), mode=0o600)
    except OSError as error:
        raise unwritable(path, error) from None


def unwritable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write {path}: {error.strerror}. Mend that, or set SISYPHUS_HOME to a writable folder.")


def write_atomically(path: Path, content: bytes, mode: int | None = None, *, durable: bool = True) -> None:
    """Writes through symbolic links, and keeps the mode of an existing file unless one is given."""
    path = real_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if mode is None and path.exists():
        mode = stat.S_IMODE(path.stat().st_mode)
    draft = path.with_name(f".sisyphus-{os.urandom(4).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600), "wb") as file:
            file.write(content)
            file.flush()
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            if durable:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def faults(error: "ValidationError") -> list[str]:
    """Each fault as `a.b[0].c: what is wrong`."""
    wording = {"extra_forbidden": "unknown key", "missing": "missing"}
    lines = []
    for fault in error.errors():
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"]).lstrip(".")
        what = wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        lines.append(f"{where}: {what}" if where else what)
    return lines
