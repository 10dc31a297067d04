"""Prompts that fire later, while the session is open and idle."""

import asyncio
import contextlib
import datetime
import time

import msgspec
from pydantic import Field

from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result

_KEY = "schedules"
_MOST = 20
_YEAR = 366 * 86400
_LONGEST_SLEEP = 60  # the loop's clock stands still while a laptop sleeps


class ScheduledPrompt(Data, frozen=True):
    id: str
    prompt: str
    due: float
    every: float = 0


class Timetable:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._runtime = hub, hub.runtime

    @property
    def _stored(self) -> str:
        return self._runtime.state.remembered.get(_KEY, "[]")

    def entries(self) -> list[ScheduledPrompt]:
        return msgspec.json.decode(self._stored, type=list[ScheduledPrompt])

    def save(self, entries: list[ScheduledPrompt]) -> None:
        self._runtime.emit(ev.Remembered(_KEY, msgspec.json.encode(entries).decode()))

    async def keep_time(self) -> None:
        journal, turns = self._runtime.journal, self._hub.turns
        while True:
            await journal.until(lambda: self._stored != "[]" and turns.is_free)
            entry = min(self.entries(), key=lambda entry: entry.due)
            if (wait := entry.due - time.time()) <= 0:
                self._fire(entry)
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(wait, _LONGEST_SLEEP)):
                        await self._change()

    async def _change(self) -> None:
        before = self._stored
        await self._runtime.journal.until(lambda: self._stored != before)

    def _fire(self, entry: ScheduledPrompt) -> None:
        rest = [other for other in self.entries() if other.id != entry.id]
        # Counting on from now collapses missed repeats into this one.
        self.save([*rest, msgspec.structs.replace(entry, due=time.time() + entry.every)] if entry.every else rest)
        self._hub.turns.open(entry.prompt)
        text = f"Your scheduled prompt {entry.id} is due:\n{entry.prompt}"
        self._runtime.tell(MAIN, "program", text, f"Scheduled: {headline(entry.prompt)}")


class When(Arguments):
    prompt: str = Field(min_length=1)
    delay: float = Field(default=0, ge=0, le=_YEAR)
    at: str = Field(default="", description="ISO 8601.")
    every: float = Field(default=0, ge=0, le=_YEAR)


class ScheduleCreate(HubTool[When]):
    name = "schedule_create"
    gist = "a prompt to yourself, later"
    description = "Sends you a prompt after `delay` seconds, `at` a time, or `every` so many seconds, while idle."
    arguments = When
    top_only = True

    async def run(self, args: When, call: CallContext) -> Result:
        if self.runtime.options.unattended:
            raise Refusal("This session ends with the turn, so nothing could fire. Do it now, or tell the user.")
        if not (args.delay or args.at or args.every) or (args.delay and args.at):
            raise Refusal("Give `delay` or `at`, or `every` with or without one of them.")
        if 0 < args.every < 10:
            raise Refusal("`every` must be at least 10 seconds.")
        timetable = Timetable(self.hub)
        if len(entries := timetable.entries()) >= _MOST:
            raise Refusal(f"There are {_MOST} schedules already. Delete one with `schedule_delete`.")
        due = _moment(args.at) if args.at else time.time() + (args.delay or args.every)
        entry = ScheduledPrompt(f"s{self.runtime.journal.seq}", args.prompt, due, args.every)
        timetable.save([*entries, entry])
        return Result(f"Scheduled {_describe(entry)}\nIt fires only while this session is open.")


class ScheduleList(HubTool[Arguments]):
    name = "schedule_list"
    description = "Lists the scheduled prompts."
    arguments = Arguments
    top_only = parallel = True

    async def run(self, args: Arguments, call: CallContext) -> Result:
        return Result("\n".join(map(_describe, Timetable(self.hub).entries())) or "Nothing is scheduled.")


class ScheduleId(Arguments):
    id: str


class ScheduleDelete(HubTool[ScheduleId]):
    name = "schedule_delete"
    description = "Deletes a scheduled prompt."
    arguments = ScheduleId
    top_only = True

    async def run(self, args: ScheduleId, call: CallContext) -> Result:
        timetable = Timetable(self.hub)
        entries = timetable.entries()
        if args.id not in (ids := [entry.id for entry in entries]):
            raise Refusal(f"There is no schedule {headline(args.id)}. The ids are: {', '.join(ids) or 'none'}.")
        timetable.save([entry for entry in entries if entry.id != args.id])
        return Result(f"Deleted {args.id}.")


def install(hub: Hub) -> None:
    hub.runtime.add_tools(ScheduleCreate(hub), ScheduleList(hub), ScheduleDelete(hub))
    if not hub.runtime.options.unattended:
        hub.runtime.hooks.background.append(Timetable(hub).keep_time)


def _moment(text: str) -> float:
    now = f"It is now {_clock(time.time())}."
    try:
        moment = datetime.datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise Refusal(f"`at` must be a date and time in ISO 8601. {now}") from None
    if not 0 < moment - time.time() <= _YEAR:
        raise Refusal(f"`at` must lie within the coming year. {now}")
    return moment


def _clock(moment: float) -> str:
    return datetime.datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def _describe(entry: ScheduledPrompt) -> str:
    again = f", then every {entry.every:g} s" if entry.every else ""
    return f"{entry.id} at {_clock(entry.due)}{again}: {headline(entry.prompt)}"
