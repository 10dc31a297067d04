"""One session and the editor that shows it: events go out as updates, and prompts and answers come in."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

import acp
from acp import RequestError, schema
from sisyphus_agents.client.client import Client
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.branch import current_branch
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_tui.acp import asks, settings
from sisyphus_tui.acp.calls import Calls
from sisyphus_tui.acp.prompts import Block, to_prompt
from sisyphus_tui.acp.updates import Update, Updates, remark
from sisyphus_tui.state.view import View

_PLAN = 0  # the plan's place among the ids of what is asked, which count from 1
_STOP_REASONS: dict[str, schema.StopReason] = {"interrupted": "cancelled", "limit": "max_turn_requests"}
_INTERNAL = -32603

log = logging.getLogger(__name__)


class Link:
    def __init__(self, session: Client, client: acp.Client) -> None:
        self.session, self.view, self._client = session, View(), client
        self._calls = Calls(self.view, session.options.cwd)
        self._updates = Updates(session, self.view, self._calls)
        self._events = session.events()
        self._sent = 0  # the last logged event that the editor has
        self._asking: dict[int, tuple[asks.EditorQuestion, asyncio.Task[None]]] = {}
        self._owed: dict[int, asks.FromWords] = {}  # what waits for the words of a prompt
        self._moved = asyncio.Event()
        self._cancelled = False
        self._pump: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Replays what is older than this opening. The rest follows the answer, which tells the editor the id."""
        listings = self._updates.listings
        for kind in ("slashes", "presets", "models"):
            listings[kind] = await self.session.ask(q.Listing(kind))
        later = [self._updates.commands()]
        past = await anext(self._events)
        for event in current_branch(past):
            self.view.apply(event)
            if event.seq <= self.session.opened_at:
                await self._send(*self._updates.of(event))
            else:
                later += self._updates.of(event)
        self._sent = max(event.seq for event in past)
        request = asyncio.current_task()
        assert request
        self._pump = asyncio.create_task(self._follow(request, later))
        self._pump.add_done_callback(lambda _: self._moved.set())

    def options(self) -> list[settings.Option]:
        return settings.options(self._updates.listings, self.view)

    async def configure(self, command: cmd.Command) -> None:
        await self.session.submit(command)
        seq = self.session.seq
        await self._until(lambda: self._sent >= seq)

    async def prompt(self, blocks: list[Block]) -> schema.PromptResponse:
        prompt, before = to_prompt(blocks), self.session.seq
        answers, self._cancelled = next(iter(self._owed), None), False
        await self.session.submit(prompt if answers is None else self._owed.pop(answers)(prompt.text))
        try:
            await self._until(self._is_users_turn)
        except asyncio.CancelledError:
            self.cancel()
            raise
        ended = self.view.ended if self.view.ended and self.view.ended.seq > before else None
        about = {"status": ended.status, "reason": ended.reason, "costUsd": self.session.cost} if ended else None
        if self._cancelled or not ended:
            return schema.PromptResponse(stop_reason="cancelled" if self._cancelled else "end_turn", field_meta=about)
        if ended.status == "error":
            raise RequestError(_INTERNAL, ended.reason, about)
        return schema.PromptResponse(stop_reason=_STOP_REASONS.get(ended.status, "end_turn"), field_meta=about)

    def cancel(self) -> None:
        self._cancelled = True
        self._owed.clear()
        for _, task in self._asking.values():
            task.cancel()
        self.session.send(cmd.Interrupt(everything=True))

    async def close(self) -> None:
        self.cancel()
        await self.session.close()
        if self._pump:
            await asyncio.wait([self._pump], timeout=2)  # an editor that no longer reads must not keep us
            self._pump.cancel()

    def _is_users_turn(self) -> bool:
        if self._sent < self.session.seq or any(not task.done() for _, task in self._asking.values()):
            return False
        return bool(self._owed) or not self.session.in_turn

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._pump and self._pump.done():
                return self._pump.result()
            self._moved.clear()
            await self._moved.wait()
        return None

    async def _follow(self, request: asyncio.Task[object], first: list[Update]) -> None:
        await asyncio.wait([request])
        await self._send(*first)
        async for batch in self._events:
            for event in batch:
                self.view.apply(event)
                await self._send(*self._updates.of(event))
                await self._follow_asks(event)
                self._sent = event.seq or self._sent
            self._moved.set()

    async def _follow_asks(self, event: ev.Event) -> None:
        match event:
            case ev.Asked():
                await self._ask(event.id, asks.of_event(event, self._calls))
            case ev.Answered():
                await self._settle(event.id, event.granted)
            # A plan that a turn leaves undecided is put to the user again.
            case ev.PlanChanged() | ev.TurnEnded(status="needs-approval") if plan := self.view.plan:
                if isinstance(event, ev.TurnEnded) and self._is_open(_PLAN):
                    return
                await self._settle(_PLAN, plan.stage == "approved")
                if plan.stage == "awaiting" and not self._cancelled:
                    await self._ask(_PLAN, asks.of_plan(plan, event.seq))

    def _is_open(self, key: int) -> bool:
        return key in self._owed or (key in self._asking and not self._asking[key][1].done())

    async def _ask(self, key: int, ask: asks.EditorQuestion) -> None:
        if ask.alone:
            await self._send(schema.ToolCallStart(tool_call_id=ask.id, title=ask.title, status="pending"))
        task = asyncio.create_task(self._request(key, ask))
        task.add_done_callback(lambda _: self._moved.set())
        self._asking[key] = ask, task

    async def _request(self, key: int, ask: asks.EditorQuestion) -> None:
        call = schema.ToolCallUpdate(tool_call_id=ask.id, title=ask.title, status="pending", content=ask.content)
        options = [
            schema.PermissionOption(option_id=id, name=one.name, kind=one.kind) for id, one in ask.options.items()
        ]
        effect: cmd.Command | asks.FromWords = ask.unanswered
        try:
            answer = await self._client.request_permission(session_id=self.session.id, tool_call=call, options=options)
            if isinstance(answer.outcome, schema.AllowedOutcome) and answer.outcome.option_id in ask.options:
                effect = ask.options[answer.outcome.option_id].effect
        except (RequestError, ConnectionError, ValueError) as error:
            log.warning("The editor did not answer %r: %s", ask.title, error)
        if isinstance(effect, cmd.Command):
            with contextlib.suppress(Refusal):  # it was settled another way meanwhile
                await self.session.submit(effect)
        else:
            self._owed[key] = effect
            await self._send(remark(f"{ask.title}\nYour next message is the answer."))

    async def _settle(self, key: int, granted: bool) -> None:
        self._owed.pop(key, None)
        if key in self._asking:
            ask, task = self._asking.pop(key)
            task.cancel()
            status: schema.ToolCallStatus = "in_progress" if not ask.alone else "completed" if granted else "failed"
            await self._send(schema.ToolCallProgress(tool_call_id=ask.id, status=status))

    async def _send(self, *updates: Update) -> None:
        with contextlib.suppress(ConnectionError):  # the editor has gone, and the session is about to close
            for update in updates:
                await self._client.session_update(session_id=self.session.id, update=update)
