"""Has guests do the work of a session's agents. One prompt, with all of its calls, is one step of our loop."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from acp import schema
from sisyphus_agents.config.guests import GUEST_LIMITS, guest_name
from sisyphus_agents.guests.access import confinement_of
from sisyphus_agents.guests.bookmarks import Bookmark, find_bookmark, save_bookmark
from sisyphus_agents.guests.link import Link
from sisyphus_agents.guests.permission import user_lets_it_write
from sisyphus_agents.guests.prompts import Prompt, first_prompt, next_prompt
from sisyphus_agents.guests.relay import Relay
from sisyphus_agents.loop.agent import Agent, Outcome, Stop
from sisyphus_agents.loop.runtime import Runtime, to_the_end
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import Usage
from sisyphus_agents.providers.base import ProviderError, Reply
from sisyphus_agents.workspace.processes.onlooker import onlooker

_CANCEL_SECONDS = 2  # for a guest to save its session before its program is ended
_Working = asyncio.Task[schema.StopReason]
_GO_ON = "You were stopped for a moment, and your last call may not have run. Go on with the rest of the work."


class _Setting(Data, frozen=True):
    """What a guest's program is started with. A running one can gain or lose none of it."""

    model: str
    cwd: Path
    added_folders: tuple[Path, ...]
    effort: str
    is_locked: bool
    needs_approval: bool
    needs_sandbox: bool


@dataclass
class _Visit:
    link: Link
    setting: _Setting
    may_write: bool


class Hosting:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._visits: dict[str, _Visit] = {}  # by agent
        self._answers: dict[str, tuple[int, bool]] = {}  # by agent: in which turn the user was asked, and their answer

    async def reply(self, agent: Agent) -> Reply:
        """Send the agent's new messages to its guest, and return the guest's last words. Raises ProviderError."""
        try:
            visit, prompt = await self._prepare(agent)
            async with self._recording(agent, visit):
                return await self._prompt(agent, visit, prompt)
        except BaseException:
            await to_the_end(self._dismiss(agent.id))
            raise

    def _setting(self, agent: Agent) -> _Setting:
        runtime = self._runtime
        configured = runtime.state.configured
        chosen_effort = configured.effort if configured and not agent.is_lane else None
        is_locked = runtime.rights.lock(agent) is not None
        has_sandbox = bool(configured and configured.sandbox)
        return _Setting(
            model=agent.current_model,
            cwd=agent.cwd,
            added_folders=runtime.config.added_to(agent.workspace.root),
            effort=chosen_effort or agent.route.effort or "",
            is_locked=is_locked,
            needs_approval=runtime.mode == "ask",
            needs_sandbox=has_sandbox or is_locked or runtime.mode != "full",
        )

    async def _prepare(self, agent: Agent) -> tuple[_Visit, Prompt]:
        """Return a running guest whose session fits the conversation, and what to tell it."""
        runtime = self._runtime
        setting = self._setting(agent)
        may_write = await self._may_write(agent, setting)
        runtime.emit(ev.Requesting(agent.id, setting.model))
        bookmark = find_bookmark(runtime, agent)
        visit = self._visits.get(agent.id)
        fits = visit and visit.link.is_alive and (visit.setting, visit.may_write) == (setting, may_write)
        if visit and fits and bookmark and bookmark.session_id == visit.link.session_id:
            return visit, next_prompt(runtime, agent, may_write, bookmark)

        await self._dismiss(agent.id)
        visit = await self._start(agent, setting, may_write)
        await visit.link.greet()
        if bookmark and await self._resume(visit, bookmark):
            return visit, next_prompt(runtime, agent, may_write, bookmark)
        await visit.link.begin_session(agent.cwd, setting.effort)
        return visit, first_prompt(runtime, agent, may_write)

    async def _may_write(self, agent: Agent, setting: _Setting) -> bool:
        if setting.is_locked or not setting.needs_approval:
            return not setting.is_locked
        turn = self._runtime.state.turn
        if agent.id not in self._answers or self._answers[agent.id][0] != turn:
            self._answers[agent.id] = turn, await user_lets_it_write(self._runtime, agent)
        return self._answers[agent.id][1]

    async def _start(self, agent: Agent, setting: _Setting, may_write: bool) -> _Visit:
        runtime = self._runtime
        model = setting.model
        shell = agent.workspace.shell
        ledger = agent.workspace.ledger
        if setting.needs_sandbox and not await shell.sandbox():
            remedy = "" if setting.is_locked else " Or trust it with all that you can do: --permissions full."
            raise ProviderError("fatal", f"{model} needs the sandbox, and there is none. {shell.remedy}{remedy}")
        where = "in the sandbox, but it" if setting.needs_sandbox else "with no sandbox. It"
        runtime.warn_once(f"{model} runs {where} {GUEST_LIMITS}.")
        confinement = confinement_of(runtime.config, model, writes=may_write, sandboxed=setting.needs_sandbox)

        async def start() -> _Visit:
            link = await Link.start(runtime.config, model, shell, agent.cwd, confinement, agent.id)
            self._visits[agent.id] = _Visit(link, setting, may_write)
            runtime.spawn(_close_when_gone(link))
            return self._visits[agent.id]

        if not may_write:
            return await start()
        # Like a terminal, it lives on between prompts, and what it starts may still write then.
        async with ledger.starting_job(agent.id, sandboxed=confinement.sandboxed):
            visit = await start()
            process = visit.link.process
            await shell.hold(ledger.background(agent.id, process.writes), process.gone)
        return visit

    async def _resume(self, visit: _Visit, bookmark: Bookmark) -> bool:
        setting = visit.setting
        if not await visit.link.resume_session(bookmark.session_id, setting.cwd, setting.effort):
            return False
        visit.link.meter.take_cost()  # whatever it has replayed was charged then
        if not self._runtime.settings.guests[guest_name(setting.model)].cost_restarts:
            visit.link.meter.total = bookmark.cost
        return True

    async def _dismiss(self, agent_id: str) -> None:
        if visit := self._visits.pop(agent_id, None):
            await visit.link.close()

    @asynccontextmanager
    async def _recording(self, agent: Agent, visit: _Visit) -> AsyncIterator[None]:
        """Put down what the guest writes to its agent, as if the whole prompt were one command."""
        if not visit.may_write:
            yield
            return
        write_log = visit.link.process.writes
        async with agent.workspace.ledger.command(agent.id, sandboxed=write_log is not None):
            if watcher := onlooker.get():
                await watcher.count_in(write_log)
            yield

    async def _prompt(self, agent: Agent, visit: _Visit, prompt: Prompt) -> Reply:
        runtime = self._runtime
        link = visit.link
        relay = Relay(runtime, agent, link.meter, could_write=visit.may_write)
        working = asyncio.create_task(link.prompt(prompt.text, prompt.images, relay))
        working.add_done_callback(lambda _: runtime.journal.wake())
        try:
            stop_reason = await self._see_through(agent, visit, relay, working)
        except BaseException:
            if not working.done():
                await to_the_end(self._interrupt(agent, visit, relay, working, may_stay=False))
            if said := relay.finish():
                relay.log(said)
            if relay.has_heard:
                save_bookmark(runtime, agent, link.model, link.session_id, visit.may_write, link.meter.total)
            raise
        said = relay.finish()
        save_bookmark(runtime, agent, link.model, link.session_id, visit.may_write, link.meter.total)
        if (rest := link.meter.take_rest(link.last_result)) != Usage():
            runtime.emit(ev.Charged(agent.id, link.model, rest, 0.0))
        cost = link.meter.take_cost() if link.meter.knows_cost else None
        return Reply(said, link.meter.take_context(), cut=stop_reason == "max_tokens", cost=cost)

    async def _see_through(self, agent: Agent, visit: _Visit, relay: Relay, working: _Working) -> schema.StopReason:
        """Wait for the prompt's end, or bring it about. Raise where the agent's run ends with it."""
        runtime = self._runtime
        await runtime.journal.until(lambda: working.done() or self._must_stop(agent, visit, relay))
        is_stopped_by_us = not working.done()
        if is_stopped_by_us:
            is_for_a_message = not agent.halted and self._setting(agent) == visit.setting
            # Claude's adapter is out of step after a cancel, so a guest that can resume its session is started anew.
            may_stay = is_for_a_message and not visit.link.can_resume
            await self._interrupt(agent, visit, relay, working, may_stay=may_stay)
        stop_reason = "cancelled" if is_stopped_by_us else working.result()
        if stop_reason == "refusal":
            raise visit.link.failures.declined()
        if stop_reason == "max_turn_requests":
            raise Stop(Outcome("limit", f"{visit.link.model} reached its own limit of steps. Send a message to go on."))
        if stop_reason != "cancelled":
            return stop_reason
        if agent.halted:
            raise Stop(Outcome("interrupted"))
        if not (is_stopped_by_us or relay.has_refused):  # Codex takes a refused call for the end of its prompt
            raise visit.link.failures.gave_up()
        if not runtime.thread(agent).has_mail:
            runtime.tell(agent.id, "program", _GO_ON, "The guest was stopped, and is told to go on")
        return stop_reason

    def _must_stop(self, agent: Agent, visit: _Visit, relay: Relay) -> bool:
        """Say whether the prompt must end early. ACP has no other way to get a word in."""
        runtime = self._runtime
        if self._setting(agent) != visit.setting:
            return True
        if agent.halted or runtime.budget.is_spent:
            return not relay.is_in_a_call and (agent.halted or relay.is_between_steps)
        return relay.is_between_steps and runtime.thread(agent).has_mail

    async def _interrupt(self, agent: Agent, visit: _Visit, relay: Relay, working: _Working, *, may_stay: bool) -> None:
        """End the prompt. Unless the program may stay and does as it is told, end it too, with all that it started."""
        relay.stop_asking()
        await visit.link.cancel()
        await asyncio.wait([working], timeout=_CANCEL_SECONDS)
        has_obeyed = working.done() and not working.exception()
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)
        if not (may_stay and has_obeyed):
            await self._dismiss(agent.id)


async def _close_when_gone(link: Link) -> None:
    """Let go of the pipes once the program has ended, as it does with its lane or with the session."""
    try:
        await link.process.gone.wait()
        await link.is_idle.wait()  # a prompt still reads its last words
    finally:
        await link.close()
