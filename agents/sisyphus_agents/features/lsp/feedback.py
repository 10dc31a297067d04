"""Brings new errors to an edit's result and to the evidence gate."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.paths import seen_from
from sisyphus_agents.evidence.violations import Ids
from sisyphus_agents.features.lsp.errors import NewError, new_errors
from sisyphus_agents.features.lsp.pool import Pool
from sisyphus_agents.features.lsp.server import Server
from sisyphus_agents.loop.runtime import Invocation, Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Change, Violation
from sisyphus_agents.protocol.text import at_most, encodable, headline
from sisyphus_agents.tools.base import Result
from sisyphus_agents.tools.effects import Edits
from sisyphus_agents.tools.workspace import Workspace

EDIT_SECONDS = 2.0
GATE_SECONDS = 15.0
_LOOK_SECONDS = 60.0
_LISTED = 10


class Feedback:
    def __init__(self, runtime: Runtime, pool: Pool) -> None:
        self._runtime, self._pool = runtime, pool
        self._overdue: dict[Server, asyncio.Task[str]] = {}  # looks that an edit gave up waiting for
        self._told: set[str] = set()  # a server's trouble is said once to the agents, and once to the user
        self._warned: set[str] = set()

    async def after_tool(self, invocation: Invocation, result: Result) -> Result:
        edited = [effect.path.resolve() for effect in invocation.effects if isinstance(effect, Edits) and result.ok]
        notes = []
        for server, paths in (await self._by_server(invocation.agent.workspace, edited)).items():
            if server in self._overdue and not self._overdue[server].done():
                continue
            look = self._runtime.spawn(self._look(server, paths, invocation.agent.cwd))
            await asyncio.wait([look], timeout=EDIT_SECONDS)
            if not look.done():
                self._overdue[server] = look
                notes.append(f"({server.name} is still busy. `lsp` with `diagnostics` waits for it.)")
            elif not look.cancelled() and not look.exception():
                notes.append(look.result())
        return replace(result, text="\n\n".join(filter(None, [result.text, *notes]))) if notes else result

    async def inspect(self, changes: tuple[Change, ...]) -> list[Violation]:
        workspace = self._runtime.workspace
        changed = [workspace.root / change.path for change in changes if change.kind != "deleted"]
        deadline = asyncio.get_running_loop().time() + GATE_SECONDS
        violations = []
        for server, paths in (await self._by_server(workspace, changed)).items():
            try:
                async with asyncio.timeout_at(deadline):
                    found = await new_errors(server, paths)
            except (TimeoutError, Refusal) as error:
                why = str(error) or f"{server.name} did not answer in time."
                if why not in self._warned:
                    self._warned.add(why)
                    self._runtime.emit(ev.Notice(f"Not checked for new errors: {why}", "warning"))
            else:
                violations += _violations(server, [one for one in found if one.fails])
        return violations

    async def _by_server(self, workspace: Workspace, paths: list[Path]) -> dict[Server, list[Path]]:
        groups: dict[Server, list[Path]] = {}
        for path in paths:
            ours = path.is_relative_to(workspace.root) and not path.is_symlink()
            if (
                ours
                and not workspace.secrets.is_secret(path)
                and (server := await self._pool.server_for(workspace, path))
            ):
                groups.setdefault(server, []).append(path)
        return groups

    async def _look(self, server: Server, paths: list[Path], cwd: Path) -> str:
        try:
            async with asyncio.timeout(_LOOK_SECONDS):
                found = await new_errors(server, paths)
        except (TimeoutError, Refusal) as error:
            note = f"(Not checked for errors: {error})" if str(error) and str(error) not in self._told else ""
            self._told.add(str(error))
            return note
        parts = []
        for fails, title in (
            (True, f"New errors, from {server.name}. Any that remain when the turn ends will fail it:"),
            (
                False,
                f"New findings of {server.name}, which may not know this project's setup. Mend those that are real:",
            ),
        ):
            if lines := [_line(one, cwd) for one in found if one.fails == fails]:
                parts.append("\n".join([title, *at_most(_LISTED, lines)]))
        return encodable("\n".join(parts))


def _line(found: NewError, cwd: Path) -> str:
    return f"{seen_from(cwd, found.path)}:{found.error.line}: {headline(found.error.message, 300)}"


def _violations(server: Server, found: list[NewError]) -> list[Violation]:
    violations, ids = [], Ids()
    for one in found:
        path, error = str(one.path.relative_to(server.workspace.root)), one.error
        id = ids.of(f"{path}\n{error.code}\n{error.message}\n{error.source}")
        violations.append(Violation(id, f"new error ({server.name})", path, error.line, headline(error.message, 200)))
    return violations
