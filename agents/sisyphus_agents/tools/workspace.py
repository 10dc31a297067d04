"""A folder that agents work in, with the services that act on it."""

from pathlib import Path

from sisyphus_agents.changes.ledger import Ledger
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.workspace.secrets import Secrets
from sisyphus_agents.workspace.shell import Shell


class Workspace(Data, frozen=True):
    root: Path
    shell: Shell
    secrets: Secrets
    ledger: Ledger
