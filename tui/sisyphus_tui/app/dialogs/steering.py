"""Carries out a lane's keys, with a form for a message."""

from sisyphus_agents.protocol.commands import CancelLane, ContinueLane, Prompt
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.state import LaneView


async def steer(ctx: AppContext, lane: LaneView, how: str) -> None:
    if how != "message":
        ctx.send(CancelLane(lane.id) if how == "cancel" else ContinueLane(lane.id))
        return
    effect = "It reads this at its next step." if lane.live else "It goes on from where it ended, with its history."
    form = Form(f"Message {lane.id}", Field(), intro=effect)
    await ctx.ask(form, lambda texts: ctx.send(Prompt(texts[0], lane.id)) if texts[0] else None)
