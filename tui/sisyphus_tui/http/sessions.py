"""The sessions that the server holds open."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.http.envelope import Fault
from sisyphus_tui.state.view import View


class Sessions:
    def __init__(self, options_in: Callable[[str | None], Options], folders: Client) -> None:
        """`folders` answers what needs no session."""
        self.options_in, self.folders = options_in, folders
        self.open: dict[str, Client] = {}
        self._folders: dict[str, str] = {}  # of every session that has been open here
        self._changing = asyncio.Lock()  # two requests must not open one log twice
        self._stopping = False

    async def create(self, options: Options) -> Client:
        async with self._changing:
            return await self._open(options)

    async def find(self, id: str, cwd: str | None = None) -> Client:
        """Opens it, where it is only stored."""
        if session := self.open.get(id):
            return session
        async with self._changing:
            if session := self.open.get(id):
                return session
            options = self.options_in(cwd or self._folders.get(id))
            if all(info.id != id for info in await self.folders.ask(q.StoredSessions(), options)):
                message = f"{options.cwd} has no session {headline(id)!r}. For another folder's, pass its `cwd`."
                raise Fault("session-not-found", message)
            # A session keeps the preset and the model that it had.
            return await self._open(replace(options, resume=id, preset=None, model=None))

    async def close(self, id: str) -> None:
        async with self._changing:
            if not (session := self.open.pop(id, None)):
                raise Fault("session-not-found", f"No session {headline(id)!r} is open.")
            await session.close()

    async def close_all(self) -> None:
        self._stopping = True
        async with self._changing:
            await asyncio.gather(*(session.close() for session in (*self.open.values(), self.folders)))

    async def _open(self, options: Options) -> Client:
        if self._stopping:
            raise Refusal("The server is stopping.")
        session = await Client.opened(options, embedded=True)
        self.open[session.id], self._folders[session.id] = session, str(options.cwd)
        return session


async def view_of(session: Client) -> View:
    return View.of(await session.ask(q.History()))
