"""How much a command may reach."""

from typing import Literal

from sisyphus_agents.protocol.data import Data


class Confinement(Data, frozen=True):
    sandboxed: bool = True
    writes: bool = False  # may change the workspace; outside the sandbox, False means that it was proved harmless
    secrets: bool = False  # sees secret files and variables; provider keys stay hidden even then
    # Outside the sandbox, the secret files that stay hidden. An installer keeps its logins to registries.
    veil: Literal["", "all", "all but logins"] = ""


AS_THE_USER = Confinement(sandboxed=False, writes=True, secrets=True)
