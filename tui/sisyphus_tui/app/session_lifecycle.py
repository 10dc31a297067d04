"""Opens a session, after the first run's set-up if it needs one, and then follows its events."""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sisyphus_agents.config.options import Options
from sisyphus_agents.config.sources import read_sources
from sisyphus_agents.protocol.board import Card
from sisyphus_agents.protocol.errors import HostGone, UsageError
from sisyphus_agents.protocol.queries import FindSession
from sisyphus_tui.app.app_context import AppContext

_LOST = "The connection to this session's process was lost, so the session was opened again. Its record is whole."


def open_session(ctx: AppContext, options: Options, warnings: tuple[str, ...] = (), *, stop: bool = True) -> None:
    """Closes the session that is open, if any. Its turn goes on unless it is to `stop`."""
    ctx.has_only_board = False
    ctx.start(lambda: _run_session(ctx, options, warnings, stop), group="session")


def options_for(ctx: AppContext, card: Card) -> Options:
    """What the command line gave is for its own folder's new sessions, so none of it applies."""
    given = ctx.options
    return Options(Path(card.cwd), given.home, resume=card.id, debug=given.debug, watch=given.watch)


async def attach(ctx: AppContext, id: str, warnings: tuple[str, ...]) -> None:
    from sisyphus_agents.client.client import Client

    try:
        if running := await Client.attached(ctx.options, id, answers=False):
            card = await running.ask(FindSession(id))
            await running.close(stop=False)
        else:
            card = await ctx.query(FindSession(id))
        if card.problem:
            raise UsageError(card.problem)
    except UsageError as fault:
        ctx.fault = str(fault)
        ctx.app.exit()
    else:
        open_session(ctx, options_for(ctx, card), warnings)


async def _run_session(ctx: AppContext, options: Options, warnings: tuple[str, ...], stop: bool) -> None:
    await ctx.connection.close(stop=stop)
    chosen: Options | None = options
    if _lacks_model(ctx, options):
        from sisyphus_tui.app.provider_setup import connect

        with suppress(UsageError):  # the config has a fault, which opening names
            model = await connect(ctx, first_run=True)
            chosen = replace(options, model=model) if model else None
    while chosen:
        try:
            await ctx.connection.open(chosen)
        except UsageError as fault:
            from sisyphus_tui.app.session_failure import recover

            chosen = await recover(ctx, chosen, str(fault))
        else:
            break
    else:
        ctx.app.exit(ctx.app.return_value)
        return
    if chosen.cwd != ctx.options.cwd:
        ctx.options = replace(chosen, resume=None)
    with suppress(UsageError):  # it was edited a moment ago, and the session has its own
        ctx.config = await asyncio.to_thread(read_sources, chosen)
    if ignored := ctx.config.ignored:
        warnings += (f"This folder's own settings ({', '.join(ignored)}) are ignored until you /trust it.",)
    session = await ctx.connection.ready()
    with suppress(HostGone):
        await ctx.connection.follow(warnings)
    if ctx.connection.session is session:  # its host has ended, or has dropped us while we were suspended
        again = replace(
            chosen,
            resume=session.id,
            latest=False,
            permissions=None,
            effort=None,
            model=None,
            preset=None,
            attempts=None,
        )
        open_session(ctx, again if ctx.view.turn else chosen, (_LOST,), stop=False)


def _lacks_model(ctx: AppContext, options: Options) -> bool:
    named = ctx.config.get("model", default="") or ctx.config.get("agents", ctx.preset(options), "model", default="")
    return not (options.model or named or options.resume or options.latest)
