"""Sends a provider's requests through its vendor's SDK, with nothing but what its settings say.

Requests use the SDKs' `post`, and events stay plain data. Their typed methods take no field that another host adds,
and OpenAI's walks the whole history before each request. A test holds our bodies against their types instead.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from types import ModuleType
from typing import Any

import httpx2

from sisyphus_agents.config.schema import Api, Provider
from sisyphus_agents.providers import clouds
from sisyphus_agents.providers.base import Json, ProviderError
from sisyphus_agents.providers.failures import AccessError, classify, json_or_text
from sisyphus_agents.providers.transport import http_client

CONNECT_SECONDS = 15
NO_LIST = "This cloud has no list of models."
_PATHS = {"anthropic": "/v1/messages", "openai-chat": "/chat/completions", "openai-responses": "/responses"}
# The SDKs' other headers describe this machine, or come from variables such as OPENAI_ORG_ID.
_KEPT_HEADERS = {"Accept", "Content-Type", "Authorization", "Api-Key", "X-Api-Key"}
_BETAS = "Anthropic-Beta"
_NO_KEY = "none"  # It is never sent. Given no key, an SDK would look for one in the environment and on disk.


def load_sdk(api: Api) -> ModuleType:
    """Import the one SDK that speaks this API, and return our module for it. Blocks for up to a second."""
    if api == "anthropic":
        from sisyphus_agents.providers import anthropic_sdk

        return anthropic_sdk
    from sisyphus_agents.providers import openai_sdk

    return openai_sdk


class Client:
    def __init__(self, provider: Provider, key: str | None, own_headers: dict[str, str], patience: float) -> None:
        """Blocks. `patience` is the seconds without a byte after which a request fails."""
        self._provider = provider
        self._sdk = load_sdk(provider.api)
        self._client = _connect(self._sdk, provider, key, patience)
        # This holds *_CUSTOM_HEADERS. No public option takes those out and leaves a cloud's signature of the same name.
        self._client._custom_headers = {}
        left_out = {name.title() for name in self._client.default_headers} - _KEPT_HEADERS
        if not key and not provider.cloud:
            left_out.add("Authorization")
        self._headers: dict[str, object] = dict.fromkeys(left_out, self._sdk.package.omit)
        self._headers |= {"User-Agent": "sisyphus-tui", **self._sdk.HEADERS}
        self._headers |= {name.title(): value for name, value in own_headers.items()}
        self.url = provider.base_url or str(self._client.base_url)

    async def events(self, body: Json, headers: dict[str, str]) -> AsyncGenerator[Json]:
        sent = headers | self._headers
        if _BETAS in headers and _BETAS in self._headers:  # ours join the user's own
            sent[_BETAS] = f"{self._headers[_BETAS]},{headers[_BETAS]}"
        stream = await self._client.post(
            _PATHS[self._provider.api],
            body=body,
            options={"headers": sent},
            cast_to=object,
            stream=True,
            stream_cls=self._sdk.Events,
        )
        async with stream:
            await _check_is_stream(stream.response)
            async for event in stream:
                if not isinstance(event, dict):
                    continue
                if event.get("error"):  # Anthropic's SDK knows an error only by its event's name
                    raise classify(None, event)
                yield event

    async def models(self) -> list[str]:
        if self._provider.cloud:
            raise ProviderError("fatal", NO_LIST)
        options = {"headers": self._headers, "params": self._sdk.MODELS_QUERY}
        response = await self._client.get(self._sdk.MODELS_PATH, cast_to=httpx2.Response, options=options)
        listing = response.json()
        rows = listing if isinstance(listing, list) else listing["data"] or ()
        return [row["id"].removeprefix("models/") for row in rows]

    async def lookup(self, path: str, seconds: float, body: Json | None = None) -> Any:
        """Return JSON from one of the server's own endpoints, beside `/v1`, or None where it gives none in time."""
        url = _without_query(self._provider.base_url).removesuffix("/v1") + path
        arguments = {"cast_to": httpx2.Response, "options": {"headers": self._headers}}
        with contextlib.suppress(self._sdk.package.APIError, httpx2.InvalidURL, ValueError, TimeoutError):
            async with asyncio.timeout(seconds):
                if body:
                    return (await self._client.post(url, body=body, **arguments)).json()
                return (await self._client.get(url, **arguments)).json()
        return None

    async def close(self) -> None:
        await self._client.close()


def _connect(sdk: ModuleType, provider: Provider, key: str | None, patience: float) -> Any:
    """Make the SDK's client on our transport, which chooses the proxy. Retries are ours, so that they can be seen."""
    timeout = httpx2.Timeout(patience, connect=CONNECT_SECONDS, pool=None)
    http = http_client(plain=provider.base_url.startswith("http:"), timeout=timeout)
    options = {"http_client": http, "timeout": timeout, "max_retries": 0, **sdk.OPTIONS}
    if provider.cloud:
        return clouds.client_class(sdk.package, provider, key)(**options)
    query = dict(httpx2.URL(provider.base_url).params)
    return sdk.direct_client(_without_query(provider.base_url), api_key=key or _NO_KEY, default_query=query, **options)


def _without_query(url: str) -> str:
    return url.partition("?")[0].rstrip("/")


async def _check_is_stream(response: httpx2.Response) -> None:
    """The SDKs take any body with status 200 for a stream, and would find no event in these."""
    kind = response.headers.get("content-type", "")
    if "text/html" in kind:
        raise AccessError("The server answered with a web page.", key=False)
    if "application/json" in kind:
        await response.aread()
        body = json_or_text(response.text)
        if isinstance(body, dict) and body.keys() & {"choices", "content", "output"} and not body.get("error"):
            raise AccessError("The server does not stream its replies.", key=False)
        if not isinstance(body, str):  # some hosts report an error with status 200; text is a mislabelled stream
            raise classify(None, body)
