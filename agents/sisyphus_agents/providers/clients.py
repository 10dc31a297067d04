"""Sends a provider's requests, with nothing but what its settings say. Importing it loads httpx2.

The vendors' SDKs take longer to import than the rest of the program, so only the clouds use them, to sign in.
"""

import asyncio
import contextlib
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import httpx2

from sisyphus_agents.config.schema import Provider
from sisyphus_agents.providers import clouds
from sisyphus_agents.providers.base import Json, ProviderError
from sisyphus_agents.providers.failures import AccessError, classify
from sisyphus_agents.providers.transport import http_client

HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "sisyphus-tui"}
CONNECT_SECONDS = 15
NO_LIST = "This cloud has no list of models."
_PATHS = {"anthropic": "/messages", "openai-chat": "/chat/completions", "openai-responses": "/responses"}
_EVENT_BYTES = 64_000_000  # the last event of the Responses API repeats the whole reply
_DRAIN_SECONDS = 0.2  # for the end of a finished stream, so that its connection can be used again


class Client:
    def __init__(self, provider: Provider, key: str | None, own_headers: dict[str, str], patience: float) -> None:
        """Blocks. `patience` is the seconds without a byte after which a request fails."""
        self._provider, self._base = provider, httpx2.URL(provider.base_url)
        timeout = httpx2.Timeout(patience, connect=CONNECT_SECONDS, pool=None)
        self._http = http_client(plain=provider.base_url.startswith("http:"), timeout=timeout)
        self._headers = HEADERS | ({"Anthropic-Version": "2023-06-01"} if provider.api == "anthropic" else {})
        self._headers |= {"Authorization": f"Bearer {key}"} if key and not provider.cloud else {}
        self._headers |= {name.title(): value for name, value in own_headers.items()}
        self._cloud = clouds.Cloud(provider, key, self._http) if provider.cloud else None
        self.url = self._cloud.url if self._cloud else provider.base_url

    async def events(self, content: bytes, headers: dict[str, str]) -> AsyncGenerator[Json]:
        sent = headers | self._headers
        async with contextlib.AsyncExitStack() as stack:
            if self._cloud:
                response, events = await self._cloud.open(stack, json.loads(content), sent)
            else:
                url = self._address(_PATHS[self._provider.api])
                opening = self._http.stream("POST", url, content=content, headers=sent)
                response, events = await stack.enter_async_context(opening), None
            await _check_is_stream(response)
            async for event in events or await stack.enter_async_context(aclosing(_server_events(response))):
                if isinstance(event, dict):
                    yield event

    async def models(self) -> list[str]:
        if self._cloud:
            raise ProviderError("fatal", NO_LIST)
        page = {"limit": 1000} if self._provider.api == "anthropic" else {}
        response = await self._http.get(self._address("/models").copy_merge_params(page), headers=self._headers)
        await _check_status(response)
        listing = response.json()
        rows = listing if isinstance(listing, list) else listing["data"] or ()
        return [row["id"].removeprefix("models/") for row in rows]

    async def lookup(self, path: str, seconds: float, body: Json | None = None) -> Any:
        """JSON from one of the server's own endpoints, beside `/v1`. None where it gives none in time."""
        url = self._provider.base_url.rstrip("/").removesuffix("/v1") + path
        with contextlib.suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, TimeoutError):
            async with asyncio.timeout(seconds):
                response = await self._http.request("POST" if body else "GET", url, json=body, headers=self._headers)
                return response.raise_for_status().json()
        return None

    async def close(self) -> None:
        await self._http.aclose()

    def _address(self, path: str) -> httpx2.URL:
        start, mark, query = self._base.raw_path.decode().partition("?")
        start = start.rstrip("/")
        start = f"{start.removesuffix('/v1')}/v1" if self._provider.api == "anthropic" else start
        return self._base.copy_with(raw_path=f"{start}{path}{mark}{query}".encode())


async def _check_status(response: httpx2.Response) -> None:
    if not response.is_success:
        await response.aread()
        raise classify(response.status_code, _json_or_text(response.text), response.headers)


async def _check_is_stream(response: httpx2.Response) -> None:
    await _check_status(response)
    kind = response.headers.get("content-type", "")
    if "text/html" in kind:
        raise AccessError("The server answered with a web page.", key=False)
    if "application/json" in kind:
        await response.aread()
        body = _json_or_text(response.text)
        if isinstance(body, dict) and body.keys() & {"choices", "content", "output"} and not body.get("error"):
            raise AccessError("The server does not stream its replies.", key=False)
        if not isinstance(body, str):  # some hosts report an error with status 200; text is a mislabelled stream
            raise classify(None, body)


async def _server_events(response: httpx2.Response) -> AsyncGenerator[object]:
    response.headers["content-type"] = "text/event-stream"  # whatever the host calls it
    events = aiter(httpx2.EventSource(response, _EVENT_BYTES))
    async for event in events:
        if event.data.startswith("[DONE]"):
            with contextlib.suppress(TimeoutError, httpx2.HTTPError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await anext(events, None)
            return
        if event.event == "error":
            raise classify(None, _json_or_text(event.data))
        if event.data.strip() and event.event != "ping":  # those only keep the line open
            data = event.json()
            if isinstance(data, dict) and data.get("error"):
                raise classify(None, data)
            yield data


def _json_or_text(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return text.strip()
