"""The tools with which an agent starts, steers and looks at lanes."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec.structs import replace
from pydantic import BeforeValidator, Field

from sisyphus_agents.catalog.agents import CATEGORY_AGENT, AgentSpec
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import HubTool
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.messages import ToolSchema
from sisyphus_agents.protocol.records import Effort
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result
from sisyphus_agents.tools.effects import Delegates, Effect


def choose_lane(runtime: Runtime, parent: Agent, name: str, category: str, model: str | None) -> AgentSpec:
    """The agent that a call names, where this parent may start it. Raises Refusal."""
    allowed = {lane.name: lane for lane in runtime.lanes_of(parent.spec)}
    if category and category not in runtime.catalog.categories:
        raise Refusal(
            f"There is no category {headline(category)}. Use one of: {', '.join(runtime.catalog.categories)}."
        )
    name = name or (CATEGORY_AGENT if category else "")
    if name not in allowed:
        what = f"you cannot start a lane of {headline(name)}" if name else "name an `agent` or a `category`"
        raise Refusal(f"Refused: {what}. The agents that you can start: {', '.join(allowed) or 'none'}.")
    if model and model not in (models := runtime.settings.delegation.models):
        advice = f"Use one of {', '.join(models)}, or leave" if models else "Leave"
        raise Refusal(f"Refused: the user has not offered the model {headline(model)} for lanes. {advice} `model` out.")
    return allowed[name]


def _joined(value: Any) -> Any:
    return "\n".join(f"- {one}" for one in value) if isinstance(value, list) else value


Prose = Annotated[str, BeforeValidator(_joined)]


class Brief(Arguments):
    agent: str = Field(default="", description="The kind of lane. Give this or `category`.")
    category: str = ""
    task: str = Field(min_length=1, description="One atomic goal.")
    expected_outcome: Prose = Field(description="What done looks like, and what to report.")
    required_tools: Prose = ""
    must_do: Prose = ""
    must_not_do: Prose = ""
    context: Prose = Field(default="", description="Paths, findings and decisions.")
    step: str = Field(default="", description="The id of the plan step that it carries out.")
    name: str = Field(default="", description="A word for its work, such as api. The user sees it.")
    background: bool = Field(default=True, description="False waits here for its report.")
    fork: bool = Field(default=False, description="Also give it your finished turns.")
    isolated: bool = Field(default=False, description="Work in a private copy, merged when it finishes.")
    model: str = ""
    effort: Effort | None = None


class Subagent(HubTool[Brief]):
    name = "subagent"
    description = "Starts a lane: a subagent that works in the background. Its report comes when it ends."
    arguments = Brief
    parallel = True

    def summary(self, args: Brief) -> str:
        return f"{args.name or args.agent or args.category}: {args.task}"

    def schema(self) -> ToolSchema:
        schema = super().schema()
        parameters = schema.parameters
        if models := self.runtime.settings.delegation.models:
            parameters["properties"]["model"]["enum"] = list(models)
        else:
            del parameters["properties"]["model"]
        return schema

    def effects(self, args: Brief, call: CallContext) -> Sequence[Effect]:
        spec = choose_lane(self.runtime, self.caller(call), args.agent, args.category, args.model)
        return [] if spec.access == "read-only" else [Delegates()]

    async def run(self, args: Brief, call: CallContext) -> Result:
        parent, lanes = self.caller(call), self.hub.lanes
        spec = choose_lane(self.runtime, parent, args.agent, args.category, args.model)
        parts = {
            "Task": args.task,
            "Expected outcome": args.expected_outcome,
            "Required tools": args.required_tools,
            "Must do": args.must_do,
            "Must not do": args.must_not_do,
            "Context": args.context,
            "From the approved plan": self.hub.steps.brief(args.step) if args.step else "",
        }
        brief = "\n\n".join(f"## {title}\n{text}" for title, text in parts.items() if text)
        job = Assignment(spec, args.task, brief, args.category, args.model, args.effort, args.fork, args.isolated)
        job = replace(job, label=args.name or args.step)
        if twin := lanes.twin(parent, job):
            return Result(f"{twin} is already running with this brief. Its report will arrive as a notice.")
        id = lanes.start(parent, job)
        if args.step:
            self.hub.steps.assign(args.step, id)
        if args.background and not parent.spec.foreground_lanes:
            return Result(f"Started {id}. Its report comes when it ends.")
        return Result(await lanes.wait(parent, id), ok=self.runtime.state.lanes[id].state == "finished")


class LaneIds(Arguments):
    ids: tuple[str, ...] = Field(default=(), description="By default all that run")


class Wait(HubTool[LaneIds]):
    name = "wait"
    description = "Gives the reports of lanes once they have ended; sooner if one fails or the user writes."
    arguments = LaneIds
    harmless = True

    def summary(self, args: LaneIds) -> str:
        return ", ".join(args.ids)

    async def run(self, args: LaneIds, call: CallContext) -> Result:
        """Wait until the named lanes, or all, have ended, and return their reports. A failure or a message ends it."""
        runtime = self.runtime
        lanes = self.hub.lanes
        agent = self.caller(call)
        ids = [lanes.id_of(word) for word in args.ids]
        for id in ids:
            lanes.find(id)
            _check_is_own(runtime, agent.id, id)
        thread = runtime.thread(agent)
        running = lanes.running(agent.id)
        wanted = ids or running

        def is_over() -> bool:
            has_failed = any(runtime.state.lanes[id].state == "failed" for id in running)
            return thread.is_addressed or agent.halted or has_failed or set(wanted).isdisjoint(lanes.running())

        async with lanes.parked(agent):
            await runtime.journal.until(is_over)
        reports = self._take_reports(agent)
        if still := lanes.running(agent.id):
            reports.append(f"Still running: {', '.join(still)}.")
        return Result("\n\n---\n\n".join(reports) or "No lane is running, and you have had every report.")

    def _take_reports(self, agent: Agent) -> list[str]:
        """Take from an agent's inbox as many notices as fit in a result. The rest follow as messages."""
        reports = []
        room = RESULT_BYTES
        for message in list(self.runtime.thread(agent).inbox.values()):
            if message.source == "notice":
                room -= len(message.text.encode()) + 10  # with its separator
                if room <= 0:
                    break
                reports.append(message.text)
                self.runtime.emit(ev.MessageWithdrawn(agent.id, message.id))
        return reports


class LaneId(Arguments):
    id: str


class Letter(LaneId):
    message: str = Field(min_length=1)


class SendMessage(HubTool[Letter]):
    name = "send_message"
    description = "Steers a running lane at its next step, or continues an ended one with its history intact."
    arguments = Letter

    def summary(self, args: Letter) -> str:
        return f"{args.id}: {args.message}"

    def effects(self, args: Letter, call: CallContext) -> Sequence[Effect]:
        lane = self.hub.lanes.find(self.hub.lanes.id_of(args.id))
        return [Delegates()] if lane.started.writes and not lane.live else []

    async def run(self, args: Letter, call: CallContext) -> Result:
        id = self.hub.lanes.id_of(args.id)
        _check_is_own(self.runtime, call.agent, id)
        was_live = self.hub.lanes.find(id).live
        if not was_live and id in self.hub.turns.stopped_lanes:
            raise Refusal(f"Refused: the user stopped {id}. Go on without it, or ask them.")
        if not was_live and self.caller(call).spec.needs_plan:
            self.hub.steps.send_back(id)
        self.hub.lanes.message(id, "parent", args.message, call.agent)
        what = "will read it at its next step" if was_live else "is running again"
        return Result(f"{id} {what}. Its report will arrive as a notice.")


class CancelAgent(HubTool[LaneId]):
    name = "cancel_agent"
    description = "Stops a lane, with its processes and its own lanes. Returns what it had so far."
    arguments = LaneId

    async def run(self, args: LaneId, call: CallContext) -> Result:
        id = self.hub.lanes.id_of(args.id)
        lane = self.hub.lanes.find(id)
        _check_is_own(self.runtime, call.agent, id)
        if not lane.live:
            return Result(f"{id} had already ended ({lane.state}).")
        if self.hub.lanes.in_background(id):
            raise Refusal(f"Refused: {id} works for the program, and you need not wait for it.")
        self.hub.lanes.cancel(id, f"by {'its parent' if call.agent == lane.started.parent else call.agent}")
        return Result(await self.hub.lanes.wait(self.caller(call), id))


class ListAgents(HubTool[Arguments]):
    name = "list_agents"
    description = "Lists the lanes with their states."
    arguments = Arguments
    parallel = harmless = True

    async def run(self, args: Arguments, call: CallContext) -> Result:
        rows = [
            f"{lane.started.id} {lane.state} (under {lane.started.parent}, on {lane.started.model}): "
            + headline(lane.started.task, 100)
            for id, lane in self.runtime.state.lanes.items()
            if not self.hub.lanes.in_background(id)
        ]
        return Result("\n".join(rows[-200:]) or "No lane has been started.")


class ReportPage(LaneId):
    offset: int = Field(default=0, ge=0, description="In characters.")


class LaneReport(HubTool[ReportPage]):
    name = "lane_report"
    description = "Reads an ended lane's report in full, where its notice was cut."
    arguments = ReportPage
    parallel = harmless = True

    async def run(self, args: ReportPage, call: CallContext) -> Result:
        lane = self.hub.lanes.find(self.hub.lanes.id_of(args.id))
        if lane.live:
            raise Refusal(f"{args.id} is still {lane.state}. Wait for its end.")
        size = min(RESULT_BYTES - 200, self.runtime.window(self.caller(call).current_model))
        page = lane.report[args.offset :].encode()[:size].decode(errors="ignore")
        end = args.offset + len(page)
        more = f"\n[More follows: offset {end} of {len(lane.report)}.]" if end < len(lane.report) else ""
        return Result(page + more or "There is nothing at that offset.")


class ListSubagentModels(HubTool[Arguments]):
    name = "list_subagent_models"
    description = "Lists the models that `subagent` may name."
    arguments = Arguments
    parallel = harmless = True

    def schema(self) -> ToolSchema:
        if self.runtime.settings.delegation.models:
            return super().schema()
        return replace(super().schema(), description="Not needed: the user offers no choice of models for lanes.")

    async def run(self, args: Arguments, call: CallContext) -> Result:
        rows = [f"{model} ({self.runtime.window(model):,} tokens)" for model in self.runtime.settings.delegation.models]
        return Result("\n".join(rows) or "None: leave `model` out, and each lane runs on the model that the user set.")


def _check_is_own(runtime: Runtime, caller: str, id: str) -> None:
    above = id
    while above in runtime.state.lanes:
        if (above := runtime.state.lanes[above].started.parent) == caller:
            return
    raise Refusal(f"Refused: {id} is not one of your lanes. Say in your report what it should be told.")
