"""The one client of the app, `exec`, HTTP and ACP: commands and queries go in, events come out."""

import asyncio
import importlib
import socket
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from typing import Self

from sisyphus_agents.client.link import Link
from sisyphus_agents.client.process import start_host
from sisyphus_agents.config import sockets
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.host import wire
from sisyphus_agents.protocol.commands import AddFolder, Command, SetEffort, SetModel, SetPermissions
from sisyphus_agents.protocol.errors import HostGone, Refusal, UsageError
from sisyphus_agents.protocol.events import Event
from sisyphus_agents.protocol.queries import FolderQuery, Query, T

_PATIENCE = 20  # seconds for a running host's greeting
_ONLY_AT_OPENING = {
    "max_cost": "--max-cost",
    "checks": "--check",
    "allow": "--allow",
    "allow_failing": "--allow-failing",
    "require_verified": "--require-verified",
    "approve_plan": "--approve-plan",
    "output_schema": "--output-schema",
    "attempts": "--attempts",
    "worktree": "--worktree",
}


class Client:
    def __init__(self, link: Link, options: Options, hosting: asyncio.Task[None] | None = None) -> None:
        self.options = options
        self.id = ""  # of its session, once it has one
        self.opened_at = 0  # the last event from before it came
        self.unapplied = ""  # a sentence on the options that came too late for a session that it joined
        self._link, self._hosting = link, hosting
        self._closing: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, options: Options, *, embedded: bool = False, started: socket.socket | None = None) -> Self:
        """With a new host, and no session yet. An `embedded` one runs in this process, and ends with its client."""
        if not embedded:
            return cls(await Link.over(started or start_host()), options)
        await asyncio.to_thread(importlib.import_module, "sisyphus_agents.host.host")
        from sisyphus_agents.host.host import Host

        ours, theirs = socket.socketpair()
        hosting = asyncio.create_task(Host(embedded=True).run(theirs))
        return cls(await Link.over(ours), options, hosting)

    @classmethod
    async def opened(cls, options: Options, *, embedded: bool = False) -> Self:
        """Raises UsageError. With an embedded host, a session that is open elsewhere is refused."""
        client = await cls.start(options, embedded=embedded)
        try:
            await client.open(options, may_attach=not embedded)
        except BaseException:
            await client.close()
            raise
        return client

    @classmethod
    async def attached(cls, options: Options, id: str, *, answers: bool = True) -> Self | None:
        """None where that session has no host. Raises UsageError."""
        places = Places.find(options.cwd, options.home)
        if "/" in id or not (found := sockets.connect(sockets.socket_path(places, id))):
            return None
        with suppress(HostGone):
            client = cls(await Link.over(found, _PATIENCE), options)
            with suppress(HostGone):
                if opened := await client._link.call(wire.Attach(answers), wire.Opened):
                    client.id, client.opened_at = opened.id, opened.opened_at
                    return client
            await client._link.close()
        return None

    async def open(self, options: Options, *, may_attach: bool = True) -> None:
        """Opens a session, or joins the host that has it. Raises UsageError, after which it can be tried again."""
        self.options = options
        while (opened := await self._link.call(wire.Open(may_attach), wire.Opened, options)).elsewhere:
            if other := await self.attached(options, opened.id):
                await self._let_go(stop=False)
                self._link, self._hosting, self.id, self.opened_at = other._link, None, other.id, other.opened_at
                return await self.apply_options()
        self.id, self.opened_at = opened.id, opened.opened_at
        return None

    async def apply_options(self) -> None:
        """For a session that was running already."""
        options = self.options
        if late := [flag for field, flag in _ONLY_AT_OPENING.items() if getattr(options, field)]:
            self.unapplied = f"This session is running already, so it does not take {', '.join(late)}."
        try:
            if options.permissions:
                await self.submit(SetPermissions(options.permissions))
            if options.model:
                await self.submit(SetModel(options.model))
            if options.effort:
                await self.submit(SetEffort(options.effort))
            for folder in options.folders:
                await self.submit(AddFolder(folder))
        except Refusal as refusal:
            raise UsageError(str(refusal)) from None

    @property
    def is_connected(self) -> bool:
        return self._link.is_open

    @property
    def is_embedded(self) -> bool:
        return self._hosting is not None

    @property
    def seq(self) -> int:
        """As of the host's last word, like the next two."""
        return self._link.latest.seq

    @property
    def in_turn(self) -> bool:
        return self._link.latest.in_turn

    @property
    def cost(self) -> float | None:
        """USD so far, lanes included; None where a price is unknown."""
        return self._link.latest.cost

    async def current_seq(self) -> int:
        """Brings these three up to date, for a client that follows no events."""
        await self._link.call(wire.Ping(), object)
        return self.seq

    def submit(self, command: Command) -> Awaitable[object]:
        """It is on its way when this returns, and what follows comes as events. Awaiting it raises any Refusal."""
        return self._link.call(command, object)

    def send(self, command: Command) -> None:
        """For one whose refusal would not matter."""
        self._link.call(command, object).add_done_callback(lambda sent: sent.cancelled() or sent.exception())

    async def ask(self, query: Query[T], options: Options | None = None) -> T:
        """Raises Refusal or UsageError. `options` name another folder."""
        where = (options or self.options) if isinstance(query, FolderQuery) else None
        return await self._link.call(query, wire.answer_type(type(query)), where)

    async def events(self, after: int = 0) -> AsyncIterator[list[Event]]:
        """The log after a sequence number and then live events, in batches, until the session closes.

        Raises HostGone if the host goes first.
        """
        try:
            async for batch in self._link.stream(wire.Follow(after), list[Event]):
                if batch:
                    yield batch
        except HostGone:
            if not self._closing:
                raise

    async def close(self, *, stop: bool = True) -> None:
        """Unless it is told to `stop`, a turn goes on in a host of its own."""
        self._closing = self._closing or asyncio.create_task(self._let_go(stop))
        await asyncio.shield(self._closing)

    async def _let_go(self, stop: bool) -> None:
        with suppress(HostGone, Refusal):
            await self._link.call(wire.Leave(stop), object)
        await self._link.close()
        if self._hosting:
            await self._hosting
