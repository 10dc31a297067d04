"""A project's own settings, agents, hooks and servers apply only once the user trusts its folder."""

import os
from pathlib import Path

from sisyphus_agents.config.files import write_toml
from sisyphus_agents.config.places import Places

_OWN_SETTINGS = (".sisyphus", ".claude", ".agents/skills", ".mcp.json")


def own_settings(places: Places) -> tuple[str, ...]:
    paths = {name: places.root / name for name in _OWN_SETTINGS}
    return tuple(name for name, path in paths.items() if _holds_something(path) and path != places.config)


def _holds_something(path: Path) -> bool:
    # The sandbox keeps an empty folder in the place of each of these while a command runs.
    return os.path.isfile(path) or (os.path.isdir(path) and any(path.glob("*")))


def is_trusted(places: Places) -> bool:
    return os.path.exists(places.project_data / "trusted.toml")


def trust(places: Places) -> None:
    write_toml(places.project_data / "trusted.toml", {"folder": ascii(str(places.root))})
