"""Commands that choose a setting: model, effort, preset, permissions, folders and theme."""

import asyncio
import difflib
from collections.abc import Iterable
from typing import TypeVar, get_args

from msgspec.structs import replace

from sisyphus_agents.config.sources import save_choice
from sisyphus_agents.protocol.commands import AddFolder, Prompt, SetEffort, SetModel, SetPermissions, SetPreset
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.queries import Listing
from sisyphus_agents.protocol.records import Effort
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.commands import sessions
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker, confirmation
from sisyphus_tui.app.provider_setup import lacks_setup
from sisyphus_tui.app.words import PERMISSIONS

PIN, CONNECT = " pin", " connect"  # no typed name starts with a space

EFFORTS = {
    "default": "As config.toml or the preset says",
    "none": "No thinking: the quickest and cheapest",
    "minimal": "Hardly any",
    "low": "For small, clear changes",
    "medium": "For everyday work",
    "high": "For hard problems",
    "xhigh": "For very hard ones",
    "max": "All that the model has: the slowest and dearest",
}

Name = TypeVar("Name", bound=str)


async def model(ctx: AppContext, argument: str) -> None:
    """`/model [AGENT] [PROVIDER/MODEL]`"""
    words = argument.split()
    agent = words.pop(0) if words and "/" not in words[0] else ""
    pins = {choice.name: choice.description for choice in await ctx.query(Listing("agents"))}
    if len(words) > 1 or (agent and agent not in pins):
        raise UsageError("Write /model PROVIDER/MODEL, or /model AGENT PROVIDER/MODEL to pin an agent's model.")
    models = [Item(choice.name, choice.name, note=choice.description) for choice in await ctx.query(Listing("models"))]
    if words:
        await _switch_model(ctx, words[0], agent)
    elif agent:
        await _pick_model_for(ctx, agent, pins[agent], models)
    else:
        await _offer_models(ctx, models, pins)


async def _offer_models(ctx: AppContext, models: list[Item], pins: dict[str, str]) -> None:
    """Offer the session's models, and also to pin an agent or connect a provider. `pins` has each agent's model."""
    extras = [Item(PIN, "Pin a model to an agent…"), Item(CONNECT, "Connect a provider…")]
    current = ctx.view.configured.model if ctx.view.configured else None
    chosen = await ctx.choose(Picker("Model", [*extras, *models], current=current, free="as PROVIDER/MODEL"))
    if chosen == CONNECT:
        await sessions.add_provider(ctx, "")
    elif chosen == PIN:
        agents = [Item(name, name, pin or "follows its parent") for name, pin in pins.items()]
        if agent := await ctx.choose(Picker("Pin a model to an agent", agents)):
            await _pick_model_for(ctx, agent, pins[agent], models)
    elif chosen:
        await _switch_model(ctx, chosen)


async def _pick_model_for(ctx: AppContext, agent: str, current: str, models: list[Item]) -> None:
    if chosen := await ctx.choose(Picker(f"Model for {agent}", models, current=current, free="as PROVIDER/MODEL")):
        await _switch_model(ctx, chosen, agent)


async def _switch_model(ctx: AppContext, chosen: str, agent: str = "") -> None:
    """Set an agent's model, or the session's, whose provider is first set up if it has to be."""
    provider = chosen.partition("/")[0]
    if await lacks_setup(ctx, provider):
        if agent:
            raise UsageError(f"{provider} is not set up yet. /connect {provider} does that.")
        await sessions.add_provider(ctx, chosen)
        return
    news = f"{agent} now runs on {chosen}." if agent else f"The model is now {chosen}."
    ctx.send(SetModel(chosen, agent, save=True), lambda: ctx.tell(news))


async def effort(ctx: AppContext, argument: str) -> None:
    await ctx.connection.ready()
    current = ctx.view.configured.effort if ctx.view.configured else None
    levels: dict[str, Effort | None] = {"default": None} | {level: level for level in get_args(Effort)}
    items = [Item(name, name, EFFORTS[name]) for name in levels]
    intro = "How hard the top agent thinks, in this session. A model that lacks a level takes the nearest."
    if chosen := argument or await ctx.choose(Picker("Effort", items, current=current or "default", intro=intro)):
        name = _one_of(chosen, levels, "effort")
        ctx.send(SetEffort(levels[name]), lambda: ctx.tell(f"The effort is now {name}."))


async def add_folder(ctx: AppContext, argument: str) -> None:
    await ctx.connection.ready()
    if not argument:
        added = ctx.view.configured.folders if ctx.view.configured else ()
        intro = "Agents can then change files there too, and undo covers them."
        intro += f" Added so far: {', '.join(added)}" if added else ""
        texts = await ctx.choose(Form("Add a folder", Field(placeholder="Its path, such as ../library"), intro=intro))
        argument = texts[0] if texts else ""
    if argument:
        path = argument.removeprefix("@").strip("'\"").replace("\\ ", " ")  # as it is completed or dropped
        ctx.send(AddFolder(path), otherwise=lambda: ctx.give_back(Prompt(f"/add-dir {argument}")))


async def preset(ctx: AppContext, argument: str) -> None:
    items = [Item(choice.name, choice.name, choice.description) for choice in await ctx.query(Listing("presets"))]
    current = ctx.view.configured.preset if ctx.view.configured else None
    intro = "This session has begun, so another preset starts a new one." if ctx.view.turn else ""
    if argument:
        chosen: str | None = _one_of(argument, (item.value for item in items), "preset")
    else:
        chosen = await ctx.choose(Picker("Preset", items, current=current, intro=intro, roomy=True))
    if not chosen or chosen == current:
        return
    if ctx.view.turn:
        await sessions.switch(ctx, replace(sessions.carried_over(ctx), preset=chosen))
    else:
        ctx.send(SetPreset(chosen))


async def permissions(ctx: AppContext, argument: str) -> None:
    current = ctx.view.configured.permissions if ctx.view.configured else None
    items = [Item(mode, mode, meaning) for mode, meaning in PERMISSIONS.items()]
    if not (chosen := argument or await ctx.choose(Picker("Permissions", items, current=current))):
        return
    mode = _one_of(chosen, PERMISSIONS, "permission mode")
    if mode == "full" and mode != current and not argument:
        risk = "Commands will run unasked and unconfined, with your network, your files and your secrets."
        if await ctx.choose(confirmation("Full permissions", risk, "Allow it for this session")) != "yes":
            return
    ctx.send(SetPermissions(mode))


async def theme(ctx: AppContext, argument: str) -> None:
    app, themes, before = ctx.app, ctx.themes, ctx.app.theme
    if app.no_color:
        raise UsageError("NO_COLOR is set, so themes have no effect.")
    if argument:
        chosen: str | None = _one_of(argument, themes.by_name, "theme")
    else:
        items = [Item(name, name, description) for name, description in themes.descriptions.items()]
        picker = Picker("Theme", items, current=before, try_out=lambda name: setattr(app, "theme", name))
        chosen = await ctx.choose(picker)
    app.theme = chosen or before
    if chosen:
        await asyncio.to_thread(save_choice, ctx.config.places, ("theme",), chosen)


def _one_of(typed: str, names: Iterable[Name], noun: str) -> Name:
    known = {name.lower(): name for name in names}
    if typed.lower() in known:
        return known[typed.lower()]
    usage = f"Use one of {', '.join(known)}."
    near = difflib.get_close_matches(typed.lower(), known, 1)
    raise UsageError(f"There is no {noun} {typed}. {f'Did you mean {near[0]}?' if near else usage}")
