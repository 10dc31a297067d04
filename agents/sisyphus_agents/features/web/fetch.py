"""The `web_fetch` tool."""

import asyncio
import re
from urllib.parse import urljoin, urlsplit

from msgspec.structs import replace
from pydantic import Field

from sisyphus_agents.features.web.download import Download, PrivateAddress, download
from sisyphus_agents.features.web.markdown import to_markdown
from sisyphus_agents.features.web.untrusted import marked
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable, headline, printable
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Fetches
from sisyphus_agents.tools.files import ROOM
from sisyphus_agents.tools.read_image import read_pdf

REDIRECTS = 10
_ADDRESSES = 8
_KEPT = 8
_URL_LENGTH = 8_000
_HOST = re.compile(r"[\w.:-]+", re.ASCII)
_NEXT_PAGE = re.compile(r"\n*\[For more, use page=(\d+)\.\]\Z")


class WebFetchArguments(Arguments):
    url: str
    offset: int = Field(default=0, ge=0, description="Where to go on, as the last result said")


class _Page(Data, frozen=True):
    url: str  # after redirects
    content: str | bytes  # bytes for a PDF


class WebFetch(Tool[WebFetchArguments]):
    name = "web_fetch"
    description = "Fetch a web page as Markdown, or a text or PDF file."
    arguments = WebFetchArguments
    parallel = harmless = True

    def __init__(self) -> None:
        self._pages: dict[str, _Page] = {}  # so that the parts of a long page fit together

    def effects(self, args: WebFetchArguments, call: CallContext) -> list[Fetches]:
        return [Fetches(_host(args.url.strip()))]

    async def run(self, args: WebFetchArguments, call: CallContext) -> Result:
        url = args.url.strip()
        if not (page := self._pages.get(url) if args.offset else None):
            page = await _fetch(url, call)
            others = [pair for pair in self._pages.items() if pair[0] != url]
            self._pages = dict([*others, (url, page)][-_KEPT:])
        source = f"From {headline(page.url, 120)}\n\n" if page.url != url else ""
        if isinstance(page.content, bytes):
            result = await asyncio.to_thread(
                read_pdf, page.content, "That file", max(1, args.offset), call.takes_images
            )
            following = _NEXT_PAGE.search(result.text)
            more = f"\n[For more, use offset={following[1]}; in a PDF it is the page.]" if following else ""
            return replace(result, text=marked(source + _NEXT_PAGE.sub("", result.text)) + more)
        size = len(page.content)
        if args.offset >= size:
            raise Refusal(f"The page has only {size:,} characters. Give a smaller `offset`.")
        part = _part(page.content, args.offset)
        end = args.offset + len(part)
        more = f"\n[Up to character {end:,} of {size:,}. For more, use offset={end}.]" if end < size else ""
        return Result(marked(source + part) + more)


def _host(url: str) -> str:
    """The host as it will be looked up. Refuses an address that is not a plain one on the web."""
    try:
        parts = urlsplit(url)
        host, _ = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not _HOST.fullmatch(host) or parts.scheme not in ("http", "https") or not url.isprintable():
        raise Refusal(f"`{headline(url)}` is not a web address. Give one that starts with https:// or http://.")
    if "@" in parts.netloc:
        raise Refusal("The address holds a user name or password, and none is ever sent. Give it without them.")
    if len(url) > _URL_LENGTH:
        raise Refusal(f"The address has more than {_URL_LENGTH:,} characters. Give a shorter one.")
    return host


async def _fetch(url: str, call: CallContext) -> _Page:
    allowed = {_host(url)}
    for _ in range(REDIRECTS + 1):
        if (host := _host(url)) not in allowed:
            await call.permit(Fetches(host))
            allowed.add(host)
        # The host that was approved is the one that is asked, however another parser would spell the name.
        parts = urlsplit(url)
        place = (f"[{host}]" if ":" in host else host) + (f":{parts.port}" if parts.port else "")
        answer = await _download(parts._replace(netloc=place).geturl(), host, allowed, call)
        if not answer.location:
            return _Page(url, await asyncio.to_thread(_content, answer, url, host))
        try:
            url = urljoin(url, answer.location)
            _host(url)
        except (ValueError, Refusal):
            raise Refusal(f"{host} redirects to what is not a plain web address. Try another source.") from None
    raise Refusal(f"The address redirects more than {REDIRECTS} times. Try another source.")


async def _download(url: str, host: str, allowed: set[str], call: CallContext) -> Download:
    """Approving a name does not approve a private address behind it, unless the name says as much."""
    for _ in range(_ADDRESSES):
        try:
            return await download(url, host, None if host == "localhost" else allowed)
        except PrivateAddress as private:
            try:
                await call.permit(Fetches(private.address))
            except Refusal as refusal:
                raise Refusal(f"{host} leads to the private address {private.address}. {refusal}") from None
            allowed.add(private.address)
    raise Refusal(f"{host} leads to another private address each time. Try another source.")


def _content(answer: Download, url: str, host: str) -> str | bytes:
    if not 200 <= answer.status < 300:
        raise Refusal(f"{host} answered with HTTP status {answer.status}. Check the address, or try another source.")
    if answer.is_pdf:
        return answer.data
    if answer.media_type in ("text/html", "application/xhtml+xml"):
        text = to_markdown(answer.data, answer.charset, url)
    else:
        text = answer.data.decode(answer.encoding, errors="replace").removeprefix("\ufeff")
        if "\0" in text[:8000]:
            raise Refusal("That is a binary file; only pages, text and PDFs can be fetched. A command can download it.")
    if not (text := encodable(printable(text))).strip():
        raise Refusal("The page holds no text; it may need JavaScript. Try another source, such as a raw file.")
    return text


def _part(text: str, offset: int) -> str:
    """As much as one result holds, up to the end of a line where there is one nearby."""
    part = text[offset : offset + ROOM].encode()[:ROOM].decode(errors="ignore")
    cut = part.rfind("\n") + 1
    return part[:cut] if offset + len(part) < len(text) and cut > len(part) // 2 else part
