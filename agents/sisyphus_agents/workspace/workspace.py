"""A folder that agents work in, with the services that act on it."""

from dataclasses import dataclass
from pathlib import Path

from sisyphus_agents.workspace.history.ledger import Ledger
from sisyphus_agents.workspace.processes.shell import Shell
from sisyphus_agents.workspace.secrets import Secrets


@dataclass(frozen=True)
class Workspace:
    root: Path
    shell: Shell
    secrets: Secrets
    ledger: Ledger
