"""Joins connections across the wall of the private loopback."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

Connect = Callable[[], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]


class Relays:
    def __init__(self) -> None:
        self._ends: set[asyncio.StreamWriter] = set()

    async def join(self, connect: Connect, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        ends = {writer}
        try:
            with suppress(OSError):  # the caller sees a closed connection
                far_reader, far_writer = await connect()
                ends.add(far_writer)
                self._ends |= ends
                await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))
        finally:
            self._ends -= ends
            for end in ends:
                end.close()

    def close(self) -> None:
        for end in self._ends:
            end.close()


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
