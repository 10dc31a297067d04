"""One MCP server: its connection, which is made again when it has been lost, and what it offers."""

import asyncio
import contextlib
import re
import shlex
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, TypeVar

import httpx2
from mcp.client import ClientSession, MCPMessage, SendNext
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types.methods import validate_server_result
from pydantic import ValidationError

from mcp import Client, types
from sisyphus_agents.config.files import faults
from sisyphus_agents.config.layers import Config
from sisyphus_agents.features.mcp.definitions import Definition
from sisyphus_agents.features.mcp.logins import has_own_token
from sisyphus_agents.features.mcp.transports import Channel
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import clip, count, headline
from sisyphus_agents.providers.network_faults import certificate_fault
from sisyphus_agents.workspace.shell import Shell

T = TypeVar("T")
START_SECONDS = 60.0  # a first start may download the server
_PAGES = 200
_LAST_ANSWERS_SECONDS = 2  # for the other calls in an expired session to be refused too
# The protocol asks for HTTP 404, but many servers refuse a session that they do not know with 400 and such words.
_UNKNOWN_SESSION = re.compile(
    r"(invalid|no valid|unknown|expired).{0,20}session|session.{0,30}(not found|expired)|server not initialized", re.I
)


class _SessionExpired(Exception):
    """The server did not run the call, because it no longer knows the session."""


class McpServer:
    def __init__(self, definition: Definition, shell: Shell, config: Config) -> None:
        self.name, self.table = definition.name, definition.table
        self.tools: list[types.Tool] = []
        self.malformed: set[str] = set()  # the tools that are left out, as they break the protocol
        self.instructions = ""
        self.failure = ""  # why it is not connected, and how to mend that
        self.settled = asyncio.Event()  # it has connected or failed
        self.on_change: Callable[[McpServer], None] = lambda server: None
        self._definition, self._shell, self._config = definition, shell, config
        self._client: Client | None = None
        self._closed = False
        self._calls: set[asyncio.Future[None]] = set()  # each is done once its call has ended
        self._stale = asyncio.Event()  # its tools have changed
        self._connect()

    @property
    def status(self) -> str:
        if self.failure or not self._client:
            return self.failure or "starting"
        left_out = f"; left out as malformed: {headline(', '.join(sorted(self.malformed)), 200)}"
        return f"connected, {count(len(self.tools), 'tool')}{left_out if self.malformed else ''}"

    async def ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """Raises Refusal. Cancelling this cancels the request at the server."""
        with contextlib.suppress(_SessionExpired):
            return await self._ask_once(request)
        try:
            return await self._ask_once(request)
        except _SessionExpired:
            raise Refusal(
                f"The MCP server {self.name} forgets each session at once, so the call did not run. "
                "Go on without it, and say so."
            ) from None

    async def resources(self) -> list[types.Resource]:
        if not (self._client and self._client.server_capabilities.resources):
            return []
        return await self.ask(lambda client: _every_page(client.list_resources, lambda page: page.resources))

    async def close(self) -> None:
        self._closed = True
        self.on_change = lambda server: None
        if self._client:
            self._line.ended.set()
        elif not self._line.ended.is_set():  # a second cancellation would cut its clean-up short
            async with self._line.spawning:
                self._task.cancel()
        await asyncio.wait([self._task])

    async def _ask_once(self, request: Callable[[Client], Awaitable[T]]) -> T:
        if self._task.done():
            self._connect()
        await self.settled.wait()
        if not (client := self._client):
            raise Refusal(f"The MCP server {self.name} {self.failure or 'has stopped.'} Go on without it, and say so.")
        line = self._line
        try:
            return await self._call(request, client, line)
        except TimeoutError:
            raise Refusal(
                f"The MCP server {self.name} gave no answer in {self.table.timeout:g} s, so the call was cancelled. "
                "It may have acted all the same. Ask for less, or go on without it."
            ) from None
        except ConnectionClosedError:
            raise Refusal(
                f"The MCP server {self.name} {await self._why_lost(line)} The call may have acted all the same. "
                "Another call connects again; if that fails too, go on without it."
            ) from None
        except AuthorizationRequiredError:
            raise Refusal(f"The MCP server {self.name} {self._login_advice} Tell the user.") from None
        except ValidationError as error:
            raise Refusal(
                f"The MCP server {self.name} gave an answer that breaks the protocol ({faults(error)[0]}). "
                "The call may have acted all the same. Go on without it, and say so."
            ) from None
        except (MCPError, OAuthError, RuntimeError) as error:
            said = clip(self._definition.scrubbed(str(error)), 4_000)
            raise Refusal(f"The MCP server {self.name} failed: {said}\nMend the call, or go on without it.") from None

    async def _call(self, request: Callable[[Client], Awaitable[T]], client: Client, line: Channel) -> T:
        try:
            with self._counted():
                async with asyncio.timeout(self.table.timeout):
                    return await request(client)
        except MCPError as error:
            is_refused = line.status == 400 and _UNKNOWN_SESSION.search(str(error))
            if not (isinstance(error, SessionNotFoundError) or is_refused):
                raise
        await self._renew(line)
        raise _SessionExpired

    async def _why_lost(self, line: Channel) -> str:
        if line.expired:
            return "forgot its session during the call."
        line.ended.set()
        await asyncio.wait([self._task])
        return self.failure

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        ended = asyncio.get_running_loop().create_future()
        self._calls.add(ended)
        try:
            yield
        finally:
            self._calls.remove(ended)
            ended.set_result(None)

    async def _renew(self, line: Channel) -> None:
        """Have an expired session replaced. Calls that come meanwhile wait for the new one."""
        if line.expired or line.ended.is_set():
            return
        line.expired = True
        self.settled.clear()
        try:
            # A call that is cut off might have acted, so it could not be sent again.
            if self._calls:
                await asyncio.wait(self._calls, timeout=_LAST_ANSWERS_SECONDS)
        finally:
            line.ended.set()

    def _connect(self) -> None:
        self.failure = ""
        self.settled.clear()
        self._line = Channel(self._definition, self._shell, self._config)
        self._task = asyncio.create_task(self._hold())

    async def _hold(self) -> None:
        cause = await self._serve_any_version()
        while self._line.expired and not self._closed:
            self._line = Channel(self._definition, self._shell, self._config)
            cause = await self._serve_any_version()
        self.failure = self._explain(cause)
        self.settled.set()
        self.on_change(self)

    async def _serve_any_version(self) -> BaseException | None:
        """The handshake goes first: many servers ignore the newer `server/discover`, or exit on it."""
        cause = await self._serve("legacy")
        refused = isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError)
        if refused and not (self.settled.is_set() or self._closed or self._line.expired):
            self._line = Channel(self._definition, self._shell, self._config)
            cause = await self._serve("auto")
        return cause

    async def _serve(self, mode: str) -> BaseException | None:
        """Gives what ended the connection. The SDK's contexts must be entered and left by one task."""
        # An answer that breaks the tool's own output schema is still of use to a model.
        client = Client(
            self._line.open(),
            mode=mode,
            message_handler=self._hear,
            middleware=[self._sift],
            cache=None,
            validate_tool_results=False,
        )
        try:
            async with asyncio.timeout(START_SECONDS) as start, client:
                await self._list_tools(client)
                start.reschedule(None)
                self._client, self.instructions = client, client.instructions or ""
                self.settled.set()
                following = asyncio.create_task(self._follow(client))
                try:
                    await self._line.ended.wait()
                finally:
                    self._client = None
                    following.cancel()
        except Exception as error:  # whatever a server, its network or the SDK does must cost only this server
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            return cause
        return None

    async def _list_tools(self, client: Client) -> None:
        if client.server_capabilities.tools is not None:
            self.malformed.clear()
            tools = await _every_page(client.list_tools, lambda page: page.tools)
            self.tools = list({tool.name: tool for tool in tools}.values())
        self.on_change(self)

    async def _sift(self, message: MCPMessage[ClientSession], call_next: SendNext) -> dict[str, Any]:
        """The SDK judges a page of tools as a whole, so one malformed tool would cost all the others."""
        page = await call_next(message)
        if message.method != "tools/list" or not isinstance(page.get("tools"), list):
            return page
        sound, version = [], message.context.protocol_version
        assert version  # the handshake comes before any listing
        for tool in page["tools"]:
            try:
                validate_server_result(message.method, version, page | {"tools": [tool]})
                sound.append(tool)
            except ValidationError:
                self.malformed.add(str(tool.get("name") if isinstance(tool, dict) else tool))
        return page | {"tools": sound}

    async def _hear(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _follow(self, client: Client) -> None:
        while await self._stale.wait():
            self._stale.clear()
            try:
                await self._list_tools(client)
            except (MCPError, OAuthError, ValidationError):
                continue  # the list that we have stays in use

    @property
    def _login_advice(self) -> str:
        return f"needs a login: run `sisyphus mcp login {shlex.quote(self.name)}` in a terminal."

    def _explain(self, cause: BaseException | None) -> str:
        line, advice = self._line, f"Check it in {self._definition.where}."
        if isinstance(cause, AuthorizationRequiredError) or line.status in (401, 403):
            refused = f"refused access (HTTP {line.status if line.status == 403 else 401})"
            if has_own_token(self._definition):
                return f"{refused}. Its headers need a valid token. {advice}"
            return f"{refused}, and {self._login_advice} If it has no OAuth, give a token in its headers. {advice}"
        if cause and (fault := certificate_fault(cause)):
            return f"cannot be reached. {fault}"
        last_words = _reason_in(self._definition.scrubbed(line.stderr.decode(errors="replace")))
        return f"{self._what_happened(cause)}{f' ({headline(last_words, 200)})' if last_words else ''}. {advice}"

    def _what_happened(self, cause: BaseException | None) -> str:
        if isinstance(cause, TimeoutError):
            return f"did not start within {START_SECONDS:g} s"
        if self._line.status >= 400:
            return f"answered HTTP {self._line.status}"
        if cause is None or isinstance(cause, ConnectionClosedError):
            return "has stopped"
        said = headline(self._definition.scrubbed(str(cause)), 200) or type(cause).__name__
        return f"{'cannot be reached' if isinstance(cause, httpx2.TransportError) else 'failed'} ({said})"


def _reason_in(stderr: str) -> str:
    """A stack trace has its reason at the end in Python, and near the start in Node."""
    lines = stderr.strip().splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    return (errors or lines or [""])[-1]


async def _every_page(fetch: Callable[..., Awaitable[Any]], items: Callable[[Any], list[T]]) -> list[T]:
    found: list[T] = []
    cursor, asked = None, set[str | None]()
    while cursor not in asked and len(asked) < _PAGES:  # the last page's cursor is None, as was the first's
        asked.add(cursor)
        page = await fetch(cursor=cursor)
        found += items(page)
        cursor = page.next_cursor or None
    return found
