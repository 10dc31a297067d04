"""`/board`, and what its keys do to other sessions."""

import asyncio
import functools
import re
import secrets

from msgspec.structs import replace

from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.board import Card, some
from sisyphus_agents.protocol.commands import Answer, Command, Interrupt, KeepComment, Prompt, Undo
from sisyphus_agents.protocol.diffs import Scope
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.restorations import restoration_text
from sisyphus_agents.protocol.text import clip, count
from sisyphus_tui.app import shipping
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.commands.review import open_diff
from sisyphus_tui.app.commands.sessions import carried_over, switch
from sisyphus_tui.app.dialogs.board import BoardScreen
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker, confirmation
from sisyphus_tui.app.dialogs.undo import UndoDialog
from sisyphus_tui.app.dialogs.viewer import TextViewer, ViewerText
from sisyphus_tui.app.diff.commenting import Recipient
from sisyphus_tui.app.diff.stored import StoredDiff
from sisyphus_tui.app.session_lifecycle import open_session, options_for


async def show(ctx: AppContext, _: str) -> None:
    if isinstance(ctx.app.screen, BoardScreen):
        return
    card = await ctx.choose(BoardScreen(ctx, functools.partial(_act, ctx)))
    if card and card.id != ctx.view.session_id:
        if ctx.connection.embedded:
            await switch(ctx, options_for(ctx, card))
        else:
            open_session(ctx, options_for(ctx, card), stop=False)
    elif not card and ctx.has_only_board:
        ctx.app.exit("quit")


async def _act(ctx: AppContext, what: str, card: Card | None) -> None:
    on_a_row = {
        "answer": _answer,
        "review": _review,
        "ship": _ship,
        "land": _land,
        "undo": _undo,
        "stop": _stop,
        "discard": _discard,
    }
    if what == "new":
        await _new_task(ctx)
    elif what == "clear":
        ctx.tell(await ctx.query(q.ClearWorktrees()))
    elif card:
        await on_a_row[what](ctx, card)


async def _new_task(ctx: AppContext) -> None:
    intro = f"It runs in the background, in {ctx.config.places.cwd.name}."
    if (
        not (texts := await ctx.choose(Form("New task", Field(placeholder="What is to be done?"), intro=intro)))
        or not texts[0]
    ):
        return
    name = "-".join([*re.findall(r"[a-z0-9]+", texts[0].lower())[:3], secrets.token_hex(2)])[-40:].strip("-")
    places = [
        Item("apart", "In a worktree of its own", "From HEAD; you land it when it is proved"),
        Item("here", "In this folder"),
    ]
    if where := await ctx.choose(Picker("Where?", places)):
        try:
            await _start(ctx, replace(carried_over(ctx), worktree=name if where == "apart" else None), Prompt(texts[0]))
        except (UsageError, Refusal):
            ctx.give_back(Prompt(texts[0]))
            raise


async def _answer(ctx: AppContext, card: Card) -> None:
    asked = card.asked
    assert asked
    if asked.kind == "question":
        items = [Item(option, option) for option in asked.options]
        if text := await ctx.choose(Picker("Your answer", items, intro=asked.title, free="In your own words")):
            await _tell(ctx, card, Answer(asked.id, "once", text))
        return
    if asked.detail.count("\n") > 3 or len(asked.detail) > 300:  # it must be read whole before it is allowed
        await ctx.choose(TextViewer(asked.title, ViewerText(asked.detail, asked.syntax)))
    items = [Item("deny", "Deny"), Item("once", "Allow once")]
    if choice := await ctx.choose(Picker("Allow it?", items, intro=f"{asked.title}\n{clip(asked.detail, 400)}")):
        await _tell(ctx, card, Answer(asked.id, "once" if choice == "once" else "deny"))


async def _review(ctx: AppContext, card: Card) -> None:
    if card.id == ctx.view.session_id and await open_diff(ctx, first=Scope("session")):
        return
    in_order = asyncio.Lock()

    async def keep(command: KeepComment) -> None:
        async with in_order:
            await ctx.query(q.KeepSessionComment(card.id, command))

    async def tell(prompt: Prompt) -> None:
        await _start(ctx, options_for(ctx, card), prompt)
        ctx.tell("The comments are sent, and its agent is at work on them.")

    recipient = Recipient(lambda command: ctx.start(functools.partial(keep, command)), tell)
    await ctx.choose(await StoredDiff.of(ctx, card.heading, await ctx.query(q.SessionReview(card.id)), recipient))


async def _ship(ctx: AppContext, card: Card) -> None:
    await shipping.ship(ctx, card.id)


async def _undo(ctx: AppContext, card: Card) -> None:
    request = Undo()
    while chosen := await ctx.choose(UndoDialog(request, await ctx.query(q.UndoInSession(card.id, request)))):
        if chosen.skip == request.skip:
            done = await ctx.query(q.UndoInSession(card.id, chosen, apply=True))
            ctx.tell("\n".join([restoration_text(chosen, done), *done.problems]))
            return
        request = chosen


async def _stop(ctx: AppContext, card: Card) -> None:
    await _tell(ctx, card, Interrupt(everything=True))


async def _land(ctx: AppContext, card: Card) -> None:
    state = await ctx.query(q.InspectWorktree(card.id))
    if state.conflicts:
        if await ctx.choose(confirmation("A conflict", state.conflict_text, "Have its agent settle it")) == "yes":
            await _start(ctx, options_for(ctx, card), Prompt("/catch-up"))
    elif not state.paths:
        ctx.tell(state.nothing_text)
    else:
        effect = f"It ended {card.status}, and changes {count(len(state.paths), 'file')}: {some(state.paths)}."
        intro = "\n".join([effect, *state.warnings, *state.omissions])
        items = [Item("yes", "Land it, and prove it there"), Item("no", "Cancel")]
        if await ctx.choose(Picker(f"Land {state.name} on {state.destination}?", items, intro=intro)) == "yes":
            await shipping.land(ctx, card.id)


async def _discard(ctx: AppContext, card: Card) -> None:
    state = await ctx.query(q.InspectWorktree(card.id, even_if_gone=True))
    if (
        state.loss_text
        and await ctx.choose(confirmation(f"Delete {state.name}?", state.loss_text, "Delete it")) != "yes"
    ):
        return
    ctx.tell(await ctx.query(q.DiscardWorktree(card.id, unlanded_too=bool(state.loss_text))))


async def _start(ctx: AppContext, options: Options, command: Command) -> None:
    from sisyphus_agents.client.detached import start_detached

    if ctx.demo:
        raise UsageError("The tour starts no other session.")
    await start_detached(options, command)


async def _tell(ctx: AppContext, card: Card, command: Command) -> None:
    from sisyphus_agents.client.client import Client

    if not (client := await Client.attached(ctx.options, card.id, answers=False)):
        raise UsageError("That session has ended meanwhile.")
    try:
        await client.submit(command)
    finally:
        await client.close(stop=False)
