"""`/attempts`: starts some, or picks another of the last ones."""

from sisyphus_agents.protocol.attempts import grounds
from sisyphus_agents.protocol.commands import Prompt
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.picker import Item, Picker


async def run(ctx: AppContext, argument: str) -> None:
    name = f"/{ctx.connection.built_in('attempts')}"
    if argument:
        return ctx.send(Prompt(f"{name} {argument}"))
    if not (ranked := ctx.view.attempts):
        raise UsageError("Write /attempts N REQUEST, such as /attempts 3 Fix the failing test.")
    items = []
    for one in ranked.attempts:
        status, others, review, diff = grounds(one)
        items.append(
            Item(one.id, one.id, f"{status}: {one.reason}", f"others' tests {others} · review {review} · {diff}")
        )
    picker = Picker("Take another attempt", items, current=ranked.kept, roomy=True)
    if (chosen := await ctx.choose(picker)) and chosen != ranked.kept:
        ctx.send(Prompt(f"{name} take {chosen}"))
    return None
