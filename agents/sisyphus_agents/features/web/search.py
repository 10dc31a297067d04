"""The `web_search` tool."""

import asyncio
from urllib.parse import urlencode

import msgspec
from pydantic import Field

from sisyphus_agents.features.web.download import SECONDS, download
from sisyphus_agents.features.web.untrusted import marked
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Effect

RESULTS = 10


class WebSearchArguments(Arguments):
    query: str = Field(max_length=500)


class _Hit(msgspec.Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _Answer(msgspec.Struct):
    results: list[_Hit]


class WebSearch(Tool[WebSearchArguments]):
    name = "web_search"
    description = "Search the web. The query leaves this machine, so put nothing private in it."
    arguments = WebSearchArguments
    parallel = harmless = True

    def __init__(self, searxng: str) -> None:
        self._searxng = searxng.strip()

    def effects(self, args: WebSearchArguments, call: CallContext) -> list[Effect]:
        return []

    async def run(self, args: WebSearchArguments, call: CallContext) -> Result:
        if not (query := encodable(args.query).strip()):
            raise Refusal("The query is empty. Give some words to search for.")
        hits = await (_ask_searxng(self._searxng, query) if self._searxng else _ask_public_engines(query))
        rows = [
            f"{headline(hit.title or '', 200)}\n{headline(hit.url, 500)}\n{headline(hit.content or '', 400)}".strip()
            for hit in hits
            if hit.url
        ]
        return Result(marked("\n\n".join(rows[:RESULTS])) if rows else "Nothing was found. Try other words.")


async def _ask_searxng(address: str, query: str) -> list[_Hit]:
    url = f"{address.rstrip('/').removesuffix('/search')}/search?{urlencode({'q': query, 'format': 'json'})}"
    answer = await download(url, "SearXNG")
    try:
        return msgspec.json.decode(answer.data, type=_Answer).results
    except (msgspec.DecodeError, UnicodeError):
        raise Refusal(
            f"SearXNG gave no results as JSON (HTTP status {answer.status}). Tell the user to check `searxng` under "
            "[web] in config.toml, and that `search.formats` in its settings.yml includes json."
        ) from None


async def _ask_public_engines(query: str) -> list[_Hit]:
    def search() -> list[_Hit]:
        from ddgs import DDGS
        from ddgs.exceptions import DDGSException

        try:
            rows = DDGS().text(query, max_results=RESULTS)
        except DDGSException as error:
            raise Refusal(
                f"The search gave nothing ({headline(str(error), 160)}). Try other words, or fetch a known page."
            ) from None
        return [_Hit(row.get("href"), row.get("title"), row.get("body")) for row in rows]

    try:
        async with asyncio.timeout(SECONDS):
            return await asyncio.to_thread(search)
    except TimeoutError:
        raise Refusal(f"No search engine answered within {SECONDS:g} seconds. Fetch a page that you know.") from None
