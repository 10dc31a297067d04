"""Commands that go back in this session: undo, redo, rewind and fork."""

from msgspec.structs import replace

from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.branch import turns_of
from sisyphus_agents.protocol.commands import Prompt, Rewind, Undo
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.records import TurnInfo
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.commands.sessions import carried_over, switch
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.undo import RewindDialog, UndoDialog
from sisyphus_tui.app.words import ago

_WHOLE = "whole"


async def undo(redo: bool, ctx: AppContext, _: str) -> None:
    await _resting(ctx)
    request = Undo(redo)
    while chosen := await ctx.choose(UndoDialog(request, await ctx.query(q.Preview(request)))):
        if chosen.skip == request.skip:
            ctx.send(chosen)
            return
        request = chosen


async def rewind(ctx: AppContext, argument: str) -> None:
    await _resting(ctx)
    turns = await _messages(ctx)
    number = argument or await ctx.choose(Picker("Rewind to before", _items(ctx, turns)))
    if not number:
        return
    turn = _numbered(turns, number)
    request = Rewind(turn.number)
    chosen = await ctx.choose(RewindDialog(request, await ctx.query(q.Preview(request))))
    if chosen:
        ctx.send(chosen, (lambda: ctx.give_back(Prompt(turn.message))) if chosen.chat else None)


async def fork(ctx: AppContext, argument: str) -> None:
    await _resting(ctx)
    turns = await _messages(ctx)
    items = [Item(_WHOLE, "Copy the whole session"), *_items(ctx, turns, "Before: ")]
    if not (number := argument or await ctx.choose(Picker("Fork", items))):
        return
    turn = None if number == _WHOLE else _numbered(turns, number)
    id = await ctx.query(q.Fork(ctx.view.session_id, turn.number if turn else None))
    await switch(ctx, replace(carried_over(ctx), resume=id))
    ctx.tell("You are in a fork now. No file has changed, and /resume leads back.")
    if turn:
        ctx.give_back(Prompt(turn.message))


async def _resting(ctx: AppContext) -> None:
    await ctx.connection.ready()
    if ctx.view.running:
        raise UsageError("A turn is running. Wait for it, or stop it with /stop.")


async def _messages(ctx: AppContext) -> list[TurnInfo]:
    if not (turns := [turn for turn in turns_of(await ctx.query(q.History())) if turn.message]):
        raise UsageError("You have sent no message in this session yet.")
    return turns


def _items(ctx: AppContext, turns: list[TurnInfo], lead: str = "") -> list[Item]:
    now = ctx.clock()
    return [
        Item(str(turn.number), lead + headline(turn.message, 200), note=f"turn {turn.number}, {ago(now - turn.at)}")
        for turn in reversed(turns)
    ]


def _numbered(turns: list[TurnInfo], number: str) -> TurnInfo:
    if not (turn := next((turn for turn in turns if str(turn.number) == number), None)):
        raise UsageError(f"No message of yours began turn {headline(number)}. Leave the number out to pick one.")
    return turn
