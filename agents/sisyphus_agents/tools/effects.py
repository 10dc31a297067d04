"""What a call would do. A tool declares it, and the gate judges it before the tool runs."""

from pathlib import Path

from sisyphus_agents.protocol.data import Data


class Reads(Data, frozen=True):
    path: Path


class Edits(Data, frozen=True):
    path: Path
    diff: str = ""


class Runs(Data, frozen=True):
    command: str
    unsandboxed: bool = False
    # Text typed into a terminal means whatever the program in it takes it for, so it is never proved harmless.
    typed: bool = False
    vouched: bool = False  # a check from the user's config or an approved plan
    on_copy: bool = False  # it runs on a copy of the project that is then thrown away, as an example does
    by_guest: bool = False  # it runs in the guest's sandbox, which it cannot leave and which has the network


class Fetches(Data, frozen=True):
    host: str


class Delegates(Data, frozen=True):
    """Starts or continues a lane that can write."""


class Acts(Data, frozen=True):
    """Changes something that we cannot see into, as an MCP tool may."""

    name: str  # what an approval covers
    detail: str = ""
    always_ask: bool = False


Effect = Reads | Edits | Runs | Fetches | Delegates | Acts
