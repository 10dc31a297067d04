"""Commands that choose a setting: model, preset, permissions and theme."""

import asyncio
import difflib
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from sisyphus_agents.config.layers import save_choice
from sisyphus_agents.protocol.commands import SetModel, SetPermissions, SetPreset
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.commands import sessions
from sisyphus_tui.app.commands.connect import lacks_key
from sisyphus_tui.app.desk import Desk
from sisyphus_tui.app.dialogs.picker import Item, Picker, confirmation
from sisyphus_tui.app.words import PERMISSIONS

PIN, CONNECT = " pin", " connect"  # no typed name starts with a space

Name = TypeVar("Name", bound=str)


async def model(desk: Desk, argument: str) -> None:
    """`/model [AGENT] [PROVIDER/MODEL]`"""
    session, words = await desk.connection.ready(), argument.split()
    agent = words.pop(0) if words and "/" not in words[0] else ""
    pins = {choice.name: choice.description for choice in session.agents()}
    if len(words) > 1 or (agent and agent not in pins):
        raise UsageError("Write /model PROVIDER/MODEL, or /model AGENT PROVIDER/MODEL to pin an agent's model.")
    models = [Item(choice.name, choice.name, note=choice.description) for choice in session.models()]
    chosen = words[0] if words else None
    if not chosen and not agent:
        extras = [Item(PIN, "Pin a model to an agent…"), Item(CONNECT, "Connect a provider…")]
        current = desk.view.configured.model if desk.view.configured else None
        picker = Picker("Model", [*extras, *models], current=current, free="as PROVIDER/MODEL")
        chosen = await desk.choose(picker)
    if chosen == CONNECT:
        return await sessions.add_provider(desk, "")
    if chosen == PIN:
        agents = [Item(name, name, pin or "follows its parent") for name, pin in pins.items()]
        chosen, agent = None, await desk.choose(Picker("Pin a model to an agent", agents)) or ""
    if agent and not chosen:
        chosen = await desk.choose(Picker(f"Model for {agent}", models, current=pins[agent], free="as PROVIDER/MODEL"))
    if chosen and await lacks_key(desk.config, provider := chosen.partition("/")[0]):
        if agent:
            raise UsageError(f"There is no key for {provider} yet. /connect {provider} sets one up.")
        return await sessions.add_provider(desk, chosen)
    if chosen and desk.send(SetModel(chosen, agent, save=True)):
        desk.tell(f"{agent} now runs on {chosen}." if agent else f"The model is now {chosen}.")
    return None


async def preset(desk: Desk, argument: str) -> None:
    items = [Item(one.name, one.name, one.description) for one in (await desk.connection.ready()).presets()]
    current = desk.view.configured.preset if desk.view.configured else None
    intro = "This session has begun, so another preset starts a new one." if desk.view.turn else ""
    if argument:
        chosen: str | None = _one_of(argument, (item.value for item in items), "preset")
    else:
        chosen = await desk.choose(Picker("Preset", items, current=current, intro=intro, roomy=True))
    if not chosen or chosen == current:
        return
    if desk.view.turn:
        await sessions.switch(desk, replace(sessions.carried_over(desk), preset=chosen))
    else:
        desk.send(SetPreset(chosen))


async def permissions(desk: Desk, argument: str) -> None:
    current = desk.view.configured.permissions if desk.view.configured else None
    items = [Item(mode, mode, meaning) for mode, meaning in PERMISSIONS.items()]
    if not (chosen := argument or await desk.choose(Picker("Permissions", items, current=current))):
        return
    mode = _one_of(chosen, PERMISSIONS, "permission mode")
    if mode == "full" and mode != current and not argument:
        risk = "Commands will run unasked and unconfined, with your network, your files and your secrets."
        if await desk.choose(confirmation("Full permissions", risk, "Allow it for this session")) != "yes":
            return
    desk.send(SetPermissions(mode))


async def theme(desk: Desk, argument: str) -> None:
    app, themes, before = desk.app, desk.themes, desk.app.theme
    if app.no_color:
        raise UsageError("NO_COLOR is set, so themes have no effect.")
    if argument:
        chosen: str | None = _one_of(argument, themes.by_name, "theme")
    else:
        items = [Item(name, name, description) for name, description in themes.descriptions.items()]
        picker = Picker("Theme", items, current=before, try_out=lambda name: setattr(app, "theme", name))
        chosen = await desk.choose(picker)
    app.theme = chosen or before
    if chosen:
        await asyncio.to_thread(save_choice, desk.config.places, ("theme",), chosen)


def _one_of(typed: str, names: Iterable[Name], noun: str) -> Name:
    known = {name.lower(): name for name in names}
    if typed.lower() in known:
        return known[typed.lower()]
    usage = f"Use one of {', '.join(known)}."
    near = difflib.get_close_matches(typed.lower(), known, 1)
    raise UsageError(f"There is no {noun} {typed}. {f'Did you mean {near[0]}?' if near else usage}")
