"""Going on by itself: the one policy that counts and limits every further round, whatever asks for it."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec.structs import replace

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.limits import CHECK_RETRIES, ROUNDS_PER_TURN
from sisyphus_agents.protocol.messages import Image
from sisyphus_agents.protocol.records import MAIN, Todo
from sisyphus_agents.protocol.text import count

Cause = Literal["plan", "todos", "checks", "goal", "ralph", "hook", "step", "schema"]


class Allowance(Data, frozen=True):
    rounds: int = ROUNDS_PER_TURN
    without_progress: int = ROUNDS_PER_TURN


# For one agent in one turn. The top agent's rounds also share ROUNDS_PER_TURN.
ALLOWANCES: dict[Cause, Allowance] = {
    "plan": Allowance(without_progress=3),
    "todos": Allowance(without_progress=3),
    "checks": Allowance(CHECK_RETRIES, without_progress=1),
    "goal": Allowance(),
    "ralph": Allowance(),
    "hook": Allowance(8),
    "step": Allowance(CHECK_RETRIES),
    "schema": Allowance(3),
}


class Nudge(Data, frozen=True):
    """A wish to send the idle top agent back to work."""

    cause: Cause
    reason: str  # for the screen
    message: str  # for the agent
    progress: object = None  # the same value twice running means that nothing was gained
    images: tuple[Image, ...] = ()  # for the agent


class _Tally(Data, frozen=True):
    rounds: int = 0
    without_progress: int = 0
    progress: object = None


class Rounds:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Asked in order. Open work comes before the checks, which are worth running only once it is done.
        self.sources: list[Callable[[], Awaitable[Nudge | None]]] = [self._steps, self._todos]
        self.start_turn()

    def start_turn(self) -> None:
        self.exhausted = False  # something still wanted a round when the top agent had had them all
        self._top_rounds = 0
        self._tallies: dict[tuple[Cause, str], _Tally] = {}
        self._todos_at_start = self._runtime.state.threads[MAIN].todos

    def taken(self, cause: Cause, agent: str = MAIN) -> int:
        return self._tallies.get((cause, agent), _Tally()).rounds

    def take(self, cause: Cause, agent: str = MAIN, progress: object = None) -> bool:
        """Counts one more round, if one is allowed."""
        before, allowance = self._tallies.get((cause, agent), _Tally()), ALLOWANCES[cause]
        stalled = before.without_progress + 1 if progress == before.progress else 1
        is_spent = before.rounds >= allowance.rounds or stalled > allowance.without_progress
        if agent == MAIN and self._top_rounds >= ROUNDS_PER_TURN:
            self.exhausted |= not is_spent or before.rounds >= ROUNDS_PER_TURN
            return False
        if is_spent:
            return False
        self._tallies[cause, agent] = _Tally(before.rounds + 1, stalled, progress)
        self._top_rounds += agent == MAIN
        return True

    async def go_on(self) -> bool:
        """Sends the idle top agent back to work, if anything asks for that."""
        runtime, plan = self._runtime, self._runtime.state.plan
        if not runtime.top.spec.continues or runtime.rights.now.rejected or (plan and plan.locks):
            return False
        for source in self.sources:
            nudge = await source()
            if nudge and self.take(nudge.cause, progress=nudge.progress):
                runtime.emit(ev.RoundStarted(self._top_rounds, ROUNDS_PER_TURN, nudge.reason))
                runtime.tell(MAIN, "program", nudge.message, nudge.reason, nudge.images)
                return True
        return False

    async def _steps(self) -> Nudge | None:
        runtime = self._runtime
        steps = runtime.state.plan.open_steps if runtime.state.plan else []
        # A turn that only answers a question about a plan in progress is not sent back to it.
        working = runtime.rights.now.granted or runtime.state.changes
        if not steps or not working or runtime.rights.lock(runtime.top, through_lane=True):
            return None
        listed = wording.bullets(f"{step.id}. {step.title}" for step in steps)
        advice = "Finish them, calling `complete_step` for each. If one cannot be done, say why."
        message = f"These plan steps are still open:\n{listed}\n\n{advice}"
        return Nudge("plan", f"{count(len(steps), 'plan step')} open", message, len(steps))

    async def _todos(self) -> Nudge | None:
        todos = self._runtime.state.threads[MAIN].todos
        left = open_todos(self._runtime)
        if not left or todos is self._todos_at_start:
            return None
        advice = "Go on with them, or use `todo_write` to mark what is done and drop what no longer applies."
        message = f"These todos are still open:\n{wording.todos_text(left)}\n\n{advice}"
        return Nudge("todos", f"{count(len(left), 'todo')} open", message, len(todos) - len(left))


def open_todos(runtime: Runtime) -> list[Todo]:
    """Return the todos that the top agent has yet to close."""
    if runtime.top.is_guest:  # its own plan is shown as todos, but it cannot be asked to close them
        return []
    return [todo for todo in runtime.state.threads[MAIN].todos if todo.state != "done"]


def pause_goal(runtime: Runtime, why: str) -> None:
    """A goal never starts work again by itself once a turn has ended."""
    if (goal := runtime.state.goal) and goal.state == "active":
        runtime.emit(ev.GoalChanged(replace(goal, state="paused", note=f"{why}; /goal resume goes on")))
