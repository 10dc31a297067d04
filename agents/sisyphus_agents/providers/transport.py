"""The HTTP client for models, MCP servers and the web. Importing it loads httpx2."""

import ssl
from typing import Any

import anyio
import httpx2

from sisyphus_agents.config.addresses import proxy_for, without_login


class _Router(httpx2.AsyncBaseTransport):
    """Chooses the proxy for each request. The library's own choice sends loopback to a proxy, and fails on socks://."""

    def __init__(self, trusted: ssl.SSLContext) -> None:
        self._trusted = trusted
        # The first transport imports the network code, which the first request would otherwise wait for.
        self._lines: dict[str | None, httpx2.AsyncHTTPTransport] = {None: httpx2.AsyncHTTPTransport(verify=trusted)}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        proxy = proxy_for(url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80))
        if proxy not in self._lines:
            try:
                self._lines[proxy] = httpx2.AsyncHTTPTransport(verify=self._trusted, proxy=proxy)
            except (ValueError, httpx2.InvalidURL):
                raise httpx2.ProxyError(
                    f"the proxy {without_login(proxy or '')} is not an http, https or socks5 address"
                ) from None
        try:
            return await self._lines[proxy].handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            if proxy:
                raise httpx2.ProxyError(f"through the proxy {without_login(proxy)}: {error}") from error
            raise

    async def aclose(self) -> None:
        for line in self._lines.values():
            await line.aclose()


def http_client(*, plain: bool = False, **options: Any) -> httpx2.AsyncClient:
    """Follows no redirect. Blocks while it loads the root certificates, unless it is for `plain` HTTP alone."""
    anyio.get_available_backends()  # imports them, which the first request would otherwise do on the event loop
    try:
        trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()
    except OSError as error:
        raise httpx2.ConnectError(f"the certificates in SSL_CERT_FILE cannot be loaded: {error.strerror}") from None
    return httpx2.AsyncClient(transport=_Router(trusted), **options)
