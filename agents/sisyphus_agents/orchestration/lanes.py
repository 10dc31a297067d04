"""Lanes: subagents that run in the background, each ending in exactly one notice."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.changes.worktrees import Worktree
from sisyphus_agents.config.schema import Route
from sisyphus_agents.loop.agent import Agent, Outcome
from sisyphus_agents.loop.run import run
from sisyphus_agents.loop.runtime import Runtime, explain, to_the_end
from sisyphus_agents.loop.toolbox import LaneAgent
from sisyphus_agents.orchestration.isolation import enter_worktree, merge_worktree
from sisyphus_agents.orchestration.reports import after_ending, aftermath, lane_notice
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.lane_names import lane_called, name_for, shown_name
from sisyphus_agents.protocol.limits import LANE_DEPTH, LANES_PER_SESSION
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import MAIN, Effort, LaneState, Source
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.store.state import Lane

Work = Callable[[Agent], Awaitable[Outcome]]
_STATES: dict[str, LaneState] = {"done": "finished", "error": "failed", "limit": "failed"}


class Assignment(Data, frozen=True):
    spec: AgentSpec
    task: str  # a line for the screen
    brief: str  # the lane's first message
    category: str = ""
    model: str | None = None
    effort: Effort | None = None
    fork: bool = False
    isolated: bool = False
    group: str = ""
    label: str = ""  # a word for its work
    background: bool = False  # it works beside its parent: no agent and no turn waits for it


@dataclass(eq=False)
class _LaneRun:
    agent: Agent
    reports_to: str
    work: Work | None = None
    job: Assignment | None = None  # where this is the lane's first run
    is_consulted: bool = False  # its end is for the code that asked it, so no agent gets a notice
    is_background: bool = False
    awaited: bool = False  # the agent that it reports to waits for its end, and takes the notice as a result
    task: asyncio.Task[Outcome] = field(init=False)
    has_slot: bool = False
    parked: int = 0
    cancelled: tuple[LaneState, str] | None = None
    halted_for: str = ""
    revived: bool = False  # it was messaged after it was told to stop
    remark: str = ""
    notice: str = ""


class Lanes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._state = runtime, runtime.state
        self._runs: dict[str, _LaneRun] = {}
        self._slots = asyncio.Semaphore(runtime.settings.limits.lanes)

    def running(self, under: str | None = None) -> list[str]:
        """Return the lanes that someone waits for, which leaves out those in the background."""
        return [id for id, lane in self._runs.items() if under in (None, lane.reports_to) and not lane.is_background]

    def in_background(self, id: str) -> bool:
        return id in self._runs and self._runs[id].is_background

    def twin(self, parent: Agent, job: Assignment) -> str | None:
        """The running lane that already has this brief."""
        return next(
            (id for id, lane_run in self._runs.items() if (lane_run.reports_to, lane_run.job) == (parent.id, job)), None
        )

    def start(self, parent: Agent, job: Assignment, work: Work | None = None, *, is_consulted: bool = False) -> str:
        """Start a lane in the background, and return its id. The caller has passed the gate.

        With `work`, the program does the lane's work itself, in place of a model.
        """
        if parent.depth >= LANE_DEPTH:
            raise Refusal(f"Refused: lanes nest at most {LANE_DEPTH} deep. Do this work yourself.")
        if len(self._state.lanes) >= LANES_PER_SESSION:
            raise Refusal(f"Refused: a session has at most {LANES_PER_SESSION} lanes. Continue an ended one instead.")
        name = job.spec.name
        id = self._free_id(name)
        writes = job.spec.access != "read-only"
        started = ev.LaneStarted(
            id=id,
            name=name,
            parent=parent.id,
            model=job.model or self._route(name, job.category).model or job.spec.model or parent.current_model,
            task=headline(job.task, 200),
            writes=writes,
            category=job.category,
            effort=job.effort or "",
            forked=self._runtime.thread(parent).settled if job.fork else 0,
            isolated=job.isolated and writes,
            group=job.group,
            label=name_for(job.label, self._names_in_use() | {id}),
        )
        self._runtime.emit(started)
        self._runtime.agents[id] = self._build(started, job.spec)
        if not work:
            self._runtime.tell(id, "parent", job.brief)
        launched = self._launch(id, parent.id, work)
        launched.job = job
        launched.is_consulted = is_consulted
        launched.is_background = job.background
        return id

    def message(self, id: str, source: Source, text: str, sender: str = "", images: tuple[Image, ...] = ()) -> None:
        """Steers a running lane at its next step, or continues an ended one with its history."""
        agent = self.agent(id)
        self._runtime.tell(id, source, text, images=images)
        if lane_run := self._runs.get(id):
            lane_run.revived, agent.halted = lane_run.revived or agent.halted or bool(lane_run.cancelled), False
        else:
            # Its notice goes to whoever asked, else to the nearest agent above it that is still at work.
            above = agent.parent
            while above and above.is_lane and above.id not in self._runs:
                above = above.parent
            self._requeue(id)
            self._launch(id, sender or (above.id if above else MAIN))

    async def wait(self, waiter: Agent, id: str, *, cancel_with_waiter: bool = False) -> str:
        """Waits for a lane's end, and gives its notice instead of sending it. `state.lanes[id]` has the parts."""
        lane_run = self._runs[id]
        if is_reader := waiter.id == lane_run.reports_to:  # anyone else gets a copy
            lane_run.awaited = True
        try:
            async with self.parked(waiter):
                await self._runtime.journal.until(lambda: lane_run.notice)
        except asyncio.CancelledError:
            if cancel_with_waiter:
                self.cancel(id, "what started it was stopped")
            elif is_reader and lane_run.notice:
                self._notify(lane_run)
            elif is_reader:
                lane_run.awaited = False
            raise
        return lane_run.notice

    def cancel(self, id: str, reason: str, state: LaneState = "cancelled") -> None:
        if lane_run := self._runs.get(id):
            lane_run.revived = False
            if not lane_run.cancelled:
                lane_run.cancelled = state, reason
                lane_run.task.cancel()

    def interrupt_all(self, reason: str) -> None:
        for id in list(self._runs):
            self.cancel(id, reason, "interrupted")

    def halt_writers(self, reason: str) -> None:
        for id, lane_run in self._runs.items():
            if (lane := self._state.lanes[id]).started.writes:
                lane_run.agent.halted, lane_run.halted_for, lane_run.revived = True, reason, False
                if lane.state in ("queued", "waiting"):
                    self.cancel(id, reason, "interrupted")  # it is between steps already

    @contextlib.asynccontextmanager
    async def parked(self, agent: Agent) -> AsyncIterator[None]:
        """A lane that waits for its children gives up its slot, or they might never get one."""
        lane_run = self._runs.get(agent.id)
        if lane_run:
            lane_run.parked += 1
            self._release(lane_run)
        try:
            yield
        finally:
            if lane_run:
                lane_run.parked -= 1
        if lane_run and not lane_run.parked:
            await self._acquire(lane_run)

    def id_of(self, word: str) -> str:
        """Return the id of the lane that has this id or name. A word that names none comes back as it is."""
        return lane_called(word, (lane.started for lane in self._state.lanes.values())) or word

    def find(self, id: str) -> Lane:
        if id not in self._state.lanes:
            known = ", ".join(list(self._state.lanes)[-20:]) or "none yet"
            raise Refusal(f"There is no lane called {headline(id)}. The lanes are: {known}.")
        return self._state.lanes[id]

    def agent(self, id: str) -> Agent:
        """A lane to address. An internal one answers only to the code that started it."""
        if (agent := self._revived(id)).spec.role == "internal":
            raise Refusal(f"{id} is run by the program, so it cannot be messaged or continued. Start that work again.")
        return agent

    def _names_in_use(self) -> set[str]:
        """The name of a lane that has ended is free again, as for a second try at one step."""
        labels = {lane.started.label for lane in self._state.lanes.values() if lane.live}
        return {MAIN, *self._state.lane_ids, *labels}

    def _requeue(self, id: str) -> None:
        """Mark an ended lane as going on. An unread notice of its end would contradict the next one."""
        lane = self._state.lanes[id]
        for reader, thread in self._state.threads.items():
            for message in list(thread.inbox.values()):
                if message.source == "notice" and (rest := after_ending(message.text, lane)) is not None:
                    self._runtime.emit(ev.MessageWithdrawn(reader, message.id))
                    if lane.state == "finished":
                        news = f"{id} has been continued since it wrote this.{rest}"
                        self._runtime.tell(reader, "notice", news, f"{shown_name(lane.started)} reported")
        self._runtime.emit(ev.LaneChanged(id, "queued"))

    def _revived(self, id: str) -> Agent:
        if id not in self._runtime.agents:  # it is from before a restart
            started = self.find(id).started
            if not (spec := self._runtime.catalog.agents.get(started.name)):
                raise Refusal(f"The agent file of {id} is gone, so it cannot go on. Start another lane.")
            self._runtime.agents[id] = self._build(started, spec)
        return self._runtime.agents[id]

    def _build(self, started: ev.LaneStarted, spec: AgentSpec) -> Agent:
        parent, route = self._revived(started.parent), self._route(spec.name, started.category)
        if started.effort:
            route = route.model_copy(update={"effort": started.effort})
        if (category := self._runtime.catalog.categories.get(started.category)) and category.effort:
            spec = spec.model_copy(update={"effort": category.effort})
        return LaneAgent(started.id, spec, started.model, route, parent.workspace, parent.cwd, parent, started.category)

    def _route(self, name: str, category: str) -> Route:
        own, shared = self._runtime.route(name), self._runtime.settings.categories.get(category)
        if not shared:
            return own
        return own.model_copy(update=shared.model_dump(include=set(Route.model_fields), exclude_defaults=True))

    def _launch(self, id: str, reports_to: str, work: Work | None = None) -> _LaneRun:
        lane_run = self._runs[id] = _LaneRun(self._runtime.agents[id], reports_to, work)
        lane_run.agent.start_afresh()
        lane_run.task = asyncio.create_task(self._work(lane_run))
        # A callback, because a task that is cancelled before it starts never runs its own clean-up.
        lane_run.task.add_done_callback(functools.partial(self._end, lane_run))
        return lane_run

    async def _work(self, lane_run: _LaneRun) -> Outcome:
        runtime, agent = self._runtime, lane_run.agent
        runtime.thread(agent).last_text = ""
        await self._acquire(lane_run)
        runtime.emit(ev.LaneChanged(agent.id, "running"))
        if agent.parent:
            agent.workspace, agent.cwd = agent.parent.workspace, agent.parent.cwd
        if not self._state.lanes[agent.id].started.isolated:
            return await self._work_in(lane_run, None)
        worktree = await enter_worktree(runtime, agent)
        try:
            return await self._work_in(lane_run, worktree)
        finally:
            await to_the_end(worktree.put_down())
            if worktree.is_kept and not lane_run.remark:
                lane_run.remark = f"Its changes are not merged. They are kept in {worktree.root} until it finishes."

    async def _work_in(self, lane_run: _LaneRun, worktree: Worktree | None) -> Outcome:
        """Run a lane until it and its own lanes are done, then wind it up and return its outcome."""
        runtime, agent = self._runtime, lane_run.agent
        thread = runtime.thread(agent)
        work = lane_run.work or functools.partial(run, runtime)
        try:
            while (outcome := await work(agent)).kind == "done" and self.running(agent.id):
                async with self.parked(agent):
                    await runtime.journal.until(lambda: thread.has_mail or agent.halted or not self.running(agent.id))
                if not (thread.has_mail or agent.halted):
                    break
        finally:
            await to_the_end(self._wind_up(lane_run, worktree))
        if outcome.kind == "done" and (worktree or lane_run.is_consulted or not lane_run.work):
            outcome = await to_the_end(self._sum_up(lane_run, worktree, outcome))
        return outcome

    async def _wind_up(self, lane_run: _LaneRun, worktree: Worktree | None) -> None:
        agent = lane_run.agent
        state: LaneState = "cancelled" if lane_run.cancelled and lane_run.cancelled[0] == "cancelled" else "interrupted"
        for child in (children := self.running(agent.id)):
            self.cancel(child, f"{agent.id} ended", state)
        await self._runtime.journal.until(lambda: not any(child in self._runs for child in children))
        await agent.workspace.shell.stop(agent.id)
        if worktree:
            await worktree.ledger.end()

    async def _sum_up(self, lane_run: _LaneRun, worktree: Worktree | None, outcome: Outcome) -> Outcome:
        merged, kept_back = await merge_worktree(self._runtime, lane_run.agent, worktree) if worktree else ("", "")
        lane_run.remark = "\n\n".join(filter(None, [merged, *await aftermath(self._runtime, lane_run.agent)]))
        return replace(outcome, reason=kept_back) if kept_back else outcome

    def _free_id(self, agent_name: str) -> str:
        ids = (f"{agent_name}-{number}" for number in itertools.count(1))
        return next(id for id in ids if id not in self._state.lane_ids)

    def _end(self, lane_run: _LaneRun, task: asyncio.Task[Outcome]) -> None:
        """Log how a lane ended, free what it held, and tell its parent. A message that just came starts it again."""
        agent = lane_run.agent
        ended = self._ending_of(lane_run, task)
        self._release(lane_run)
        agent.claims.clear()
        agent.partial.clear()
        agent.prefix = None  # a long session holds many ended lanes
        del self._runs[agent.id]
        self._runtime.emit(ended)
        lane_run.notice = lane_notice(
            self._runtime, agent, lane_run.remark, lane_run.reports_to, continued=not lane_run.job
        )
        if not lane_run.awaited:
            self._notify(lane_run)
        may_go_on = lane_run.revived or (ended.state == "finished" and not (agent.halted or lane_run.cancelled))
        if may_go_on and self._runtime.thread(agent).is_addressed:
            self._launch_again(lane_run)
        self._runtime.journal.wake()

    def _ending_of(self, lane_run: _LaneRun, task: asyncio.Task[Outcome]) -> ev.LaneChanged:
        """Return the state that a lane's task left it in, with the reason and its last words."""
        agent = lane_run.agent
        report = "\n\n".join(filter(None, [self._runtime.thread(agent).last_text, "".join(agent.partial)]))
        if task.cancelled():
            state, reason = lane_run.cancelled or ("interrupted", "the program stopped")
        elif error := task.exception():
            state, reason = "failed", explain(error)
        else:
            outcome = task.result()
            state = _STATES.get(outcome.kind, "interrupted")
            reason = outcome.reason or (lane_run.halted_for if outcome.kind == "interrupted" else "")
            report = outcome.report or report
        if state == "interrupted" and agent.spec.role == "internal":
            state = "cancelled"  # an interrupted lane is one that can be continued
        return ev.LaneChanged(agent.id, state, reason, report)

    def _launch_again(self, ended: _LaneRun) -> None:
        self._requeue(ended.agent.id)
        again = self._launch(ended.agent.id, ended.reports_to, ended.work if ended.is_consulted else None)
        again.is_consulted = ended.is_consulted
        again.is_background = ended.is_background

    def _notify(self, lane_run: _LaneRun) -> None:
        if lane_run.is_consulted:
            return
        lane = self._state.lanes[lane_run.agent.id]
        self._runtime.tell(lane_run.reports_to, "notice", lane_run.notice, f"{shown_name(lane.started)} {lane.state}")

    async def _acquire(self, lane_run: _LaneRun) -> None:
        await self._slots.acquire()
        if lane_run.has_slot or lane_run.parked:  # another of its calls got there first, or has begun to wait since
            self._slots.release()
        else:
            lane_run.has_slot = True

    def _release(self, lane_run: _LaneRun) -> None:
        if lane_run.has_slot:
            lane_run.has_slot = False
            self._slots.release()
