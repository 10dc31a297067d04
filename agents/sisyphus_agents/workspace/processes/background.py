"""All that runs on while no call waits for it, as the user sees it: jobs, busy terminals and leftovers."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from sisyphus_agents.workspace.processes.output import Output
from sisyphus_agents.workspace.processes.process import Process

_KEPT_ENDED = 3
# The kernel announces no new listener. Most servers open theirs early, so the looks grow rare.
_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.3, 5.0


@dataclass(eq=False)
class Lasting:
    id: str
    owner: str
    command: str
    process: Process
    output: Output
    over: asyncio.Event
    started: float = field(default_factory=time.time)
    ended: float | None = None
    exit_code: int | None = None
    ports: tuple[int, ...] = ()
    is_stopped: bool = False


class Background:
    def __init__(self) -> None:
        self.all: dict[str, Lasting] = {}
        self.on_change: Callable[[], None] = lambda: None
        self._named: Counter[str] = Counter()

    def new_id(self, kind: str) -> str:
        self._named[kind] += 1
        return f"{kind}-{self._named[kind]}"

    def running(self) -> list[Lasting]:
        return [one for one in self.all.values() if one.ended is None and not one.over.is_set()]

    async def follow(self, one: Lasting, exit_code: Callable[[], int | None], ports: Callable[[int], set[int]]) -> None:
        """Until it is over. `ports` is given its supervisor's id, and may block."""

        def changed() -> None:
            self.on_change()

        async def look() -> None:
            pause = _FIRST_LOOK_SECONDS
            while True:
                await asyncio.sleep(pause)
                pause = min(_LAST_LOOK_SECONDS, pause * 1.25)
                if (found := tuple(sorted(await asyncio.to_thread(ports, one.process.pid)))) != one.ports:
                    one.ports = found
                    changed()

        one.output.watchers.add(changed)
        changed()
        looking = asyncio.create_task(look())
        try:
            await one.over.wait()
        finally:
            looking.cancel()
        one.output.watchers.discard(changed)
        one.ended, one.exit_code, one.ports = time.time(), exit_code(), ()
        one.output = one.output.copy_of_recent()  # a terminal goes on to other commands
        one.is_stopped |= one.process.killed
        ended = sorted((other.ended, id) for id, other in self.all.items() if other.ended)
        for _, id in ended[:-_KEPT_ENDED]:
            del self.all[id]
        changed()


def commands_under(supervisor: int) -> list[str]:
    """Return the command lines of its descendants that have no child, which do the work. Blocks."""
    import psutil

    commands = []
    with suppress(psutil.Error):
        descendants = psutil.Process(supervisor).children(recursive=True)
        for process in descendants:
            with suppress(psutil.Error):
                if not process.children():
                    commands.append(" ".join(process.cmdline()))
    return list(filter(None, commands))


def ports_under(supervisor: int) -> set[int]:
    """Those that its descendants listen on, in our own network. Blocks."""
    import psutil

    found = set()
    with suppress(psutil.Error):
        for child in psutil.Process(supervisor).children(recursive=True):
            with suppress(psutil.Error, OSError):
                found |= {one.laddr.port for one in child.net_connections("tcp") if one.status == "LISTEN"}
    return found
