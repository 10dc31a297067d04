"""What is particular to OpenAI's SDK. Importing this module loads it."""

from collections.abc import AsyncIterator
from typing import Any

import openai

from sisyphus_agents.providers.failures import classify, json_or_text

package = openai
OPTIONS: dict[str, Any] = {}
HEADERS: dict[str, str] = {}
MODELS_PATH = "/models"
MODELS_QUERY: dict[str, str] = {}


class Events(openai.AsyncStream[object]):
    """The SDK's stream, with two habits of other hosts that it does not expect.

    It would fail on a keep-alive that holds no JSON, and it would pass over an error that only its event's name marks.
    """

    async def _iter_events(self) -> AsyncIterator[Any]:
        async for event in super()._iter_events():
            if event.event == "error":
                raise classify(None, json_or_text(event.data))
            if event.data.strip() and event.event != "ping":
                yield event


def direct_client(base_url: str, **options: Any) -> openai.AsyncOpenAI:
    return openai.AsyncOpenAI(base_url=base_url, **options)
