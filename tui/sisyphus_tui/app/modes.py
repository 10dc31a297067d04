"""Steps through the permission modes and plan mode. `full` is no part of the round: it takes /permissions."""

from sisyphus_agents.protocol.commands import SetPermissions, SetPlanMode
from sisyphus_agents.protocol.records import Mode
from sisyphus_tui.app.app_context import AppContext

STRICTER: dict[Mode, Mode] = {"full": "workspace", "workspace": "ask", "ask": "read-only", "read-only": "workspace"}


def cycle_mode(ctx: AppContext) -> None:
    """workspace, plan mode, ask, read-only, and round again. A plan that has steps is never thrown away by this."""
    view = ctx.view
    if not view.configured:
        return
    mode, plan = view.configured.permissions, view.plan
    under_way = plan is not None and plan.stage not in ("done", "rejected")
    if mode == "workspace" and not under_way:
        ctx.send(SetPlanMode(True), otherwise=lambda: ctx.send(SetPermissions(STRICTER[mode])))
        return
    if plan and plan.locks and not plan.steps and not plan.request:
        ctx.send(SetPlanMode(False))
    ctx.send(SetPermissions(STRICTER[mode]))
