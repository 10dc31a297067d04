"""The intent gate and the plan loop, with `/plan` and `/start-work`."""

import functools
from pathlib import Path

import msgspec

from sisyphus_agents.config.files import write_atomically
from sisyphus_agents.loop.runtime import explain
from sisyphus_agents.orchestration import plan_tools as tools
from sisyphus_agents.orchestration.hub import Hub, SlashCommand
from sisyphus_agents.orchestration.presets import switch_preset
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.records import MAIN, Plan


def install(hub: Hub) -> None:
    kinds = (tools.DeclareIntent, tools.StartPlan, tools.SubmitPlan, tools.CompleteStep)
    hub.runtime.add_tools(*(kind(hub) for kind in kinds), tools.AmendPlan(hub))
    hub.slashes["plan"] = SlashCommand("Plan first: nothing changes until you approve", functools.partial(_plan, hub))
    hub.slashes["start-work"] = SlashCommand(
        "Carry out the approved plan, or resume it", functools.partial(_start_work, hub)
    )
    hub.plans.on_change = functools.partial(_keep, hub)


def _plan(hub: Hub, request: str) -> None:
    runtime = hub.runtime

    async def analyse() -> None:
        runtime.tell(MAIN, "user", request)
        runtime.tell(MAIN, "context", f"The user asked for a plan first.\n\n{await hub.plans.start(request)}")

    hub.plans.require_planner()
    if request:
        hub.turns.perform(f"/plan {request}", analyse)
    else:
        hub.plans.set_mode(True)


def _kept_file(hub: Hub) -> Path:
    return hub.runtime.config.places.project_data / "plan.json"


def _keep(hub: Hub, plan: Plan) -> None:
    """The folder's latest approved plan outlives its session, so that another can carry it out."""
    try:
        if plan.stage in ("approved", "done"):
            write_atomically(_kept_file(hub), msgspec.json.encode(plan))
        elif (kept := _kept(hub)) and (kept.title, kept.revision) == (plan.title, plan.revision):
            _kept_file(hub).unlink()  # reopened or rejected, so its approval is void
    except OSError as error:
        hub.runtime.emit(
            ev.Notice(f"The plan holds in this session, but others cannot see it. {explain(error)}", "warning")
        )


def _kept(hub: Hub) -> Plan | None:
    try:
        return msgspec.json.decode(_kept_file(hub).read_bytes(), type=Plan)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def _start_work(hub: Hub, remark: str) -> None:
    runtime = hub.runtime
    hub.turns.require_rest()
    plan = runtime.state.plan or _kept(hub)
    if not plan or not plan.open_steps:
        raise Refusal("There is no approved plan with open steps. Make one with /plan or the prometheus preset.")
    if successor := runtime.top.spec.hands_over:
        switch_preset(runtime, successor)
    hub.plans.require_planner("complete_step")
    if plan is not runtime.state.plan:
        steps = tuple(msgspec.structs.replace(step, lane="") for step in plan.steps)  # those were another session's
        plan = msgspec.structs.replace(plan, steps=steps)
        runtime.emit(ev.PlanChanged(plan))
    task = f"Carry out the approved plan, going on from where it stands. {remark}".strip()
    hub.turns.say(f"{task}\n\n{plan_text(plan)}", label=f"/start-work {remark}".strip(), grants=True)
