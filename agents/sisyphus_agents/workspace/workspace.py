"""A folder that agents work in, with the services that act on it."""

from dataclasses import dataclass
from pathlib import Path

from sisyphus_agents.workspace.ledger import Ledger
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell


@dataclass(frozen=True)
class Workspace:
    root: Path
    shell: Shell
    secrets: Secrets
    ledger: Ledger
