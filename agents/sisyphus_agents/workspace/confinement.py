"""How much a command may reach."""

from pathlib import Path
from typing import Literal

from sisyphus_agents.git.checkout import Mounts
from sisyphus_agents.protocol.data import Data


class StandIn(Data, frozen=True):
    """A folder that bubblewrap shows at the workspace's path, to run another version of the project."""

    folder: Path
    mounts: Mounts


class GuestAccess(Data, frozen=True):
    """What a guest's program gets beyond a command. `config.schema.Guest` explains the names."""

    variables: tuple[str, ...]
    folders: tuple[Path, ...]
    state: tuple[str, ...]
    private: tuple[str, ...]
    settings: tuple[str, ...]
    copied: tuple[Path, ...]
    project_settings: tuple[str, ...]
    closed: tuple[Path, ...]  # our own keys and data, which stay hidden even inside its folders


class Confinement(Data, frozen=True):
    sandboxed: bool = True
    writes: bool = False  # may change the workspace; outside the sandbox, False means that it was proved harmless
    secrets: bool = False  # sees secret files and variables; provider keys stay hidden even then
    # Outside the sandbox, the secret files that stay hidden. An installer keeps its logins to registries.
    hidden_secrets: Literal["", "all", "all but logins"] = ""
    searches: bool = False  # shows files that it does not name, so it sees none that a deny rule covers
    stand_in: StandIn | None = None
    copy: Path | None = None  # another version of the workspace, in which the command runs where nothing can be mounted
    # A folder within the session's temporary one, which this command gets in its place. Unless the settings let
    # ports into the sandbox, such a command also has a loopback of its own, so it meets no other command's server.
    temp: Path | None = None
    # Outside the sandbox too, the project's programs come first on PATH. An agent can write those, so never for
    # a command that runs on the strength of its name, as `ls` and an approved `git push` do.
    project_programs: bool = False
    guest: GuestAccess | None = None


AS_THE_USER = Confinement(sandboxed=False, writes=True, secrets=True)
