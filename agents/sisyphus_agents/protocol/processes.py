"""How a command ended, and what runs in the background."""

import json
from typing import Literal

from sisyphus_agents.protocol.data import Data


class CommandEnd(Data, frozen=True):
    """Where a call left its command."""

    exit_code: int | None  # None: it timed out, or goes on
    last_line: str = ""
    seconds: float = 0.0
    job: str = ""  # the id under which it goes on in the background


class HiddenServices(Data, frozen=True):
    """Those of the user's machine that a command tried to reach, and that the sandbox hides."""

    ports: tuple[int, ...] = ()
    sockets: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.ports or self.sockets)

    @property
    def names(self) -> str:
        return ", ".join([*(f"port {port}" for port in self.ports), *self.sockets])

    @property
    def advice(self) -> str:
        wanted = {"ports": self.ports, "sockets": self.sockets}
        settings = " and ".join(f"`{key} = {json.dumps(values)}`" for key, values in wanted.items() if values)
        return f"the sandbox hides {self.names}; to allow it, put {settings} under [sandbox] in config.toml"


class JobInfo(Data, frozen=True):
    """A job, a busy terminal, or what a command left running."""

    id: str
    owner: str
    command: str
    state: Literal["running", "exited", "stopped"] = "running"
    started: float = 0.0  # Unix time
    ended: float | None = None
    exit_code: int | None = None
    ports: tuple[int, ...] = ()  # on which the user reaches it
    output: str = ""  # its last lines
