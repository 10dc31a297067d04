"""Opens a session, after the first run's set-up if it needs one, and then follows its events."""

from msgspec.structs import replace

from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.app_context import AppContext


def open_session(ctx: AppContext, options: Options, warnings: tuple[str, ...] = ()) -> None:
    """Closes the session that is open, if any."""
    ctx.start(lambda: _run_session(ctx, options, warnings), group="session")


async def _run_session(ctx: AppContext, options: Options, warnings: tuple[str, ...]) -> None:
    await ctx.connection.close()
    chosen: Options | None = options
    if _lacks_model(ctx, options):
        from sisyphus_tui.app.provider_setup import connect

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
    ctx.config = (await ctx.connection.ready()).config
    if ignored := ctx.config.ignored:
        warnings += (f"This folder's own settings ({', '.join(ignored)}) are ignored until you /trust it.",)
    await ctx.connection.follow(warnings)


def _lacks_model(ctx: AppContext, options: Options) -> bool:
    settings = ctx.config.settings
    pin = settings.agents.get(options.preset or settings.preset)
    return not (options.model or settings.model or options.resume or options.latest or (pin and pin.model))
