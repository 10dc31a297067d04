"""What is particular to Anthropic's SDK. Importing this module loads it."""

from collections.abc import AsyncIterator
from typing import Any

import anthropic

package = anthropic
OPTIONS: dict[str, Any] = {"open_telemetry": False}
# The SDK's own version of the API refuses any temperature, and other hosts need not know it.
HEADERS = {"Anthropic-Version": "2023-06-01"}
MODELS_PATH = "/v1/models"
MODELS_QUERY = {"limit": "1000"}


class Events(anthropic.AsyncStream[object]):
    """The SDK's stream, for other hosts too. It would drop each event that has no name, and fail on OpenAI's ending."""

    async def _iter_events(self) -> AsyncIterator[Any]:
        async for event in super()._iter_events():
            if event.data.startswith("[DONE]"):
                return
            if event.event or event.data.strip():
                yield type(event)(event=event.event or "message", data=event.data)


def direct_client(base_url: str, **options: Any) -> anthropic.AsyncAnthropic:
    """The SDK puts `/v1` in each path itself, and people write the address with it or without."""
    return anthropic.AsyncAnthropic(base_url=base_url.removesuffix("/v1"), **options)
