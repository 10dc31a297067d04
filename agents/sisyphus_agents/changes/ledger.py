"""What the rest of the engine asks of the record of changes, as async calls."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sisyphus_agents.changes import patches
from sisyphus_agents.changes.pruning import prune
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.changes.serial import SerialExecutor
from sisyphus_agents.changes.snapshots import Snapshot
from sisyphus_agents.changes.spelling import Spelling
from sisyphus_agents.changes.windows import Window
from sisyphus_agents.config.paths import real_path, seen_from
from sisyphus_agents.config.places import Places
from sisyphus_agents.project.generated import is_disposable
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.files import FileEdit, Pair, Texts
from sisyphus_agents.protocol.records import MAIN, Change
from sisyphus_agents.protocol.text import encodable
from sisyphus_agents.store.file_history import LoggedEdit
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.workspace.processes.onlooker import onlooker

T = TypeVar("T")
PATIENCE_SECONDS = 0.3  # how long a request waits for the first snapshot of a large folder
_SANDBOX_SEES_WRITES = sys.platform == "linux"


class Ledger:
    """All of its work is done in order on one thread, so whatever writes comes after the turn's checkpoint."""

    def __init__(self, places: Places, root: Path, journal: Journal) -> None:
        self.root = root.resolve()
        self.history = journal.state.files
        self.added: list[Path] = []
        self.on_change: Callable[[], None] = lambda: None
        self._recorder = Recorder(places, self.root, journal)
        self._journal = journal
        self._turn = journal.state.turn
        self._thread = SerialExecutor("ledger")
        self._hunks: dict[Pair, str] = {}
        self._baseline: Future[list[str]] | None = None

    @property
    def problem(self) -> str:
        """Why there is no snapshot, in words for the user; else empty."""
        return self._recorder.problem

    def begin(self, turn: int, title: str) -> None:
        """Returns at once."""
        self._turn = turn
        self._hunks = {}
        self._thread.submit(self._recorder.begin, turn, title)

    def watch(self, folder: Path) -> None:
        """From now on, what commands change in another folder is recorded too. Returns at once."""
        self.added.append(folder)
        self._thread.submit(self._recorder.watch, folder)

    async def end(self) -> None:
        self._recorder.snapshots.quitting = asyncio.get_running_loop().is_closed
        if self._recorder.quiet:  # an answer does not wait for a checkpoint that it never needed
            self._thread.submit(self._recorder.end)
        else:
            await self.run(Recorder.end)
        self._thread.submit(prune, self._recorder.snapshots)

    async def run(self, work: Callable[[Recorder], T]) -> T:
        """Runs on the ledger's thread, to its end even if the caller is cancelled."""

        def job() -> T:
            self._journal.catch_up()  # an undo may have been run from another terminal
            known = len(self.history.edits)
            try:
                return work(self._recorder)
            finally:
                if len(self.history.edits) != known and not loop.is_closed():
                    loop.call_soon_threadsafe(self.on_change)
                if self._recorder.destroyed and not loop.is_closed():
                    loop.call_soon_threadsafe(self._tell_of_losses)

        loop = asyncio.get_running_loop()
        return await asyncio.shield(loop.run_in_executor(self._thread, job))

    @asynccontextmanager
    async def editing(self, path: Path, by: str) -> AsyncIterator[None]:
        """Around a file tool's write. Refused if the file as it stands cannot be kept."""
        name = await asyncio.to_thread(Spelling(self.root).on_disk, seen_from(self.root, real_path(path)))
        try:
            try:
                await self.run(lambda recorder: recorder.start_write(name, by))
            except OSError as error:
                raise Refusal(
                    f"{name} was not changed, because it could not be checkpointed: {error}. Tell the user."
                ) from None
            yield
        finally:
            await self.run(lambda recorder: recorder.finish_write(name))

    def command(self, by: str, *, sandboxed: bool = False) -> AbstractAsyncContextManager[None]:
        """Return the context to hold around a foreground command that may write."""
        return self._starting(Window("command", by, expects_logs=sandboxed and _SANDBOX_SEES_WRITES))

    def checking(self) -> AbstractAsyncContextManager[None]:
        """Return the context to hold around one of the project's checks."""
        return self._starting(Window("check", MAIN))

    def starting_job(self, by: str, *, sandboxed: bool) -> AbstractAsyncContextManager[None]:
        """Return the context in which to start a job, and to enter `background` for it."""
        return self._starting(Window("background", by, expects_logs=sandboxed and _SANDBOX_SEES_WRITES))

    @asynccontextmanager
    async def background(self, by: str, write_log: Path | None = None) -> AsyncIterator[None]:
        """Hold this for as long as a job or a terminal runs on, with the log of its process."""
        window = Window("background", by)
        await self.run(lambda recorder: recorder.count_in(window, write_log))
        async with self._during(window):
            yield

    async def tree(self) -> str:
        """Names the files as they stand, but for the output of checks. Empty with no snapshot."""
        return await self.run(Recorder.fingerprint)

    async def changes(self) -> tuple[Change, ...]:
        """The agents' net changes in the current or just ended turn."""
        if self._recorder.quiet and not self._edits():
            return ()
        return tuple(patches.describe(*row) for row in await self.run(self._net))

    async def diff(self, path: str = "") -> str:
        """The turn's changes to one file, or to all."""
        rows = [(edits[0].path, pair, body) for edits, pair, body in await self.run(self._net)]
        return "".join(patches.readable_diff(*row) for row in rows if path in ("", encodable(row[0])))

    async def unproved(self, wanted: Callable[[str], bool] = bool) -> Texts:
        """Each file without and with the agents' changes since the last `verified`."""

        def read(recorder: Recorder) -> Texts:
            recorder.note_commits()
            return _texts(recorder, self.history.unproved(recorder.objects.horizon()), wanted)

        return await self.run(read)

    async def latest_work(self) -> Texts:
        """Each file without and with the agents' changes in the last turn that changed any."""

        def read(recorder: Recorder) -> Texts:
            turns = reversed(self.history.turns_since(recorder.objects.horizon()))
            return _texts(recorder, next((turn.edits for turn in turns if patches.agents_work(turn.edits)), []), bool)

        return await self.run(read)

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
        """The files that a checkpoint may lack, and the folders with such a file."""

        def look(recorder: Recorder) -> list[Path]:
            snapshot = recorder.observe()
            return [path for path in paths if not _holds(recorder, snapshot, path)]

        return await self.run(look) if paths else []

    def touched(self, by: str) -> list[str]:
        edits = [one.edit for one in self._edits() if one.edit.by == by]
        return sorted({encodable(edit.path) for edit in edits if edit.how != "check" and not edit.ignored})

    def _edits(self) -> list[LoggedEdit]:
        turn = self.history.turns.get(self._turn)
        return turn.edits[:] if turn else []

    @asynccontextmanager
    async def _during(self, window: Window) -> AsyncIterator[None]:
        try:
            await self.run(lambda recorder: recorder.open(window))
            yield
        finally:
            await self.run(lambda recorder: recorder.close(window))

    @asynccontextmanager
    async def _starting(self, window: Window) -> AsyncIterator[None]:
        """Every process that is started inside counts as the window's."""
        async with self._during(window):
            outer = onlooker.set(_Onlooker(self, window))
            try:
                yield
            finally:
                onlooker.reset(outer)

    def _tell_of_losses(self) -> None:
        destroyed = self._recorder.destroyed
        while destroyed:
            self._journal.emit(ev.Notice(encodable(f"Undo cannot bring this back: {destroyed.pop(0)}"), "warning"))

    def _net(self, recorder: Recorder) -> list[tuple[list[FileEdit], Pair, str]]:
        if any(window.how == "background" for window in recorder.windows):
            recorder.observe()
        objects, cache = recorder.objects, self._hunks
        horizon = objects.horizon()
        work = patches.agents_work(one for one in self._edits() if one.at >= horizon)
        pairs = patches.net_changes(objects, work)
        missing = [pair for pair in pairs.values() if pair not in cache]
        cache.update(zip(missing, patches.hunks(objects, missing), strict=True))
        return [(work[path], pair, cache[pair]) for path, pair in pairs.items()]


@dataclass
class _Onlooker:
    ledger: Ledger
    window: Window

    async def new_write_log(self) -> Path | None:
        return None if self.window.is_closing else await self.ledger.run(Recorder.new_write_log)

    async def count_in(self, write_log: Path | None) -> None:
        await self.ledger.run(lambda recorder: recorder.count_in(self.window, write_log))


def _holds(recorder: Recorder, snapshot: Snapshot | None, path: Path) -> bool:
    """Say whether undo could bring back a file, or all of a folder. `snapshot` is the workspace's."""
    real = Path(os.path.realpath(path.parent), path.name) if path.is_symlink() else real_path(path)
    if recorder.follows(seen_from(recorder.root, real)):
        return True
    snapshots = [(recorder.root, snapshot), *((folder.root, folder.seen) for folder in recorder.added)]
    for root, own in snapshots:
        if real.is_relative_to(root):
            return own is not None and _is_in_snapshot(recorder, own, root, real)
    return False


def _is_in_snapshot(recorder: Recorder, snapshot: Snapshot, root: Path, real: Path) -> bool:
    """Return whether a file, or all of value in a folder, could be restored if it were deleted now."""
    name = seen_from(root, real)
    if ".git" in name.split("/") or snapshot.skips(name):
        return False
    if real.is_symlink() or not real.is_dir():
        return True
    inside = [skip for skip in snapshot.skipped if name == "." or skip.startswith(name + "/")]
    if not all(recorder.follows(seen_from(recorder.root, root / skip)) or is_disposable(skip) for skip in inside):
        return False
    return not any(".git" in (*folders, *files) for _, folders, files in os.walk(real))


def _texts(recorder: Recorder, logged: Sequence[LoggedEdit], wanted: Callable[[str], bool]) -> Texts:
    objects, texts = recorder.objects, {}
    for path, edits in patches.agents_work(logged).items():
        if wanted(path):
            old, new = patches.sides(objects, edits, recorder.capture(path))
            if old != new:
                texts[encodable(path)] = objects.get(old.blob) if old else None, objects.get(new.blob) if new else None
    return texts
