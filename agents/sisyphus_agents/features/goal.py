"""A goal: an objective that starts new rounds whenever the agent idles, and is complete only on evidence."""

import functools
from typing import Literal

from msgspec.structs import replace
from pydantic import Field

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.orchestration.hub import Hub, HubTool, SlashCommand
from sisyphus_agents.orchestration.rounds import Nudge, pause_goal
from sisyphus_agents.proof.verdict import decide
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.records import Goal, Status
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result

_LISTED_JOBS = 20
_HOW = "Call `goal` with complete once it is met, or with blocked if only the user can unblock it."


class GoalArguments(Arguments):
    action: Literal["set", "complete", "blocked", "pause"]
    text: str = Field(default="", description="The objective, or why it is blocked.")


class GoalTool(HubTool[GoalArguments]):
    name = "goal"
    gist = "only if the user wants work to go on until an objective is met"
    description = (
        "Sets an objective that sends you back to work whenever you stop, or ends it. "
        "`complete` is accepted only if the project's checks pass."
    )
    arguments = GoalArguments
    top_only = True

    def summary(self, args: GoalArguments) -> str:
        return f"{args.action} {args.text}"

    async def run(self, args: GoalArguments, call: CallContext) -> Result:
        goal = self.runtime.state.goal
        if args.action == "set":
            if not args.text.strip():
                raise Refusal("Give the objective as `text`.")
            self.runtime.emit(ev.GoalChanged(Goal(args.text, "active")))
            return Result(f"The goal is set. {_HOW}")
        if not goal:
            raise Refusal("There is no goal. Just answer.")
        note = await self._proof() if args.action == "complete" else args.text
        state: Literal["paused", "blocked", "complete"] = "paused" if args.action == "pause" else args.action
        self.runtime.emit(ev.GoalChanged(replace(goal, state=state, note=note)))
        return Result(f"The goal is {state}. Tell the user where things stand.")

    async def _proof(self) -> str:
        if lanes := self.hub.lanes.running():
            raise Refusal(f"Not complete: {', '.join(lanes)} still running. Wait for them first.")
        verdict = decide(await self.hub.evidence.verify(regardless=True))
        if verdict.status in ("failed", "improved"):
            raise Refusal(f"Not complete. {self.hub.evidence.failures()}\n\nFix that first.")
        if verdict.status not in GREEN:
            raise Refusal(
                f"Not complete: there is no passing evidence ({verdict.reason}). {self.hub.evidence.failures()} "
                "If none can be had, call this with blocked and say what the user should look at."
            )
        return verdict.reason


def install(hub: Hub) -> None:
    hub.runtime.add_tools(GoalTool(hub))
    hub.rounds.sources.append(functools.partial(_nudge, hub))
    hub.turns.at_end.append(functools.partial(_turn_ends, hub))
    hub.runtime.hooks.before_step.append(functools.partial(_tell_lane, hub))
    hub.slashes["goal"] = SlashCommand(
        "Keep going until an objective is met; or pause, resume, clear", lambda a: _slash(hub, a)
    )


async def _nudge(hub: Hub) -> Nudge | None:
    goal = hub.runtime.state.goal
    if goal and goal.state == "active" and not hub.runtime.top.is_guest:
        message = f"The goal still stands: {goal.objective}\n\nTake the next step. {_HOW}"
        return Nudge("goal", "the goal is not met", message)
    return None


async def _turn_ends(hub: Hub, status: Status) -> None:
    if status != "needs-approval":
        pause_goal(hub.runtime, "out of rounds" if hub.rounds.exhausted else f"the turn ended as {status}")


async def _tell_lane(hub: Hub, agent: Agent) -> None:
    """Each lane hears of an active goal. An adviser, which can look at jobs, also hears where things stand."""
    if not agent.is_lane or agent.spec.role == "internal" or agent.steps:
        return
    runtime, advises = hub.runtime, agent.spec.access == "read-only" and agent.spec.allows("job_output")
    if (goal := runtime.state.goal) and (goal.state == "active" or (advises and goal.state != "complete")):
        news = f"The session's goal ({goal.state}), of which your task is a part: {goal.objective}\n{goal.note}"
        runtime.tell(agent.id, "context", news.strip())
    if advises and (jobs := list(agent.workspace.shell.jobs())[-_LISTED_JOBS:]):
        rows = wording.bullets(f"{job.id} {job.state}: {headline(job.command)}" for job in jobs)
        runtime.tell(agent.id, "context", f"The session's latest jobs, which `job_output` reads:\n{rows}")


def _slash(hub: Hub, argument: str) -> None:
    runtime, goal = hub.runtime, hub.runtime.state.goal
    runtime.require_own_loop("say when a goal is met")
    if "goal" not in runtime.tools_of(runtime.top.spec, as_lane=False):
        raise Refusal(f"The {runtime.top.spec.name} preset does not pursue goals. Start a session with another.")
    if not argument and goal:
        runtime.emit(ev.Notice(f"The goal is {goal.state}: {goal.objective}"))
    elif argument in ("", "pause", "resume", "clear") and not goal:
        raise Refusal("There is no goal. Set one with /goal OBJECTIVE.")
    elif argument in ("pause", "clear") and goal:
        runtime.emit(ev.GoalChanged(replace(goal, state="paused", note="") if argument == "pause" else None))
    else:
        objective = goal.objective if goal and argument == "resume" else argument
        hub.turns.say(
            f"Work until this goal is met: {objective}\n\nIt is set already. {_HOW}", label=f"/goal {argument}"
        )
        runtime.emit(ev.GoalChanged(Goal(objective, "active")))
