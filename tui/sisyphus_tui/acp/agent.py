"""The protocol's methods, each handed to the session that it names."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from msgspec.structs import replace

import acp
from acp import RequestError, schema
from sisyphus_agents.client.client import Client
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.schema import McpServer
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import Refusal, SetupNeeded, UsageError
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.acp import login, settings
from sisyphus_tui.acp.link import Link
from sisyphus_tui.acp.prompts import Block

_CAPABILITIES = schema.AgentCapabilities(
    load_session=True,
    mcp_capabilities=schema.McpCapabilities(http=True),
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(), close=schema.SessionCloseCapabilities()
    ),
)
_INVALID, _NOT_FOUND, _LOGIN_NEEDED = -32602, -32002, -32000


class AcpAgent:
    def __init__(self, options_in: Callable[[str | None], Options], folders: Client) -> None:
        """`folders` answers what needs no session."""
        self._options_in, self._folders = options_in, folders
        self._links: dict[str, Link] = {}

    def on_connect(self, client: acp.Client) -> None:
        self._client = client
        sys.stdout = sys.stderr  # the connection has its own descriptor, which a stray print must not reach

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        about = schema.Implementation(name="sisyphus-tui", title="Sisyphus", version=version("sisyphus-tui"))
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=_CAPABILITIES,
            agent_info=about,
            auth_methods=login.methods(client_capabilities),
        )

    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        if not login.is_method(method_id):
            raise RequestError(_INVALID, f"There is no way to log in called {headline(method_id)!r}.")
        with _told():
            await self._folders.ask(q.CheckReady(), self._options_in(None))
        return schema.AuthenticateResponse()

    async def new_session(self, cwd: str, mcp_servers: list[Any], **_: Any) -> schema.NewSessionResponse:
        with _told():
            link = await self._open(self._options_in(cwd), mcp_servers)
        return schema.NewSessionResponse(
            session_id=link.session.id, modes=settings.modes(link.view), config_options=link.options()
        )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any], **_: Any
    ) -> schema.LoadSessionResponse:
        with _told():
            options = self._options_in(cwd)
            if all(info.id != session_id for info in await self._folders.ask(q.StoredSessions(), options)):
                raise RequestError(_NOT_FOUND, f"{options.cwd} has no session {headline(session_id)!r}.")
            if earlier := self._links.pop(session_id, None):
                await earlier.close()
            # A session keeps the preset and the model that it had.
            link = await self._open(replace(options, resume=session_id, preset=None, model=None), mcp_servers)
        return schema.LoadSessionResponse(modes=settings.modes(link.view), config_options=link.options())

    async def list_sessions(self, cwd: str | None = None, **_: Any) -> schema.ListSessionsResponse:
        with _told():
            options = self._options_in(cwd)
        rows = [
            schema.SessionInfo(
                session_id=info.id,
                cwd=cwd or str(options.cwd),
                title=info.title,
                updated_at=datetime.fromtimestamp(info.updated, UTC).isoformat(),
            )
            for info in await self._folders.ask(q.StoredSessions(), options)
            if not info.problem
        ]
        return schema.ListSessionsResponse(sessions=rows)

    async def close_session(self, session_id: str, **_: Any) -> None:
        await self._link(session_id).close()
        self._links.pop(session_id, None)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        with _told():
            return await self._link(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        self._link(session_id).cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("mode", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        link = self._link(session_id)
        with _told():
            await link.configure(settings.command(config_id, str(value)))
        return schema.SetSessionConfigOptionResponse(config_options=link.options())

    async def close(self) -> None:
        await asyncio.gather(*(link.close() for link in self._links.values()), self._folders.close())

    async def _open(self, options: Options, mcp_servers: list[Any]) -> Link:
        servers = {server.name: _table(server).model_dump(exclude_unset=True) for server in mcp_servers or ()}
        link = Link(await Client.opened(replace(options, mcp=servers), embedded=True), self._client)
        self._links[link.session.id] = link
        await link.start()
        return link

    def _link(self, id: str) -> Link:
        if id not in self._links:
            raise RequestError(_NOT_FOUND, f"No session {headline(id)!r} is open. Load it, or start a new one.")
        return self._links[id]


def _table(server: object) -> McpServer:
    match server:
        case schema.McpServerStdio():
            env = {one.name: one.value for one in server.env}
            return McpServer(command=server.command, args=tuple(server.args), env=env)
        case schema.McpServerHttp() | schema.McpServerSse():
            return McpServer(url=server.url, headers={one.name: one.value for one in server.headers})
    return McpServer()  # which the session reports as one that it cannot start


@contextlib.contextmanager
def _told() -> Iterator[None]:
    """Editors show an error's message, so the reason goes there."""
    try:
        yield
    except SetupNeeded as error:
        raise RequestError(_LOGIN_NEEDED, str(error)) from None
    except (Refusal, UsageError) as error:
        raise RequestError(_INVALID, str(error)) from None
