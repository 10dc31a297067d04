"""Whose change it is: the record of what agents changed in a turn, apart from what anyone else did."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import TypeVar

from sisyphus_agents.changes.checkpoints import Step, by_path, describe, runs, take_back
from sisyphus_agents.changes.objects import Conflict, Objects, Pair, Version
from sisyphus_agents.changes.recorder import Recorder, Turn, Window
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.config.paths import real_path
from sisyphus_agents.config.places import Places
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Change
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.workspace.files.disposable import is_disposable

T = TypeVar("T")
PATIENCE_SECONDS = 0.3  # how long a request waits for the first snapshot of a large folder


class Ledger:
    """All of its work is done in order on one thread, so whatever writes comes after the turn's checkpoint."""

    def __init__(self, places: Places, root: Path) -> None:
        self.root = root.resolve()
        self.on_change: Callable[[], None] = lambda: None
        self._recorder = Recorder(places, self.root)
        self._turn = self._recorder.turn
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._hunks: dict[Pair, str] = {}
        self._baseline: Future[list[str]] | None = None

    @property
    def problem(self) -> str:
        """Why there is no snapshot, in words for the user; else empty."""
        return self._recorder.problem

    def begin(self, title: str) -> None:
        """Returns at once."""
        self._turn, self._hunks = Turn(title), {}
        self._thread.submit(self._recorder.begin, self._turn)

    async def end(self) -> None:
        self._recorder.snapshots.quitting = asyncio.get_running_loop().is_closed
        if self._recorder.quiet:  # an answer does not wait for a checkpoint that it never needed
            self._thread.submit(self._recorder.end)
        else:
            await self.run(Recorder.end)
        self._thread.submit(self._recorder.tidy)

    async def run(self, work: Callable[[Recorder], T]) -> T:
        """Runs on the ledger's thread, to its end even if the caller is cancelled."""

        def job() -> T:
            steps = self._recorder.turn.steps
            known = len(steps)
            try:
                return work(self._recorder)
            finally:
                if len(steps) != known and not loop.is_closed():
                    loop.call_soon_threadsafe(self.on_change)

        loop = asyncio.get_running_loop()
        return await asyncio.shield(loop.run_in_executor(self._thread, job))

    @asynccontextmanager
    async def editing(self, path: Path, by: str) -> AsyncIterator[None]:
        """Around a file tool's write. Refused if the file as it stands cannot be kept."""
        name = self._recorder.name(path)
        try:
            try:
                await self.run(lambda recorder: recorder.start_write(name, by))
            except OSError as error:
                raise Refusal(
                    f"{name} was not changed, because it could not be checkpointed: {error}. Tell the user."
                ) from None
            yield
        finally:
            await self.run(lambda recorder: recorder.finish_write(name, by))

    def command(self, by: str) -> AbstractAsyncContextManager[None]:
        """Around a foreground command that may write."""
        return self._during(Window("command", by))

    def background(self, by: str) -> AbstractAsyncContextManager[None]:
        """Open while a job or a terminal runs."""
        return self._during(Window("background", by))

    def checking(self) -> AbstractAsyncContextManager[None]:
        """Around the program's own check, whose new files are no part of the tree."""
        return self._during(Window("check"))

    async def tree(self) -> str:
        """The hash of the workspace as it stands; empty with no snapshot."""
        snapshot = await self.run(Recorder.observe)
        return snapshot.tree if snapshot else ""

    async def changes(self) -> tuple[Change, ...]:
        """The agents' net changes in the current or just ended turn."""
        if self._recorder.quiet and not self._turn.steps:
            return ()
        return tuple(describe(*row) for row in await self.run(self._net))

    async def texts(self, path: str) -> tuple[bytes | None, bytes | None]:
        """A file without and with the agents' change."""

        def read(recorder: Recorder) -> tuple[bytes | None, bytes | None]:
            objects, steps = recorder.objects, [step for step in recorder.turn.steps if encodable(step.path) == path]
            old, new = _sides(objects, steps, recorder.capture(steps[0].path if steps else path))
            return objects.get(old) if old else None, objects.get(new) if new else None

        return await self.run(read)

    async def diff(self, path: str = "") -> str:
        """The turn's changes to one file, or to all, as a unified diff."""
        patches = []
        for steps, (old, new), hunks in await self.run(self._net):
            name = encodable(steps[0].path)
            if path in ("", name):
                modes = (
                    f"old mode {old.mode:o}\nnew mode {new.mode:o}\n" if old and new and old.mode != new.mode else ""
                )
                left, right = f"a/{name}" if old else os.devnull, f"b/{name}" if new else os.devnull
                patches.append(f"diff --git a/{name} b/{name}\n{modes}--- {left}\n+++ {right}\n{hunks}")
        return "".join(patches)

    async def foreign(self) -> list[str]:
        """The paths that someone else changed since this was last asked."""

        def collect(recorder: Recorder) -> list[str]:
            recorder.observe()
            paths, recorder.foreign = sorted(map(encodable, recorder.foreign)), set()
            return paths

        if self._baseline is None:
            self._baseline = self._thread.submit(collect, self._recorder)
            return []
        ready, _ = await asyncio.wait([asyncio.wrap_future(self._baseline)], timeout=PATIENCE_SECONDS)
        return await self.run(collect) if ready else []

    async def unheld(self, paths: Sequence[Path]) -> list[Path]:
        """The files that no checkpoint holds, and the folders with such a file."""

        def look(recorder: Recorder) -> list[Path]:
            snapshot = recorder.observe()
            return [path for path in paths if not holds(recorder, snapshot, path)]

        def holds(recorder: Recorder, snapshot: Snapshot | None, path: Path) -> bool:
            real = Path(os.path.realpath(path.parent), path.name) if path.is_symlink() else real_path(path)
            if not real.is_relative_to(self.root) or ".git" in real.relative_to(self.root).parts:
                return str(real) in recorder.turn.latest
            name = str(real.relative_to(self.root))
            if name in recorder.turn.latest:
                return True
            if not snapshot or snapshot.skips(name):
                return False
            if real.is_symlink() or not real.is_dir():
                return True
            inside = [skip for skip in snapshot.skipped if name == "." or skip.startswith(name + "/")]
            if not all(skip in recorder.turn.latest or is_disposable(skip) for skip in inside):
                return False
            return not any(".git" in (*folders, *files) for _, folders, files in os.walk(real))

        return await self.run(look) if paths else []

    def touched(self, by: str) -> list[str]:
        return sorted({encodable(step.path) for step in tuple(self._turn.steps) if step.by == by})

    @asynccontextmanager
    async def _during(self, window: Window) -> AsyncIterator[None]:
        try:
            await self.run(lambda recorder: recorder.open(window))
            yield
        finally:
            await self.run(lambda recorder: recorder.close(window))

    def _net(self, recorder: Recorder) -> list[tuple[list[Step], Pair, str]]:
        if any(window.kind == "background" for window in recorder.windows):
            recorder.observe()
        turn, cache = recorder.turn, self._hunks
        rows = [
            (steps, _sides(recorder.objects, steps, turn.latest[path])) for path, steps in by_path(turn.steps).items()
        ]
        rows = [(steps, pair) for steps, pair in rows if pair[0] != pair[1]]
        missing = [pair for _, pair in rows if pair not in cache]
        cache.update(zip(missing, recorder.objects.hunks(missing), strict=True))
        return [(steps, pair, cache[pair]) for steps, pair in rows]


def _sides(objects: Objects, steps: list[Step], current: Version | None) -> Pair:
    try:
        return take_back(objects, steps, current), current
    except Conflict:
        joined = runs(steps)
        return joined[0][0], joined[-1][1]
