"""Commands that open another session, or open this one anew."""

import asyncio

from msgspec.structs import replace

from sisyphus_agents.config.options import Options
from sisyphus_agents.config.trust import trust
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.commands import NameSession
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import at_most, count, headline
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.picker import Item, Picker, confirmation
from sisyphus_tui.app.dialogs.sessions import SessionPicker, ask_name
from sisyphus_tui.app.provider_setup import connect
from sisyphus_tui.app.session_lifecycle import open_session


def carried_over(ctx: AppContext) -> Options:
    """A new session, set up as this one now is. `full` is never passed on unless the command line gave it."""
    fresh = replace(ctx.options, resume=None, latest=False, worktree=None, attempts=None)
    if not (now := ctx.view.configured):
        return fresh
    stricter = now.permissions in ("read-only", "ask")
    return replace(
        fresh,
        effort=now.effort,
        preset=now.preset,
        model=now.model,
        permissions=now.permissions if stricter else fresh.permissions,
    )


def _reopened(ctx: AppContext) -> Options:
    view = ctx.view
    again = replace(carried_over(ctx), worktree=view.worktree or None)
    if view.turn:
        return replace(again, resume=view.session_id, folders=())
    return replace(again, folders=view.configured.folders) if view.configured else again


async def switch(ctx: AppContext, options: Options) -> None:
    choice = await _fate_of_turn(ctx, may_leave=options.resume != ctx.view.session_id)
    goes_on = choice == "leave" and ctx.view.running
    if choice and (goes_on or await _may_end_jobs(ctx)):
        open_session(ctx, options, stop=choice == "stop")


async def _may_end_jobs(ctx: AppContext) -> bool:
    """Ask before a dev server, or any other job, ends with its session."""
    if not (jobs := ctx.view.running_jobs):
        return True
    lines = [headline(job.command, 50) + "".join(f"  localhost:{port}" for port in job.ports) for job in jobs]
    effect = "\n".join(["What runs in the background ends with this session:", *at_most(5, lines)])
    question = confirmation(f"End {count(len(jobs), 'running job')}?", effect, "End and go on")
    return await ctx.choose(question) == "yes"


async def leave(ctx: AppContext, _: str) -> None:
    if choice := await _fate_of_turn(ctx, may_leave=True):
        ctx.app.exit(choice)


async def _fate_of_turn(ctx: AppContext, may_leave: bool) -> str | None:
    """Gives "leave" or "stop"; None to stay."""
    if not ctx.view.running:
        return "leave"
    if may_leave and not ctx.connection.embedded:
        leave = Item("leave", "Leave it running", "The board shows it, and what it would ask waits")
        return await ctx.choose(
            Picker("A turn is running", [leave, Item("stop", "Stop it", "Its work so far is kept")])
        )
    effect = "A turn is running. It will be stopped with its lanes, and its work so far is kept."
    return "stop" if await ctx.choose(confirmation("Stop this turn?", effect, "Stop it and go on")) == "yes" else None


async def new(ctx: AppContext, _: str) -> None:
    await switch(ctx, carried_over(ctx))


async def resume(ctx: AppContext, argument: str) -> None:
    await ctx.connection.ready()
    if argument:
        chosen: str | None = argument
    elif found := await ctx.query(q.StoredSessions()):
        chosen = await ctx.choose(SessionPicker(ctx, found))
    else:
        raise UsageError("This folder has no earlier session.")
    if chosen and chosen not in (ctx.view.session_id, ctx.view.name):
        await switch(ctx, replace(ctx.options, resume=chosen, latest=False, preset=None, worktree=None, attempts=None))


async def pick_at_launch(ctx: AppContext, warnings: tuple[str, ...]) -> None:
    """For a bare `-r`. Closing the picker quits."""
    ctx.options = replace(ctx.options, resume=None)
    if not (found := await ctx.query(q.StoredSessions())):
        open_session(ctx, ctx.options, (*warnings, "This folder has no earlier session, so this is a new one."))
    elif chosen := await ctx.choose(SessionPicker(ctx, found)):
        open_session(ctx, replace(ctx.options, resume=chosen), warnings)
    else:
        ctx.app.exit("quit")


async def rename(ctx: AppContext, argument: str) -> None:
    await ctx.connection.ready()
    if name := argument or await ask_name(ctx, ctx.view.name or ctx.view.title):
        ctx.send(NameSession(name), lambda: ctx.tell(f"This session is now called {headline(name)}."))


async def add_provider(ctx: AppContext, wanted: str) -> None:
    await ctx.connection.ready()
    if model := await connect(ctx, wanted=wanted):
        await switch(ctx, replace(_reopened(ctx), model=model))


async def trust_folder(ctx: AppContext, _: str) -> None:
    await ctx.connection.ready()
    config = ctx.config
    if config.trusted:
        raise UsageError("This folder is trusted already.")
    own = f" ({', '.join(config.ignored)})" if config.ignored else ""
    risk = f"The folder's own settings{own} can run programs as you, through hooks, checks and servers."
    if await ctx.choose(confirmation("Trust this folder?", risk, "Trust it from now on")) == "yes":
        await asyncio.to_thread(trust, config.places)
        again = _reopened(ctx)  # before its first turn, the project's own model and preset may still take over
        await switch(ctx, again if again.resume else replace(again, model=ctx.options.model, preset=ctx.options.preset))
