"""Sees a session through: the first run's set-up, the opening with its faults, then its events."""

from msgspec.structs import replace

from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.desk import Desk


def attend(desk: Desk, options: Options, warnings: tuple[str, ...] = ()) -> None:
    """Closes the session that is open, if any."""
    desk.start(lambda: _attend(desk, options, warnings), group="session")


async def _attend(desk: Desk, options: Options, warnings: tuple[str, ...]) -> None:
    await desk.connection.close()
    chosen: Options | None = options
    if _lacks_model(desk, options):
        from sisyphus_tui.app.commands.connect import connect

        model = await connect(desk, first_run=True)
        chosen = replace(options, model=model) if model else None
    while chosen:
        try:
            await desk.connection.open(chosen)
        except UsageError as fault:
            from sisyphus_tui.app.commands.sessions import recover

            chosen = await recover(desk, chosen, str(fault))
        else:
            break
    else:
        desk.app.exit(desk.app.return_value)
        return
    desk.config = (await desk.connection.ready()).config
    if ignored := desk.config.ignored:
        warnings += (f"This folder's own settings ({', '.join(ignored)}) are ignored until you /trust it.",)
    await desk.connection.follow(warnings)


def _lacks_model(desk: Desk, options: Options) -> bool:
    settings = desk.config.settings
    pin = settings.agents.get(options.preset or settings.preset)
    return not (options.model or settings.model or options.resume or options.latest or (pin and pin.model))
