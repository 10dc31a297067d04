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


async def download(url: str, host: str, approved: Container[str] | None = None) -> Download:
    """Follows no redirect. `host` names the server in errors. With `approved`, no other private address is asked."""
    await asyncio.to_thread(importlib.import_module, "httpx2")
    import httpx2

    direct = False

    async def vet(step: str, facts: dict[str, Any]) -> None:
        """Judges the connection itself, since a name can resolve to another address each time."""
        nonlocal direct
        if step == "connection.connect_tcp.started":
            direct = facts["host"].lower() == host  # else it goes to the user's proxy
        elif step == "connection.connect_tcp.complete" and direct and approved is not None:
            stream = facts["return_value"]
            address = ipaddress.ip_address(stream.get_extra_info("server_addr")[0])
            address = getattr(address, "ipv4_mapped", None) or address
            if not address.is_global and str(address) not in approved:
                await stream.aclose()
                raise PrivateAddress(str(address))

    try:
        client = await asyncio.to_thread(_client, url)
        async with asyncio.timeout(SECONDS), client, client.stream("GET", url, extensions={"trace": vet}) as response:
            if not response.is_success:
                return Download(response.status_code, response.headers.get("location", "") * response.is_redirect)
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > (limit := PDF_BYTES if data.startswith(b"%PDF-") else PAGE_BYTES):
                    raise Refusal(f"{host} sent more than the limit of {limit:,} bytes. Look for a smaller page.")
            media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
            encoding = response.encoding or "utf-8"
            return Download(response.status_code, "", media_type, response.charset_encoding, encoding, bytes(data))
    except TimeoutError:
        raise Refusal(f"{host} did not answer in full within {SECONDS:g} seconds. Try another source.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        if fault := certificate_fault(error):
            raise Refusal(f"The request to {host} failed. {fault} Tell the user, or try another source.") from None
        why = headline(str(error) or type(error).__name__, 120)
        raise Refusal(f"The request to {host} failed ({why}). Check the address, or try another source.") from None


def _client(url: str) -> "httpx2.AsyncClient":
    """Slow, as it imports the library and loads certificates."""
    from sisyphus_agents.providers.transport import http_client

    return http_client(plain=url.startswith("http:"), headers=_HEADERS, timeout=None)
