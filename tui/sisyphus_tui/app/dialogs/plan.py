"""Two more ways to decide a plan: from its history, and by a bare word in the prompt."""

from typing import ClassVar

from textual.binding import BindingType

from sisyphus_agents.protocol.commands import DecidePlan, Prompt
from sisyphus_agents.protocol.records import Plan
from sisyphus_agents.protocol.text import count, headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.viewer import TextViewer, ViewerText
from sisyphus_tui.app.keys import APPROVE_PLAN


class PlanHistory(TextViewer):
    BINDINGS: ClassVar[list[BindingType]] = [APPROVE_PLAN]

    def __init__(self, ctx: AppContext, plan: Plan, *texts: ViewerText) -> None:
        super().__init__(f"Plan, draft {plan.revision}" if plan.revision else "Plan", *texts)
        self._ctx, self._plan = ctx, plan

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "decide":
            return self._ctx.view.waiting_plan == self._plan and self.focused is self.shown
        return super().check_action(action, parameters)

    async def action_decide(self, decision: str) -> None:
        self._ctx.send(DecidePlan(self._plan.revision, "approve"))
        await self.app.screen_stack[0].run_action("show('prompt')")
        self.finish(None)


async def ask_what_is_meant(ctx: AppContext, plan: Plan, word: str, agrees: bool) -> None:
    """A word that was meant to approve a plan must not send it back as a comment."""
    decide = (
        Item("decide", "Yes, approve it", "The work begins")
        if agrees
        else Item("decide", "Reject it", "Nothing changes")
    )
    items = [
        decide,
        Item("read", "Read it first", "The whole plan, to comment on or edit"),
        Item("say", f"Send “{headline(word, 16)}” as a message", "The plan still waits"),
    ]
    title = "Approve the plan?" if agrees else "Reject the plan?"
    intro = f"{headline(plan.title, 200)} ({count(len(plan.steps), 'step')})"
    match await ctx.choose(Picker(title, items, intro=intro)):
        case "decide":
            ctx.send(DecidePlan(plan.revision, "approve" if agrees else "reject"))
        case "read":
            await ctx.app.screen_stack[0].run_action("show('plan')")
        case "say":
            ctx.send(Prompt(word))
        case _:
            ctx.give_back(Prompt(word))
