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
    app = ctx.app
    cockpit = app.screen_stack[0]
    opener, came_from = app.screen, cockpit.focused

    async def closed(texts: list[str] | None) -> None:
        if not (texts and texts[0]):
            await cockpit.run_action(f"show({came_from.id if came_from and came_from.id else 'prompt'!r})")
            return
        ctx.send(Prompt(texts[0], lane.id))
        if opener is not cockpit and app.screen is opener:
            app.pop_screen()

    # What is typed next is for the prompt, where an `x` cancels nothing. The focus is there before the form closes.
    await cockpit.run_action("show('prompt')")
    await app.push_screen(Form(f"Message {lane.name}", Field(), intro=effect), closed)
