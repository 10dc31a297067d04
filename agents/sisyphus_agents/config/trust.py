"""A project's own settings, agents, hooks and servers apply only once the user trusts its folder."""

import os
from contextlib import suppress
from pathlib import Path

from sisyphus_agents.config.files import write_toml
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.stores import TRUST_FILE

_OWN_SETTINGS = (".sisyphus", ".claude", ".agents/skills", ".agents/agents", ".agents/commands", ".mcp.json")


def own_settings(places: Places) -> tuple[str, ...]:
    paths = {name: places.root / name for name in _OWN_SETTINGS}
    return tuple(name for name, path in paths.items() if _holds_something(path) and path != places.config)


def _holds_something(path: Path) -> bool:
    return os.path.isfile(path) or (os.path.isdir(path) and any(path.glob("*")))


def is_trusted(places: Places) -> bool:
    return os.path.exists(places.project_data / TRUST_FILE)


def trust(places: Places) -> None:
    places.remember()
    write_toml(places.project_data / TRUST_FILE, {"folder": ascii(str(places.root))})
    for note in _notes(places).glob("*"):
        note.unlink(missing_ok=True)


def new_note(places: Places) -> Path:
    """Where a sandboxed command's supervisor records how the settings stood, until it knows them to be untouched."""
    with suppress(OSError):
        _notes(places).mkdir(parents=True, exist_ok=True)
    return _notes(places) / os.urandom(8).hex()


def left_by_commands(places: Places) -> list[str]:
    """The settings that may be a sandboxed command's work, which the user's earlier trust does not cover."""
    found = set()
    for note in _notes(places).glob("*"):
        with suppress(OSError):  # its command has just ended
            fields = os.fsdecode(note.read_bytes()).split("\0")
            for path, before in zip(map(Path, fields[::2]), fields[1::2], strict=False):
                now = f"link {os.readlink(path)}" if path.is_symlink() else "there"
                if os.path.lexists(path) and now != before and path.name != ".git":
                    found.add(path.name)
    return sorted(found)


def _notes(places: Places) -> Path:
    return places.project_data / "watched"
