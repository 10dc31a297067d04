"""Builds an SDK's client so that it sends nothing but what the provider's settings say.

The body goes in as `extra_body` and events come back as dicts, since hosts add fields that the SDKs' types lack, and
the typed layer would walk the whole history at each step and build a model for each chunk.
"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Any

from sisyphus_agents.config.schema import Provider
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.providers import clouds
from sisyphus_agents.providers.base import Json, ProviderError
from sisyphus_agents.providers.failures import AccessError, classify

HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "sisyphus-tui"}
CONNECT_SECONDS = 15
NO_LIST = "This cloud has no list of models."


class Client(Data, frozen=True):
    sdk: Any
    provider: Provider
    headers: Json
    stream_class: Any
    http: Any

    async def events(self, body: Json, headers: dict[str, str]) -> AsyncGenerator[Json]:
        create = _create(self.sdk, self.provider)
        sent = headers | self.headers
        async with create(model=body["model"], stream=True, extra_body=body, extra_headers=sent) as response:
            kind = response.headers.get("content-type", "")
            if "text/html" in kind:
                raise AccessError("The server answered with a web page.", key=False)
            if "application/json" in kind:
                with contextlib.suppress(ValueError):  # a stream under the wrong label
                    raise _not_a_stream(await response.json())
            async with await response.parse(to=self.stream_class) as stream:
                async for event in stream:
                    if isinstance(event, dict):
                        yield event

    async def models(self) -> list[str]:
        if self.provider.cloud:
            raise ProviderError("fatal", NO_LIST)
        page: Json = {"limit": 1000} if self.provider.api == "anthropic" else {}
        async with self.sdk.models.with_streaming_response.list(extra_headers=self.headers, **page) as response:
            listing = await response.json()
        rows = listing if isinstance(listing, list) else listing["data"] or ()
        return [row["id"].removeprefix("models/") for row in rows]

    async def lookup(self, path: str, seconds: float, body: Json | None = None) -> Any:
        """JSON from one of the server's own endpoints, beside `/v1`. None where it gives none in time."""
        import httpx2

        url = self.provider.base_url.rstrip("/").removesuffix("/v1") + path
        headers = {name: value for name, value in self.headers.items() if isinstance(value, str)}
        with contextlib.suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, TimeoutError):
            async with asyncio.timeout(seconds):
                response = await self.http.request("POST" if body else "GET", url, json=body, headers=headers)
                return response.raise_for_status().json()
        return None


def _not_a_stream(body: object) -> Exception:
    """Some hosts report an error with status 200."""
    if isinstance(body, dict) and body.keys() & {"choices", "content", "output"} and not body.get("error"):
        return AccessError("The server does not stream its replies.", key=False)
    return classify(None, body)


def connect(provider: Provider, key: str | None, own_headers: dict[str, str], patience: float) -> Client:
    """Slow, as it imports the SDK. `patience` is the seconds without a byte after which a request fails."""
    import httpx2

    from sisyphus_agents.providers.transport import http_client

    base_url, headers = provider.base_url.rstrip("/"), HEADERS
    sdk: Any
    stream_class: Any
    options: Json = {}
    if provider.api == "anthropic":
        import anthropic

        sdk, stream_class, options = anthropic, anthropic.AsyncStream[object], {"open_telemetry": False}
        base_url, headers = base_url.removesuffix("/v1"), headers | {"Anthropic-Version": "2023-06-01"}
    else:
        import openai

        from sisyphus_agents.providers.openai_stream import PatientStream

        sdk, stream_class = openai, PatientStream
    if provider.cloud:
        build = clouds.builder(sdk, provider, key)
    else:
        direct = sdk.AsyncAnthropic if provider.api == "anthropic" else sdk.AsyncOpenAI
        build = partial(direct, api_key=key or "unused", base_url=base_url)
    http = http_client(plain=base_url.startswith("http:"), timeout=None)
    # Silence is timed in bytes, since the SDKs drop the pings and comments that keep a line open.
    timeout = httpx2.Timeout(patience, connect=CONNECT_SECONDS, pool=None)
    client = build(max_retries=0, timeout=timeout, http_client=http, **options)
    # The SDKs add what they find in the environment to their headers. No public option takes *_CUSTOM_HEADERS out
    # without also taking out a cloud's signature of the same name.
    client._custom_headers = {}
    sent = dict.fromkeys((name.title() for name in client.default_headers), sdk.Omit()) | headers
    if provider.cloud:  # its client signs each request
        sent = {name: value for name, value in sent.items() if name not in ("Authorization", "Api-Key", "X-Api-Key")}
    else:
        sent["Authorization"] = f"Bearer {key}" if key else sdk.Omit()
    sent |= {name.title(): value for name, value in own_headers.items()}
    return Client(client, provider, sent, stream_class, http)


def _create(client: Any, provider: Provider) -> Callable[..., Any]:
    """With stand-ins for the arguments that it insists on, which the body replaces."""
    match provider.api:
        case "anthropic":
            return partial(client.messages.with_streaming_response.create, messages=[], max_tokens=1)
        case "openai-chat":
            return partial(client.chat.completions.with_streaming_response.create, messages=[])
        case "openai-responses":
            return partial(client.responses.with_streaming_response.create)
