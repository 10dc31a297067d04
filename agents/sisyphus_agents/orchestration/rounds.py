"""Continuing by itself: one policy and one cap, whatever asks for another round."""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.evidence import EvidenceGate
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.limits import ROUNDS_PER_TURN
from sisyphus_agents.protocol.records import MAIN, Todo
from sisyphus_agents.protocol.text import count

_PATIENCE = 3  # rounds without progress


class Nudge(Data, frozen=True):
    reason: str  # for the screen
    message: str  # for the agent


class Rounds:
    def __init__(self, runtime: Runtime, evidence: EvidenceGate) -> None:
        self._runtime, self._evidence = runtime, evidence
        # Asked in order. Open work comes before the checks, which are worth running only once it is done.
        self.sources: list[Callable[[], Awaitable[Nudge | None]]] = [self._steps, self._todos, self._checks]
        self.round = 0
        self.exhausted = False  # something still wanted a round when the cap was reached
        self._stalls: dict[str, tuple[object, int]] = {}
        self._todos_at_start: tuple[Todo, ...] = ()

    def start_turn(self) -> None:
        self.round, self.exhausted, self._stalls = 0, False, {}
        self._todos_at_start = self._runtime.state.threads[MAIN].todos

    async def go_on(self) -> bool:
        """Sends the idle top agent back to work, if anything asks for that."""
        plan = self._runtime.state.plan
        if not self._runtime.top.spec.continues or self._runtime.rights.rejected or (plan and plan.locks):
            return False
        for source in self.sources:
            if nudge := await source():
                if self.round >= ROUNDS_PER_TURN:
                    self.exhausted = True
                    return False
                self.round += 1
                self._runtime.emit(ev.RoundStarted(self.round, ROUNDS_PER_TURN, nudge.reason))
                self._runtime.tell(MAIN, "program", nudge.message, nudge.reason)
                return True
        return False

    def _has_stalled(self, what: str, progress: object) -> bool:
        before, rounds = self._stalls.get(what, (None, 0))
        self._stalls[what] = progress, rounds + 1 if progress == before else 1
        return self._stalls[what][1] > _PATIENCE

    async def _steps(self) -> Nudge | None:
        runtime = self._runtime
        steps = runtime.state.plan.open_steps if runtime.state.plan else []
        # A turn that only answers a question about a plan in progress is left in peace.
        working = runtime.rights.granted or runtime.state.changes
        if not steps or not working or runtime.rights.lock(runtime.top, through_lane=True):
            return None
        if self._has_stalled("steps", len(steps)):
            return None
        listed = wording.bullets(f"{step.id}. {step.title}" for step in steps)
        advice = "Finish them, calling `complete_step` for each. If one cannot be done, say why."
        return Nudge(
            f"{count(len(steps), 'plan step')} open", f"These plan steps are still open:\n{listed}\n\n{advice}"
        )

    async def _todos(self) -> Nudge | None:
        todos = self._runtime.state.threads[MAIN].todos
        left = [todo for todo in todos if todo.state != "done"]
        if not left or todos is self._todos_at_start or self._has_stalled("todos", len(todos) - len(left)):
            return None
        advice = "Go on with them, or use `todo_write` to mark what is done and drop what no longer applies."
        message = f"These todos are still open:\n{wording.todos_text(left)}\n\n{advice}"
        return Nudge(f"{count(len(left), 'todo')} open", message)

    async def _checks(self) -> Nudge | None:
        verdict = await self._evidence.verify()
        if verdict.status == "failed" and (message := self._evidence.send_back(verdict)):
            return Nudge(verdict.reason, message)
        return None


def pause_goal(runtime: Runtime, why: str) -> None:
    """A goal never starts work again by itself once a turn has ended."""
    if (goal := runtime.state.goal) and goal.state == "active":
        runtime.emit(ev.GoalChanged(replace(goal, state="paused", note=f"{why}; /goal resume goes on")))
