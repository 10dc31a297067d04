"""Which paths are in bounds, which are protected, and which could not be brought back."""

import os
import re
from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.workspace.commands.reach import resolve
from sisyphus_agents.workspace.workspace import Workspace

_PROTECTED = (".git", ".sisyphus", ".claude", ".mcp.json")
_REGENERABLE = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff)_cache|\.(hypothesis|tox|nox|cache|parcel-cache|turbo|eslintcache|coverage)"
    r"|htmlcov|\.DS_Store|.*\.(py[co]|o|class|tmp|egg-info|tsbuildinfo)"
)
_MAX_LOOKUPS = 200


class Boundaries:
    def __init__(self, config: Config) -> None:
        self._places = config.places
        self._granted = config.settings.sandbox.write

    def is_writable(self, path: Path, root: Path) -> bool:
        granted = (root / os.path.expanduser(folder) for folder in self._granted)
        return any(path.is_relative_to(resolve(folder)) for folder in (root, *granted))

    def is_protected(self, path: Path, root: Path) -> bool:
        """Whether writing there could change what git or this program runs and allows."""
        root = resolve(root)
        inside = path.is_relative_to(root)
        if any(part.casefold() in _PROTECTED for part in (path.relative_to(root) if inside else path).parts):
            return True
        # An isolated lane's workspace lies among our own data.
        folders = map(resolve, (self._places.config, self._places.data, *(root / name for name in _PROTECTED)))
        return any(_is_within(path, folder) and not (inside and root.is_relative_to(folder)) for folder in folders)

    def guard_keys(self, path: Path) -> None:
        if _is_within(path, resolve(self._places.key_file)) or re.fullmatch(r"/proc/.+/environ", str(path)):
            raise Refusal(f"{path} holds provider keys, which no agent may use. Go on without it.")


def _is_within(path: Path, folder: Path) -> bool:
    return Path(str(path).casefold()).is_relative_to(str(folder).casefold())


async def unrecoverable(paths: list[Path], workspace: Workspace) -> list[Path]:
    """Those that hold something which no checkpoint has and no tool would make again."""
    lookups = 0

    async def is_lost(path: Path) -> bool:
        nonlocal lookups
        inside = path.is_relative_to(workspace.root)
        parts = path.relative_to(workspace.root).parts if inside else (path.name,)
        if any(map(_REGENERABLE.fullmatch, parts)) or os.path.islink(path):
            return False
        if not os.path.isfile(path) and not os.path.isdir(path):
            return False
        if await workspace.ledger.holds(path):
            return False
        if os.path.isfile(path):
            return True
        # A folder of source code is not held whole as soon as it has a cache in it.
        try:
            children = os.listdir(path)
        except OSError:
            return True
        for name in children:
            lookups += 1
            if lookups > _MAX_LOOKUPS or await is_lost(path / name):
                return True
        return False

    return [path for path in paths if await is_lost(path)]
