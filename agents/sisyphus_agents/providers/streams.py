"""Reads replies from the line until each has ended, however many stream at once."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from sisyphus_agents.providers.base import Json, ProviderError
from sisyphus_agents.providers.reader import StreamReader

TRAILER_SECONDS = 3  # for the usage that follows a reply's ending
_WAITED_SECONDS = 0.001  # an event that took longer was not in a buffer
_PAUSE_SECONDS, _LONGEST_PAUSE = 0.01, 0.06


class Streams:
    def __init__(self) -> None:
        self._flowing: set[StreamReader] = set()

    async def read(self, events: AsyncGenerator[Json], reader: StreamReader, longest_gap: float) -> None:
        """Feed a reply's events to the reader. Raises ProviderError if they stall, or stop before the reply's end."""
        now = asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(longest_gap) as gap, aclosing(events):
                asked = now()
                async for event in events:
                    has_waited = now() - asked > _WAITED_SECONDS
                    reader.read(event)
                    if has_waited and reader in self._flowing and not reader.ended:
                        await self._let_more_arrive()
                    self._flowing.add(reader)
                    asked = now()
                    gap.reschedule(asked + (min(longest_gap, TRAILER_SECONDS) if reader.ended else longest_gap))
        except Exception as error:
            if gap.expired() and not reader.ended:
                raise ProviderError("transient", f"The server sent only keep-alives for {longest_gap:g} s.") from None
            # A line that breaks or falls silent after the reply's end costs nothing.
            if not reader.ended or isinstance(error, ProviderError) or getattr(error, "body", None):
                raise
        finally:
            self._flowing.discard(reader)
        if not reader.ended:
            raise ProviderError("transient", "The stream stopped before the reply's end.")

    async def _let_more_arrive(self) -> None:
        """A read from a socket costs far more than one event does, and more streams are each read less often."""
        await asyncio.sleep(min(_LONGEST_PAUSE, len(self._flowing) * _PAUSE_SECONDS))
