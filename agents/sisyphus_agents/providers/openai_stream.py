"""OpenAI's stream, for hosts that send empty events to keep a line open. Importing it loads that SDK."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, cast

import openai


class PatientStream(openai.AsyncStream[object]):
    # The SDK parses every event as JSON, and has no public way to pass one over.
    async def _iter_events(self) -> AsyncGenerator[Any]:
        async with aclosing(cast(AsyncGenerator[Any], super()._iter_events())) as events:
            async for event in events:
                if event.data.strip():
                    yield event
