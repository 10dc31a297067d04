"""The one way in which the program asks an agent something and gets a typed answer."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from sisyphus_agents.loop.agent import Agent, Outcome
from sisyphus_agents.loop.run import run
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.loop.toolbox import LaneAgent
from sisyphus_agents.orchestration.forms import Call, Form, Misfit
from sisyphus_agents.orchestration.lanes import Assignment, Lanes
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.store.state import Lane
from sisyphus_agents.tools.base import A, CallContext, Result, Tool
from sisyphus_agents.tools.effects import Effect
from sisyphus_agents.tools.workspace import Workspace

T = TypeVar("T")


class NoAnswer(Refusal):
    """The lane ended without an answer that could be used. The message says why."""


@dataclass(frozen=True)
class Question(Generic[T]):
    """What to ask of which agent, and what counts as an answer."""

    job: Assignment
    form: Form[T]
    # Judges an answer that is in the right form. A Refusal from it goes back to the agent, which may try again.
    check: Callable[[T], Awaitable[None]] | None = None
    second_chances: int = 2  # how often an answer that is missing or refused is asked for again
    tools: Sequence[Tool[Any]] = ()  # for this lane alone; it gets those that its agent file names
    place: Path | None = None  # a copy of the project for it to work in, which the caller makes and removes


def consult(runtime: Runtime, lanes: Lanes, question: Question[T], asker: Agent | None = None) -> "Consultation[T]":
    """Start a lane on the question, under `asker` or else the top agent. Raise Refusal if no lane can start.

    No agent gets a notice of the lane's end: `await consult(...).answer()` gives the result to the caller alone.
    """
    return Consultation(runtime, lanes, question, asker or runtime.top)


class Consultation(Generic[T]):
    """A question that a lane is working on."""

    def __init__(self, runtime: Runtime, lanes: Lanes, question: Question[T], asker: Agent) -> None:
        self._runtime = runtime
        self._lanes = lanes
        self._question = question
        self._asker = asker
        self._chances_left = question.second_chances
        self._accepted: list[T] = []  # empty until there is an answer, which may itself be None
        self._fault = "it gave no answer"
        self._ended_by_call = False
        self.notice = ""  # what its parent would have been told of its end, for a caller that waited for it
        self.id = lanes.start(asker, question.job, self._work, is_consulted=True)
        self._brief()

    @property
    def lane(self) -> Lane:
        return self._runtime.state.lanes[self.id]

    async def answer(self) -> T:
        """Wait for the lane's end, and return its answer or raise NoAnswer.

        A caller that is cancelled takes the lane with it, unless the lane runs in the background.
        """
        is_background = self._question.job.background
        while self.lane.live:  # a message that comes as the lane ends starts it again
            self.notice = await self._lanes.wait(self._asker, self.id, cancel_with_waiter=not is_background)
        if self.lane.state != "finished":
            raise NoAnswer(self.lane.reason or f"it was {self.lane.state}")
        if not self._accepted:
            raise NoAnswer(self._fault)
        return self._accepted[-1]

    def cancel(self, reason: str) -> None:
        """Stop the lane if it still runs."""
        self._lanes.cancel(self.id, reason)

    def _brief(self) -> None:
        question = self._question
        agent = self._runtime.agents[self.id]
        assert isinstance(agent, LaneAgent)
        agent.own_tools = {tool.name: tool for tool in question.tools if agent.spec.allows(tool.name)}
        if isinstance(question.form, Call):
            agent.own_tools[question.form.tool] = _AnswerTool(question.form, self._take_call)
        demand = question.form.demand(has_tools=not agent.is_guest)
        self._runtime.tell(self.id, "parent", "\n\n".join(filter(None, [question.job.brief, demand])))

    async def _work(self, agent: Agent) -> Outcome:
        if self._question.place:
            _move(agent, self._question.place)
        while True:
            self._ended_by_call = False
            outcome = await run(self._runtime, agent)
            # While lanes of its own run, this was not its last word.
            if outcome.kind != "done" or self._ended_by_call or self._lanes.running(agent.id):
                return outcome
            complaint = await self._take_last_message(agent)
            if not complaint:
                return outcome if self._accepted else Outcome("done", self._fault)
            self._runtime.tell(agent.id, "program", complaint, "The answer could not be used, so it is asked for again")

    async def _take_last_message(self, agent: Agent) -> str:
        """Return what to tell the agent, if it is to answer again."""
        form = self._question.form
        try:
            value = await asyncio.to_thread(form.read, self._runtime.thread(agent).last_text)
        except Misfit as misfit:
            return form.reminder(misfit, has_tools=not agent.is_guest) if self._use_chance(misfit) else ""
        try:
            await self._take(value)
        except Refusal as refusal:
            return str(refusal) if self._use_chance(refusal) else ""
        return ""

    async def _take(self, value: T) -> None:
        if self._question.check:
            await self._question.check(value)
        self._accepted.append(value)

    async def _take_call(self, value: Any, report: str) -> Result:
        try:
            await self._take(value)
        except Refusal as refusal:
            self._ended_by_call = not self._use_chance(refusal)
            return Result(str(refusal), ok=False, ends=self._ended_by_call)
        self._ended_by_call = True
        return Result(report, ends=True)

    def _use_chance(self, refusal: Refusal) -> bool:
        """Note why an answer was not taken, and return whether the agent may try again."""
        self._fault = f"its answer could not be used: {headline(str(refusal), 400)}"
        self._chances_left -= 1
        return self._chances_left >= 0


class _AnswerTool(Tool[A]):
    """The tool whose call is the answer, and ends the lane's work."""

    def __init__(self, form: Call[A], take: Callable[[A, str], Awaitable[Result]]) -> None:
        self.name = form.tool
        self.description = form.description
        self.arguments = form.arguments
        self._report = form.report
        self._take = take

    def summary(self, args: A) -> str:
        return self._report(args).partition("\n")[0]

    def effects(self, args: A, call: CallContext) -> Sequence[Effect]:
        return ()

    async def run(self, args: A, call: CallContext) -> Result:
        return await self._take(args, self._report(args))


def _move(agent: Agent, place: Path) -> None:
    """Make the agent's files, searches and commands see `place` as the project."""
    shared = agent.workspace
    same_folder = place / agent.cwd.relative_to(shared.root)
    agent.workspace = Workspace(place, shared.shell.at(place), shared.secrets, shared.ledger)
    agent.cwd = same_folder if same_folder.is_dir() else place
