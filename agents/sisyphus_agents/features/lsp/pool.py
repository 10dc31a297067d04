"""A session's language servers, one for each project folder and language."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from sisyphus_agents.config.layers import Config
from sisyphus_agents.features.lsp.server import LanguageServer
from sisyphus_agents.features.lsp.servers import find, serving
from sisyphus_agents.tools.workspace import Workspace

_KEPT = 8


class LspPool:
    def __init__(self, config: Config) -> None:
        self.config = config
        self._servers: dict[tuple[Path, str], LanguageServer] = {}  # the last used comes last

    async def server_for(self, workspace: Workspace, path: Path) -> LanguageServer | None:
        if not serving(self.config, path):
            return None
        sandboxed = bool(await workspace.shell.sandbox())
        if not (found := await asyncio.to_thread(find, self.config, workspace.root, path, sandboxed)):
            return None
        key = found.folder, found.kind.name
        server = self._servers.pop(key) if key in self._servers else LanguageServer(found, workspace)
        self._servers[key] = server
        spare = list(self._servers.values())[:-_KEPT]
        await _stop_idle([*spare, *(one for one in self._servers.values() if not one.folder.is_dir())])
        return server

    async def leave(self, workspace: Workspace) -> None:
        await _stop_idle(server for server in self._servers.values() if server.workspace.root == workspace.root)

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self._servers.values()))


async def _stop_idle(servers: Iterable[LanguageServer]) -> None:
    """Each starts again when it is next needed."""
    for server in list(servers):
        if not server.lock.locked():
            async with server.lock:
                await server.close()
