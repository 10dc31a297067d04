"""A folder that agents work in, with the services that act on it."""

from pathlib import Path

from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.processes.shell import Shell
from sisyphus_agents.workspace.secrets import Secrets


class Workspace(Data, frozen=True):
    root: Path
    shell: Shell
    secrets: Secrets
    ledger: Ledger
