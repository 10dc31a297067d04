"""OAuth for remote servers. A session only uses and renews a login; making one takes the user's own command."""

import asyncio
from collections.abc import Awaitable, Callable

import httpx2
from mcp.client.oauth import (
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    UserAuth,
    authorize_in_browser,
)

from sisyphus_agents.config.places import Places
from sisyphus_agents.features.mcp.definitions import Definition
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.providers.network_faults import certificate_fault
from sisyphus_agents.providers.transport import http_client

_SECONDS = 30


def has_own_token(server: Definition) -> bool:
    return any(name.lower() == "authorization" for name in server.table.headers)


async def saved_login(places: Places, server: Definition) -> UserAuth | None:
    """Logins are kept by address, so a project that reuses a server's name gets nobody's token."""
    if has_own_token(server) or not places.logins.exists():
        return None
    auth = _auth(places, server)
    return auth if await auth.get_tokens() else None


async def log_in(places: Places, server: Definition, show: Callable[[str], Awaitable[None]]) -> None:
    """`show` gets the address to open in a browser. Raises UsageError or Refusal."""
    if has_own_token(server):
        raise UsageError(f"{server.name} has an Authorization header in {server.where}. Take it out to log in.")
    try:
        await authorize_in_browser(_auth(places, server), await _challenge(server), open_url=show)
    except PreRegistrationRequiredError:
        raise Refusal(
            f"{server.name} takes only clients that were registered beforehand. Give a token in its headers."
        ) from None
    except (OAuthError, httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        why = certificate_fault(error) or headline(server.scrubbed(str(error)) or type(error).__name__, 300)
        raise Refusal(f"Could not log in to {server.name}: {why}") from None


async def log_out(places: Places, server: Definition) -> bool:
    """Whether there was a login."""
    auth = _auth(places, server)
    if not (places.logins.exists() and await auth.get_tokens()):
        return False
    await auth.delete_tokens()
    return True


def _auth(places: Places, server: Definition) -> UserAuth:
    store = FileOAuthStore(places.logins, encryption_key=None)
    app = OAuthApp("sisyphus-tui", store=store, http_client_factory=http_client)
    return app.auth(server.table.url, user_id="local")


async def _challenge(server: Definition) -> Challenge | None:
    """A refusal says where to log in, and for which scopes."""
    url, ping = server.table.url, None if server.sse else {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    headers = {"Accept": "application/json, text/event-stream"} | server.table.headers
    client = await asyncio.to_thread(http_client, timeout=_SECONDS)
    async with client, client.stream("POST" if ping else "GET", url, json=ping, headers=headers) as response:
        return Challenge.from_response(response, url)
