"""Carries out the commands of the diff view, one at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from sisyphus_agents.changes.objects import Conflict
from sisyphus_agents.changes.recorder import Recorder
from sisyphus_agents.engine import committing
from sisyphus_agents.engine.reviewing import is_hidden, refusing, scopes_of
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.diffs import Hunk
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip, encodable, fenced
from sisyphus_agents.review import reverts
from sisyphus_agents.review.staging import StagedFile

_TOLD_BYTES = 3_000  # of a reverted hunk


class _Revert(NamedTuple):
    done: reverts.Reverted
    name: str
    message: int  # that tells the agent of it


class Reviewing:
    def __init__(self, hub: Hub, files_moved: Callable[[], None]) -> None:
        self._hub, self._runtime, self._ledger = hub, hub.runtime, hub.runtime.workspace.ledger
        self._files_moved = files_moved
        self._reverts: list[_Revert] = []
        self._commit: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    def start(self, command: cmd.ReviewCommand) -> Awaitable[None]:
        """It runs to its end even if whoever waits for it goes."""
        if self._commit and not self._commit.done():  # its hooks may take minutes, which no key should wait for
            raise Refusal("A commit is under way. Try again once it has ended.")
        task = asyncio.create_task(self._carry_out(command))
        self._runtime.tasks.add(task)
        task.add_done_callback(self._runtime.tasks.discard)
        self._commit = task if isinstance(command, cmd.Commit) else None
        return asyncio.shield(task)

    async def _carry_out(self, command: cmd.ReviewCommand) -> None:
        async with self._lock:
            try:
                match command:
                    case cmd.RevertHunks():
                        await self._revert(command)
                    case cmd.TakeBackRevert():
                        await self._bring_back()
                    case cmd.StageHunks():
                        await self._stage(command)
                    case cmd.Commit():
                        self._hub.turns.require_rest()
                        await committing.commit(self._runtime, command)
            finally:
                self._files_moved()

    async def _revert(self, command: cmd.RevertHunks) -> None:
        runtime, name = self._runtime, encodable(command.file.path)

        def work(recorder: Recorder) -> tuple[reverts.Reverted, list[Hunk]]:
            scopes = scopes_of(runtime)
            change = scopes.comparison(command.scope, command.file.path, command.file.old_path)
            parts = change.pick(command.hunks)
            return reverts.revert(recorder, scopes.stored, change, parts), [part.hunk for part in parts]

        with refusing(f"{name} was not reverted"):
            done, hunks = await self._ledger.run(work)
        shown = "" if is_hidden(runtime, command.file.path) else f"\n{fenced(_patch(hunks), 'diff')}"
        told = f"The user reviewed {name} and reverted this change to it. Do not make it again unless they ask."
        runtime.tell(MAIN, "context", told + shown)
        self._reverts.append(_Revert(done, name, runtime.state.last_id))
        await self._announce()

    async def _bring_back(self) -> None:
        runtime, logged = self._runtime, self._ledger.history.edits
        runtime.journal.catch_up()  # an undo may have been run from another terminal
        self._reverts = [one for one in self._reverts if not logged[one.done.logged_at].taken_back]
        if not self._reverts:
            raise Refusal("There is no revert to take back.")
        done, name, message = self._reverts[-1]
        try:
            with refusing(f"{name} stays as it is"):
                await self._ledger.run(lambda recorder: reverts.bring_back(recorder, scopes_of(runtime).stored, done))
        except Conflict:
            self._reverts.pop()
            raise Refusal(f"{name} stays as it is: those lines have changed again since the revert.") from None
        self._reverts.pop()
        if message in runtime.state.threads[MAIN].inbox:
            runtime.emit(ev.MessageWithdrawn(MAIN, message))
        else:
            runtime.tell(MAIN, "context", f"The user brought back the change to {name} that they last reverted.")
        await self._announce()

    async def _stage(self, command: cmd.StageHunks) -> None:
        def work() -> None:
            scopes = scopes_of(self._runtime)
            change = scopes.comparison(command.scope, command.file.path, command.file.old_path)
            parts, file = change.pick(command.hunks), StagedFile(scopes.repository(), change)
            scopes.repository().set_index(file.with_parts(parts) if command.staged else file.without_parts(parts))

        with refusing(f"{command.file.path} was not {'staged' if command.staged else 'unstaged'}"):
            await asyncio.to_thread(work)

    async def _announce(self) -> None:
        self._runtime.emit(ev.FilesChanged(await self._ledger.changes()))
        await self._hub.evidence.refresh()


def _patch(hunks: Sequence[Hunk]) -> str:
    rows = (row for hunk in hunks for row in (f"@@ line {hunk.new_start} @@ {hunk.heading}", *hunk.lines))
    return clip("\n".join(rows), _TOLD_BYTES)
