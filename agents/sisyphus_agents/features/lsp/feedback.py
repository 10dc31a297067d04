"""Brings new errors to an edit's result and to the evidence gate."""

import asyncio
import time
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.features.lsp.errors import NewError, new_errors
from sisyphus_agents.features.lsp.pool import LspPool
from sisyphus_agents.features.lsp.server import LanguageServer
from sisyphus_agents.loop.runtime import Invocation, Runtime
from sisyphus_agents.proof.findings import Ids
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Violation
from sisyphus_agents.protocol.text import at_most, encodable, headline
from sisyphus_agents.tools.base import Result
from sisyphus_agents.tools.effects import Edits
from sisyphus_agents.tools.workspace import Workspace

EDIT_SECONDS = 2.0
GATE_SECONDS = 15.0
FIRST_ANSWER_SECONDS = 6.0
_CHECK_SECONDS = 60.0
_LISTED = 10

ErrorCheck = asyncio.Task[list[NewError] | str | None]


class Feedback:
    def __init__(self, runtime: Runtime, pool: LspPool) -> None:
        self._runtime, self._pool = runtime, pool
        self._checks: dict[LanguageServer, ErrorCheck] = {}  # the latest of each
        # These two go by name, since the same program serves every folder and worktree.
        self._answered: set[str] = set()
        self._late_since: dict[str, float] = {}  # when it was asked what it has yet to answer
        self._told_agents: set[str] = set()
        self._told_user: set[str] = set()

    async def after_tool(self, invocation: Invocation, result: Result) -> Result:
        """Add to an edit's result the errors that language servers find in the edited files."""
        edited = [effect.path.resolve() for effect in invocation.effects if isinstance(effect, Edits) and result.ok]
        notes = []
        for server, paths in (await self._by_server(invocation.agent.workspace, edited)).items():
            if server.name in self._late_since:
                if server not in self._checks or self._checks[server].done():
                    self._start(server, paths)  # not waited for; an answer ends its lateness
                continue
            found = await self._wait(server, paths, EDIT_SECONDS)
            if found is None:
                notes.append(f"({server.name} is still busy. `lsp` with `diagnostics` waits for it.)")
            elif isinstance(found, list):
                notes.append(_report(server, found, invocation.agent.cwd))
            elif found not in self._told_agents:
                self._told_agents.add(found)
                notes.append(f"(Not checked for errors: {found})")
        return replace(result, text="\n\n".join(filter(None, [result.text, *notes]))) if notes else result

    async def inspect(self, paths: list[str]) -> list[Violation]:
        workspace = self._runtime.workspace
        changed = [workspace.root / path for path in paths]
        groups = await self._by_server(workspace, changed)
        each = await asyncio.gather(*(self._inspect(server, own) for server, own in groups.items()))
        return [violation for violations in each for violation in violations]

    async def _inspect(self, server: LanguageServer, paths: list[Path]) -> list[Violation]:
        allowed = GATE_SECONDS if server.name in self._answered else FIRST_ANSWER_SECONDS
        now = time.monotonic()
        found = await self._wait(server, paths, allowed - (now - self._late_since.get(server.name, now)))
        if isinstance(found, list):
            return _violations(server, [one for one in found if one.fails])
        why = found or f"{server.name} did not answer in time, and is not waited for until it does."
        if why not in self._told_user:
            self._told_user.add(why)
            self._runtime.emit(ev.Notice(f"Not checked for new errors: {why}", "warning"))
        return []

    async def _wait(self, server: LanguageServer, paths: list[Path], seconds: float) -> list[NewError] | str | None:
        """The new errors, or why the server failed, or None if it is late."""
        asked = time.monotonic()
        check = self._start(server, paths)
        await asyncio.wait([check], timeout=max(0, seconds))
        if not check.done():
            self._late_since.setdefault(server.name, asked)
            return None
        return None if check.cancelled() or check.exception() else check.result()

    def _start(self, server: LanguageServer, paths: list[Path]) -> ErrorCheck:
        self._checks[server] = self._runtime.spawn(self._check(server, paths))
        return self._checks[server]

    async def _check(self, server: LanguageServer, paths: list[Path]) -> list[NewError] | str | None:
        try:
            async with asyncio.timeout(_CHECK_SECONDS):
                found = await new_errors(server, paths)
        except TimeoutError:
            return None
        except Refusal as error:
            return str(error)
        self._answered.add(server.name)
        self._late_since.pop(server.name, None)
        return found

    async def _by_server(self, workspace: Workspace, paths: list[Path]) -> dict[LanguageServer, list[Path]]:
        groups: dict[LanguageServer, list[Path]] = {}
        for path in paths:
            ours = path.is_relative_to(workspace.root) and not path.is_symlink()
            if (
                ours
                and not workspace.secrets.is_secret(path)
                and (server := await self._pool.server_for(workspace, path))
            ):
                groups.setdefault(server, []).append(path)
        return groups


def _report(server: LanguageServer, found: list[NewError], cwd: Path) -> str:
    titles = {
        True: f"New errors, from {server.name}. Any that remain when the turn ends will fail it:",
        False: f"New findings of {server.name}, which may not know this project's setup. Mend those that are real:",
    }
    parts = []
    for fails, title in titles.items():
        if lines := [_line(one, cwd) for one in found if one.fails == fails]:
            parts += [title, *at_most(_LISTED, lines)]
    return encodable("\n".join(parts))


def _line(found: NewError, cwd: Path) -> str:
    return f"{seen_from(cwd, found.path)}:{found.error.line}: {headline(found.error.message, 300)}"


def _violations(server: LanguageServer, found: list[NewError]) -> list[Violation]:
    violations, ids = [], Ids()
    for one in found:
        path, error = str(one.path.relative_to(server.workspace.root)), one.error
        id = ids.of(f"{path}\n{error.code}\n{error.message}\n{error.source}")
        violations.append(Violation(id, f"new error ({server.name})", path, error.line, headline(error.message, 200)))
    return violations
