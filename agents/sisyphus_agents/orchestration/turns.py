"""A turn: from a user's message until the top agent and its lanes rest, and the status that it earns."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from msgspec.structs import replace

from sisyphus_agents.loop.agent import Outcome, Stop
from sisyphus_agents.loop.run import run
from sisyphus_agents.loop.runtime import Runtime, explain
from sisyphus_agents.orchestration.citations import bad_citations
from sisyphus_agents.orchestration.evidence import EvidenceGate
from sisyphus_agents.orchestration.lanes import Lanes
from sisyphus_agents.orchestration.plans import Plans
from sisyphus_agents.orchestration.rounds import Rounds
from sisyphus_agents.proof.verdict import Facts, Verdict, decide
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import MAIN, Status
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.store.thread import Thread

T = TypeVar("T")
# The program's own work at the start of a turn. Facts from it are the turn's; it may raise Stop or Refusal.
ProgramWork = Callable[[], Coroutine[Any, Any, Facts | None]]
_STATUS: dict[str, Status] = {"limit": "limit", "spent": "limit", "interrupted": "interrupted"}
_INTERRUPTED = Outcome("interrupted")
_CHECKS_CANCELLED = Outcome("interrupted", "the checks were cancelled")
_BY_USER = "stopped by the user"


class Turns:
    def __init__(self, runtime: Runtime, lanes: Lanes, plans: Plans, evidence: EvidenceGate, rounds: Rounds) -> None:
        self._runtime, self._state = runtime, runtime.state
        self._lanes, self._plans, self._evidence, self._rounds = lanes, plans, evidence, rounds
        self._foreground: set[asyncio.Task[Any]] = set()
        # Why work must not go on by itself. It outranks every rule that would, until the user's next message.
        self.stop: Outcome | None = None
        self.stopped_lanes: set[str] = set()
        self._concluding = False
        self.restoring = False  # an undo or a rewind is under way, so no turn may open
        self.at_end: list[Callable[[Status], Awaitable[None]]] = []  # before the turn's end is announced
        # Before those. Each may change the turn's verdict and its answer.
        self.settlers: list[Callable[[Verdict, str], Awaitable[tuple[Verdict, str]]]] = []

    @property
    def _thread(self) -> Thread:
        return self._state.threads[MAIN]

    @property
    def is_free(self) -> bool:
        """Whether a job or a schedule may open a turn. A fault ends only its own turn; a stop holds."""
        return not (self._state.in_turn or self.restoring or (self.stop and self.stop.kind in ("interrupted", "spent")))

    def say(self, text: str, images: tuple[Image, ...] = (), label: str = "", *, grants: bool = False) -> None:
        """The user's message to the top agent: it opens a turn, or steers the one that runs."""
        self.hear_user(label or text, grants=grants)
        self._runtime.tell(MAIN, "user", text, label, images)

    def hear_user(self, title: str, *, grants: bool = False) -> None:
        """A message from the user lifts their stop, and needs a turn around it. It `grants` the right to write."""
        self.stop = None
        self._runtime.budget.declined = False
        self.stopped_lanes.clear()
        self.open(title)
        self._runtime.rights.user_spoke(grants=grants)

    def require_rest(self) -> None:
        if self._state.in_turn:
            raise Refusal("A turn is running. Wait for it, or press Esc to interrupt it.")

    def perform(self, title: str, job: ProgramWork) -> None:
        """Opens a turn that starts with the program's own work."""
        self.require_rest()
        self._runtime.budget.declined = False
        self.open(title, job)

    def open(self, title: str, job: ProgramWork | None = None, *, granted: bool = False) -> None:
        runtime = self._runtime
        if self._state.in_turn:
            return
        self.stop = None
        runtime.emit(ev.TurnStarted(self._state.turn + 1, title if job else ""))
        runtime.workspace.ledger.begin(self._state.turn, headline(title))
        for agent in runtime.agents.values():
            agent.start_afresh()
        runtime.rights.turn_started(granted=granted)
        self._evidence.start_turn()
        self._rounds.start_turn()
        runtime.spawn(self._drive(job))

    def interruptible(self, task: asyncio.Task[Any]) -> None:
        """Lets Esc cancel a task."""
        self._foreground.add(task)
        task.add_done_callback(self._foreground.discard)

    def interrupt(self, everything: bool, reason: str = _BY_USER) -> None:
        checking = self._concluding and any(check.state == "running" for check in self._state.evidence.checks)
        self.stop = _CHECKS_CANCELLED if checking and not everything else _INTERRUPTED
        self._evidence.cancel()
        while self._foreground:
            self._foreground.pop().cancel()
        self._lanes.halt_writers(reason)
        if everything:
            self._lanes.interrupt_all(reason)
        self._runtime.journal.wake()

    def verdict(self, facts: Facts) -> Verdict:
        """The status that these facts earn, with the plan and the rounds as they stand."""
        runtime, plan = self._runtime, self._state.plan
        if self.stop or (plan and plan.open_steps and runtime.top.spec.hands_over):
            plan = None
        unattended = runtime.options.unattended
        return decide(replace(facts, plan=plan, out_of_rounds=self._rounds.exhausted, unattended=unattended))

    async def _drive(self, job: ProgramWork | None) -> None:
        runtime = self._runtime
        try:
            facts = await self._until_rest(job)
        except Exception as error:
            self.interrupt(everything=True, reason="the turn ended in an error")
            await runtime.journal.until(lambda: not self._lanes.running())
            facts = Facts(stop=Verdict("error", explain(error)))
        self._plans.settle(turn_ends=not self.stop)
        verdict = self.verdict(facts)
        text = self._thread.last_text
        bad: tuple[str, ...] = ()
        try:
            for settle in self.settlers:
                verdict, text = await settle(verdict, text)
            for hook in self.at_end:
                await hook(verdict.status)
            await runtime.workspace.ledger.end()
            bad = await asyncio.to_thread(bad_citations, text, runtime.top.cwd, runtime.workspace.root) if text else ()
            runtime.journal.settle(ev.EvidenceChanged, ev.FilesChanged)
            await runtime.journal.sync()
        finally:
            runtime.emit(ev.TurnEnded(verdict.status, text, verdict.reason, bad))
        # What came in as the turn was closing opens another. A script asked for one turn, and must get its status.
        if (self._thread.has_mail or self._lanes.running()) and not (self.stop or runtime.options.unattended):
            title = next((message.text for message in self._thread.inbox.values()), "Lanes")
            self.open(title, granted=runtime.rights.now.granted and bool(self._lanes.running()))

    async def _until_rest(self, job: ProgramWork | None) -> Facts:
        """Do the program's `job`, then run the top agent and its lanes until all rest. Return the verdict's facts."""
        runtime = self._runtime
        lanes = self._lanes

        def can_work() -> bool:
            return self._thread.has_mail and not self.stop

        facts_of_job = None
        if job and not self.stop:
            facts_of_job = await self._interruptibly(job())
        while True:
            if can_work():
                facts_of_job = None  # what the agent now does needs evidence of its own
                outcome = await self._interruptibly(run(runtime, runtime.top))
                if outcome and outcome.kind != "done":
                    self._halt(outcome)
            elif lanes.running():
                await runtime.journal.until(lambda: can_work() or not lanes.running())
            elif self.stop is _CHECKS_CANCELLED:
                return Facts(self._state.evidence, unfinished=self.stop.reason)
            elif self.stop:
                return Facts(stop=Verdict(_STATUS.get(self.stop.kind, "error"), self.stop.reason))
            elif facts_of_job:
                return facts_of_job
            else:
                # There are no facts if the agent is sent back to work, or if new work cuts the conclusion short.
                facts = await self._interruptibly(self._conclude(), unless=lambda: can_work() or lanes.running())
                if facts:
                    return facts

    async def _conclude(self) -> Facts | None:
        self._concluding = True
        try:
            if await self._rounds.go_on():
                return None
            return await self._evidence.verify(regardless=self._runtime.options.require_verified)
        finally:
            self._concluding = False

    async def _interruptibly(self, work: Coroutine[Any, Any, T], unless: Callable[[], object] = bool) -> T | None:
        """None where Esc, a Stop or `unless` ended the work first."""
        task = asyncio.create_task(work)
        self.interruptible(task)
        task.add_done_callback(lambda _: self._runtime.journal.wake())
        try:
            await self._runtime.journal.until(lambda: task.done() or unless())
        finally:
            if not task.cancelling():
                task.cancel()
            await asyncio.wait([task])
        try:
            return None if task.cancelled() else task.result()
        except Stop as stop:
            self._halt(stop.outcome)
            return None

    def _halt(self, outcome: Outcome) -> None:
        self.stop = outcome
        self._lanes.halt_writers(f"the top agent stopped. {outcome.reason}".strip())
        self._runtime.journal.wake()
