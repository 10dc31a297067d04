"""Builds an SDK's client so that it sends nothing but what the provider's settings say.

Requests go out as bytes and events come back as dicts: the SDKs' typed layer would walk the whole history at each
step and build a model for each chunk.
"""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any

from sisyphus_agents.config.schema import Provider
from sisyphus_agents.providers.base import Json
from sisyphus_agents.providers.failures import AccessError

HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "sisyphus-tui"}
CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Client:
    sdk: Any
    stream_class: Any
    options: Json
    models_path: str

    async def events(self, path: str, content: bytes) -> AsyncGenerator[Json]:
        stream = await self.sdk.post(
            path, cast_to=object, content=content, options=self.options, stream=True, stream_cls=self.stream_class
        )
        async with stream:
            if "text/html" in stream.response.headers.get("content-type", ""):
                raise AccessError("The server answered with a web page.", key=False)
            async for event in stream:
                yield event

    async def models(self) -> list[str]:
        listing = await self.sdk.get(self.models_path, cast_to=object, options=self.options)
        rows = listing if isinstance(listing, list) else listing["data"] or ()
        return [row["id"].removeprefix("models/") for row in rows]


def connect(provider: Provider, key: str | None) -> Client:
    """Slow, as it imports the SDK."""
    import anyio._backends._asyncio  # noqa: F401  (else the first request imports it on the event loop)
    import httpx2

    base_url, headers, models_path = provider.base_url.rstrip("/"), HEADERS, "/models"
    base: Any
    sdk: Any
    if provider.api == "anthropic":
        import anthropic

        sdk, base, unset = anthropic, anthropic.AsyncAnthropic, {"open_telemetry": False}
        base_url, models_path = base_url.removesuffix("/v1"), "/v1/models?limit=1000"
        headers = headers | {"anthropic-version": "2023-06-01"}
    else:
        import openai

        sdk, base, unset = openai, openai.AsyncOpenAI, {}
    # The SDKs put what they find in the environment into `default_headers` and `_custom_headers`, with no switch.
    isolated = type(base.__name__, (base,), {"default_headers": headers})
    timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
    client = isolated(api_key=key or "unused", base_url=base_url, max_retries=0, timeout=timeout, **unset)
    client._custom_headers = {}
    own = {name.title(): value for name, value in provider.headers.items()}
    # A redirect would carry the conversation to a host that nobody chose.
    options = {"headers": {"Authorization": f"Bearer {key}" if key else sdk.Omit()} | own, "follow_redirects": False}
    return Client(client, sdk.AsyncStream[object], options, models_path)
