"""Lets the record of changes learn of each process that is started for a command, whoever starts it."""

from contextvars import ContextVar
from pathlib import Path
from typing import Protocol


class Onlooker(Protocol):
    async def new_write_log(self) -> Path | None:
        """Return the folder in which a process that is about to start shall record its writes, if one can be made."""

    async def count_in(self, write_log: Path | None) -> None:
        """Note that a process may write from now on. With no log, its writes cannot be seen."""


# Set around a command, since a check or a hook that runs for it starts its process several calls further down.
onlooker: ContextVar[Onlooker | None] = ContextVar("onlooker", default=None)
