"""How a command ended, and what runs in the background."""

from typing import Literal

from sisyphus_agents.protocol.data import Data


class CommandEnd(Data, frozen=True):
    """Where a call left its command."""

    exit_code: int | None  # None: it timed out, or goes on
    last_line: str = ""
    seconds: float = 0.0
    job: str = ""  # the id under which it goes on in the background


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
