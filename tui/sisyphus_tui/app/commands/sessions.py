"""Commands that open another session, or open this one anew."""

import asyncio

from msgspec.structs import replace

from sisyphus_agents.config.options import Options
from sisyphus_agents.config.trust import trust
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.text import clip
from sisyphus_tui.app.attendance import attend
from sisyphus_tui.app.commands.connect import connect, lacks_key
from sisyphus_tui.app.desk import Desk
from sisyphus_tui.app.dialogs.picker import Item, Picker, confirmation
from sisyphus_tui.app.words import ago

PREVIEW_BYTES = 20_000


def carried_over(desk: Desk) -> Options:
    """A new session, set up as this one now is. `full` is never passed on unless the command line gave it."""
    fresh = replace(desk.options, resume=None, latest=False)
    if not (now := desk.view.configured):
        return fresh
    stricter = now.permissions in ("read-only", "ask")
    return replace(
        fresh, preset=now.preset, model=now.model, permissions=now.permissions if stricter else fresh.permissions
    )


def _reopened(desk: Desk) -> Options:
    return replace(carried_over(desk), resume=desk.view.session_id if desk.view.turn else None)


async def switch(desk: Desk, options: Options) -> None:
    if desk.view.running:
        effect = "A turn is running. It will be stopped with its lanes, and its work so far is kept."
        if await desk.choose(confirmation("Stop this turn?", effect, "Stop it and go on")) != "yes":
            return
    attend(desk, options)


async def new(desk: Desk, _: str) -> None:
    await switch(desk, carried_over(desk))


async def resume(desk: Desk, argument: str) -> None:
    await desk.connection.ready()
    if (chosen := argument or await _pick_session(desk)) and chosen != desk.view.session_id:
        await switch(desk, replace(desk.options, resume=chosen, latest=False, preset=None))


async def _pick_session(desk: Desk) -> str | None:
    from sisyphus_agents.engine import archive

    places, now = desk.config.places, desk.clock()
    if not (found := await asyncio.to_thread(archive.sessions, places)):
        raise UsageError("This folder has no earlier session.")

    async def preview(id: str) -> str:
        return clip(await asyncio.to_thread(archive.export, places, id), PREVIEW_BYTES)

    items, current = [], desk.view.session_id
    for one in sorted(found, key=lambda one: one.id == current):
        note = "open" if one.id == current else "unreadable" if one.problem else ago(now - one.updated)
        items.append(Item(one.id, one.title or one.id, one.problem, note))
    return await desk.choose(Picker("Sessions", items, preview=preview))


async def recover(desk: Desk, options: Options, problem: str) -> Options | None:
    """What to open instead of a session that would not. None quits."""
    model = options.model or desk.config.settings.model or ""
    keyless = await lacks_key(desk.config, provider := model.partition("/")[0])
    items = [Item("key", f"Enter the key for {provider}")] if keyless else []
    if options.resume or options.latest or options.preset:
        items.append(Item("new", "Start a new session", "With your usual preset"))
    items += [Item("again", "Try again", "After you have mended it"), Item("connect", "Set up a model")]
    while True:
        match await desk.choose(Picker("The session did not open", [*items, Item("quit", "Quit")], problem=problem)):
            case "again":
                return options
            case "new":
                return replace(options, resume=None, latest=False, preset=None)
            case "key" | "connect" as way:
                if working := await connect(desk, wanted=model if way == "key" else ""):
                    return replace(options, model=working)
            case _:
                desk.fault = problem
                return None


async def add_provider(desk: Desk, wanted: str) -> None:
    await desk.connection.ready()
    if model := await connect(desk, wanted=wanted):
        await switch(desk, replace(_reopened(desk), model=model))


async def trust_folder(desk: Desk, _: str) -> None:
    await desk.connection.ready()
    config = desk.config
    if config.trusted:
        raise UsageError("This folder is trusted already.")
    own = f" ({', '.join(config.ignored)})" if config.ignored else ""
    risk = f"The folder's own settings{own} can run programs as you, through hooks, checks and servers."
    if await desk.choose(confirmation("Trust this folder?", risk, "Trust it from now on")) == "yes":
        await asyncio.to_thread(trust, config.places)
        again = _reopened(desk)  # before its first turn, the project's own model and preset may still take over
        await switch(
            desk, again if again.resume else replace(again, model=desk.options.model, preset=desk.options.preset)
        )
