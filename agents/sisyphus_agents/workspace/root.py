"""Refuses work in a workspace that is gone, where writing a file would make its folder again."""

import os
from pathlib import Path

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable


def require_root(root: Path) -> None:
    if not os.path.isdir(root):
        raise Refusal(
            encodable(f"The workspace {root} was moved or deleted. Stop, and tell the user to start again where it is.")
        )
