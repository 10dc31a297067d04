"""Asks what to do about a session that did not open."""

from contextlib import suppress

from msgspec.structs import replace

from sisyphus_agents.config.gateways import unchosen_gateway
from sisyphus_agents.config.layers import load
from sisyphus_agents.config.options import Options
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.provider_setup import connect, lacks_setup


async def recover(ctx: AppContext, options: Options, problem: str) -> Options | None:
    """Ask what to open instead of a session that would not, and return its options. Return None to quit."""
    model = options.model or ctx.config.get("model", default="")
    items = await _ways_out(ctx, options, provider=model.partition("/")[0])
    while True:
        match await ctx.choose(Picker("The session did not open", [*items, Item("quit", "Quit")], problem=problem)):
            case "again":
                return options
            case "new":
                return replace(options, resume=None, latest=False, preset=None, worktree=None)
            case "key" | "connect" as way:
                if working := await connect(ctx, wanted=model if way == "key" else ""):
                    return replace(options, model=working)
            case _:
                ctx.fault = problem
                return None


async def _ways_out(ctx: AppContext, options: Options, provider: str) -> list[Item]:
    """Return what the user can do about the failure, with the likeliest cure first."""
    items = [Item("again", "Try again", "After you have mended it")]
    with suppress(UsageError):  # a fault in the config, which only an edit mends
        config = load(options)
        if options.resume or options.latest or options.preset or options.worktree:
            items.insert(0, Item("new", "Start a new session", "With your usual preset"))
        if await lacks_setup(ctx, provider):
            mend = "Choose the address" if unchosen_gateway(config, provider) else "Enter the key"
            items.insert(0, Item("key", f"{mend} for {provider}"))
        items.append(Item("connect", "Set up a model"))
    return items
