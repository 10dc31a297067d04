"""Which paths are in bounds, which are protected, and which could not be brought back."""

import os
import re
from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.paths import is_within, real_path
from sisyphus_agents.git.checkout.location import checkout_homes
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.tools.workspace import Workspace
from sisyphus_agents.workspace.sandbox.policy import PROTECTED
from sisyphus_agents.workspace.secrets import granted_paths


class Boundaries:
    def __init__(self, config: Config) -> None:
        self._places = config.places
        self._granted, self._added_to = config.settings.sandbox.write, config.added_to

    def is_writable(self, path: Path, root: Path) -> bool:
        return any(
            map(path.is_relative_to, (real_path(root), *self._added_to(root), *granted_paths(self._granted, root)))
        )

    def is_protected(self, path: Path, root: Path) -> bool:
        """Whether writing there could change what git or this program runs and allows."""
        root = real_path(root)
        inside = path.is_relative_to(root)
        if any(part.casefold() in PROTECTED for part in (path.relative_to(root) if inside else path).parts):
            return True
        # An isolated lane's workspace lies among our own data.
        ours = (self._places.config, self._places.data, *checkout_homes(self._places))
        folders = map(real_path, (*ours, *(root / name for name in PROTECTED)))
        return any(is_within(path, folder) and not (inside and root.is_relative_to(folder)) for folder in folders)

    def guard_keys(self, path: Path) -> None:
        if is_within(path, real_path(self._places.key_file)) or re.fullmatch(r"/proc/.+/environ", str(path)):
            raise Refusal(f"{path} holds provider keys, which no agent may use. Go on without it.")


async def unrecoverable(paths: list[Path], workspace: Workspace) -> list[Path]:
    """Those that hold something which no checkpoint has and no tool would make again."""
    roots = (workspace.root, *workspace.ledger.added)

    def matters(path: Path) -> bool:
        parts = next((path.relative_to(root).parts for root in roots if path.is_relative_to(root)), (path.name,))
        disposable = any(is_disposable(part) or part.endswith(".tmp") for part in parts) or os.path.islink(path)
        return not disposable and (os.path.isfile(path) or os.path.isdir(path))

    return await workspace.ledger.unheld([*filter(matters, paths)])
