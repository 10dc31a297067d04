"""Builds an SDK's client so that it sends nothing but what the provider's settings say.

The body goes in as `extra_body` and events come back as dicts, since hosts add fields that the SDKs' types lack, and
the typed layer would walk the whole history at each step and build a model for each chunk.
"""

import contextlib
import ssl
from collections.abc import AsyncGenerator, Callable
from functools import partial
from typing import Any

from sisyphus_agents.config.schema import Provider
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.providers.base import Json
from sisyphus_agents.providers.failures import AccessError, classify

HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "sisyphus-tui"}
CONNECT_SECONDS = 15


class Client(Data, frozen=True):
    sdk: Any
    create: Callable[..., Any]
    stream_class: Any
    list_models: Callable[[], Any]

    async def events(self, body: Json) -> AsyncGenerator[Json]:
        async with self.create(model=body["model"], stream=True, extra_body=body) as response:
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
        async with self.list_models() as response:
            listing = await response.json()
        rows = listing if isinstance(listing, list) else listing["data"] or ()
        return [row["id"].removeprefix("models/") for row in rows]


def _not_a_stream(body: object) -> Exception:
    """Some hosts report an error with status 200."""
    if isinstance(body, dict) and body.keys() & {"choices", "content", "output"} and not body.get("error"):
        return AccessError("The server does not stream its replies.", key=False)
    return classify(None, body)


def connect(provider: Provider, key: str | None) -> Client:
    """Slow, as it imports the SDK."""
    import anyio

    anyio.get_available_backends()  # imports them, which the first request would otherwise do on the event loop
    import httpx2

    base_url, headers = provider.base_url.rstrip("/"), HEADERS
    sdk: Any
    stream_class: Any
    build: Callable[..., Any]
    if provider.api == "anthropic":
        import anthropic

        sdk, build = anthropic, partial(anthropic.AsyncAnthropic, open_telemetry=False)
        stream_class = anthropic.AsyncStream[object]
        base_url, headers = base_url.removesuffix("/v1"), headers | {"Anthropic-Version": "2023-06-01"}
    else:
        import openai

        from sisyphus_agents.providers.openai_stream import PatientStream

        sdk, build, stream_class = openai, openai.AsyncOpenAI, PatientStream
    secure = base_url.startswith("https:")
    client = build(
        api_key=key or "unused",
        base_url=base_url,
        max_retries=0,
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        # A redirect would carry the conversation to a host that nobody chose.
        # A plain-HTTP server is spared the loading of every root certificate: its context trusts none.
        http_client=sdk.DefaultAsyncHttpxClient(
            follow_redirects=False, verify=secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        ),
    )
    # The SDKs put what they find in the environment among their default headers, so each of those is left out.
    sent = dict.fromkeys((name.title() for name in client.default_headers), sdk.Omit()) | headers
    sent["Authorization"] = f"Bearer {key}" if key else sdk.Omit()
    sent |= {name.title(): value for name, value in provider.headers.items()}

    def list_models() -> Any:
        page: Json = {"limit": 1000} if provider.api == "anthropic" else {}
        return client.models.with_streaming_response.list(extra_headers=sent, **page)

    return Client(client, partial(_create(client, provider), extra_headers=sent), stream_class, list_models)


def _create(client: Any, provider: Provider) -> Callable[..., Any]:
    """With stand-ins for the arguments that it insists on, which the body replaces."""
    match provider.api:
        case "anthropic":
            return partial(client.messages.with_streaming_response.create, messages=[], max_tokens=1)
        case "openai-chat":
            return partial(client.chat.completions.with_streaming_response.create, messages=[])
        case "openai-responses":
            return partial(client.responses.with_streaming_response.create)
