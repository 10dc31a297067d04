"""The tools of the intent gate and the plan loop."""

from typing import Literal

from pydantic import Field

from sisyphus_agents.orchestration.amendments import amend
from sisyphus_agents.orchestration.hub import HubTool
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import Step
from sisyphus_agents.tools.base import Arguments, CallContext, Result

_WRITING = ("implement", "fix", "refactor", "operate")


class Intent(Arguments, extra="ignore"):  # a refusal here would cost every other call of the reply
    intent: Literal["explain", "investigate", "evaluate", "implement", "fix", "refactor", "operate"]


class DeclareIntent(HubTool[Intent]):
    name = "declare_intent"
    description = "Declares what the user wants of this turn. It holds for later calls of the same reply too."
    arguments = Intent
    top_only = True

    async def run(self, args: Intent, call: CallContext) -> Result:
        rights, writes = self.runtime.rights, args.intent in _WRITING
        earlier = rights.now
        if writes and earlier.intent and not (earlier.granted or earlier.steered):
            title = f"The agent took your request as “{earlier.intent}”, and now wants to {args.intent}. Allow changes?"
            answer = await self.runtime.asker.ask(ev.Asked(0, call.agent, "permission", title, call_id=call.id))
            if not answer.granted:
                raise Refusal("The user has not agreed to changes. Answer the question, and offer the change in words.")
        rights.intent_declared(args.intent, writes=writes)
        if not writes:
            return Result("This turn is read-only.")
        lock = rights.lock(self.caller(call), through_lane=True)
        return Result(f"Noted. {lock.advice}" if lock else "Noted.")


class PlanRequest(Arguments):
    request: str = Field(description="What the user wants, and what you have found so far.")


class StartPlan(HubTool[PlanRequest]):
    name = "start_plan"
    description = "Starts planning. Changes are locked until the user approves a plan from `submit_plan`."
    arguments = PlanRequest
    top_only = True

    async def run(self, args: PlanRequest, call: CallContext) -> Result:
        return Result(await self.hub.plans.start(args.request))


class StepDraft(Arguments):
    id: str = Field(min_length=1)
    title: str = Field(min_length=1)
    details: str | None = None
    files: tuple[str, ...] | None = None
    depends_on: tuple[str, ...] | None = None
    category: str | None = None
    check: str | None = Field(default=None, description="A shell command that exits 0 once this step is done.")


class PlanDraft(Arguments):
    title: str
    summary: str = ""
    steps: tuple[StepDraft, ...]


class SubmitPlan(HubTool[PlanDraft]):
    name = "submit_plan"
    description = (
        "Submits the whole plan, or a whole new revision. Returns review findings to fix, or the user's decision."
    )
    arguments = PlanDraft
    top_only = True

    async def run(self, args: PlanDraft, call: CallContext) -> Result:
        steps = tuple(Step(**step.model_dump(exclude_none=True)) for step in args.steps)
        return Result(await self.hub.plans.submit(args.title, args.summary, steps))


class Amendment(Arguments):
    steps: tuple[StepDraft, ...] = Field(default=(), description="Each replaces the step with its id, or is added.")
    drop: tuple[str, ...] = ()
    reason: str


class AmendPlan(HubTool[Amendment]):
    name = "amend_plan"
    gist = "change steps of an approved plan"
    description = "Changes, adds or drops steps of the approved plan. The user approves only the difference."
    arguments = Amendment
    top_only = True

    def summary(self, args: Amendment) -> str:
        return args.reason

    async def run(self, args: Amendment, call: CallContext) -> Result:
        steps = tuple(Step(**step.model_dump(exclude_none=True)) for step in args.steps)
        return Result(await amend(self.runtime, self.hub.plans, steps, args.drop, args.reason, call.id))


class Completion(Arguments):
    id: str
    note: str = Field(default="", description="What later steps should know.")


class CompleteStep(HubTool[Completion]):
    name = "complete_step"
    description = "Marks a plan step done. The program runs the step's check first, and refuses if it fails."
    arguments = Completion
    top_only = True

    async def run(self, args: Completion, call: CallContext) -> Result:
        return Result(await self.hub.steps.complete(args.id, args.note))
