"""Shows the user what commands print, while they run."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.processes import CommandEnd
from sisyphus_agents.protocol.text import last_lines
from sisyphus_agents.workspace.processes.output import Output

_FRAME_SECONDS = 0.2
_LINES, _LINE_CHARS, _BYTES = 20, 300, 8_000


class Paced:
    """However often it is called, does its work once in a frame, at the frame's end."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self) -> None:
        self._timer = self._timer or asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._run)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _run(self) -> None:
        self._timer = None
        self._work()


def masked(runtime: Runtime, text: str) -> str:
    """For output that no call has returned yet, and so may hold a secret that is still unknown."""
    runtime.workspace.secrets.sources.spot(text)
    return runtime.config.mask.hide(text)


def ending_of(runtime: Runtime, output: Output) -> str:
    """Lines are cut after the masking, which a cut secret would slip through."""
    return "\n".join(line[:_LINE_CHARS] for line in last_lines(masked(runtime, output.recent(_BYTES)), _LINES))


def for_the_log(runtime: Runtime, end: CommandEnd | None) -> CommandEnd | None:
    if end is None:
        return None
    line = runtime.config.mask.hide(end.last_line).strip()[:_LINE_CHARS]
    return replace(end, last_line=line, seconds=round(end.seconds, 1))


@contextmanager
def showing(runtime: Runtime, agent: str, call_id: str) -> Iterator[Callable[[Output], None]]:
    """Gives the function to which a call hands its command's output. A script's run has nobody to show it to."""
    watched: list[Output] = []
    show = Paced(lambda: runtime.emit(ev.CallOutput(agent, call_id, ending_of(runtime, watched[-1]))))

    def watch(output: Output) -> None:
        if not runtime.options.unattended:
            watched.append(output)
            output.watchers.add(show)

    try:
        yield watch
    finally:
        show.cancel()
        for output in watched:
            output.watchers.discard(show)
