"""One HTTP request, bounded in size and time, that carries no key or cookie of ours."""

import asyncio
import importlib
import ipaddress
from collections.abc import Container
from typing import TYPE_CHECKING, Any

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.providers.network_faults import certificate_fault

if TYPE_CHECKING:
    import httpx2

SECONDS = 30.0
PAGE_BYTES = 5_000_000
PDF_BYTES = 30_000_000
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; sisyphus-tui)",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
}


class Download(Data, frozen=True):
    status: int
    location: str = ""  # of a redirect, as it was given
    media_type: str = ""
    charset: str | None = None  # as the header names it
    encoding: str = "utf-8"
    data: bytes = b""

    @property
    def is_pdf(self) -> bool:
        return self.data.startswith(b"%PDF-")


class PrivateAddress(Exception):
    """The name led to this machine or a private network. Nothing was sent."""

    def __init__(self, address: str) -> None:
        self.address = address


class _AddressGuard:
    """Judges the connection itself, since a name can resolve to another address each time."""

    def __init__(self, host: str, approved: Container[str] | None) -> None:
        self._host = host
        self._approved = approved
        self._is_direct = False  # else the connection goes to the user's proxy

    async def trace(self, step: str, facts: dict[str, Any]) -> None:
        """Follow a request's steps, and raise PrivateAddress before anything is sent to one that is not approved."""
        if step == "connection.connect_tcp.started":
            self._is_direct = facts["host"].lower() == self._host
        elif step == "connection.connect_tcp.complete" and self._is_direct and self._approved is not None:
            stream = facts["return_value"]
            address = ipaddress.ip_address(stream.get_extra_info("server_addr")[0])
            address = getattr(address, "ipv4_mapped", None) or address
            if not address.is_global and str(address) not in self._approved:
                await stream.aclose()
                raise PrivateAddress(str(address))


async def download(url: str, host: str, approved: Container[str] | None = None) -> Download:
    """Fetch a URL on `host`, and follow no redirect. With `approved`, no other private address is asked."""
    await asyncio.to_thread(importlib.import_module, "httpx2")
    import httpx2

    extensions = {"trace": _AddressGuard(host, approved).trace}
    try:
        client = await asyncio.to_thread(_client, url)
        async with asyncio.timeout(SECONDS), client, client.stream("GET", url, extensions=extensions) as response:
            return await _read(response, host)
    except TimeoutError:
        raise Refusal(f"{host} did not answer in full within {SECONDS:g} seconds. Try another source.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        if fault := certificate_fault(error):
            raise Refusal(f"The request to {host} failed. {fault} Tell the user, or try another source.") from None
        why = headline(str(error) or type(error).__name__, 120)
        raise Refusal(f"The request to {host} failed ({why}). Check the address, or try another source.") from None


async def _read(response: "httpx2.Response", host: str) -> Download:
    """Read the body of a success. Raises Refusal as soon as it passes the limit."""
    if response.is_redirect:
        return Download(response.status_code, response.headers.get("location", ""))
    if not response.is_success:
        return Download(response.status_code)
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        limit = PDF_BYTES if data.startswith(b"%PDF-") else PAGE_BYTES
        if len(data) > limit:
            raise Refusal(f"{host} sent more than the limit of {limit:,} bytes. Look for a smaller page.")
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = response.encoding or "utf-8"
    return Download(response.status_code, "", media_type, response.charset_encoding, encoding, bytes(data))


def _client(url: str) -> "httpx2.AsyncClient":
    """Slow, as it imports the library and loads certificates."""
    from sisyphus_agents.providers.transport import http_client

    return http_client(plain=url.startswith("http:"), headers=_HEADERS, timeout=None)
