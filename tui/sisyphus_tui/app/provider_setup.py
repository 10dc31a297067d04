"""Sets up a provider, a key and a model, or a guest: asks, tries them with one request, and only then saves."""

import asyncio
import os
import re
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from textual.screen import Screen

from sisyphus_agents.config.gateways import VARIABLES, unchosen_gateway
from sisyphus_agents.config.guests import GUEST_LIMITS, guest_name, installed_guests, is_guest
from sisyphus_agents.config.layers import Config, load, model_problem
from sisyphus_agents.config.schema import Provider
from sisyphus_agents.config.sources import save_choice
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_tui.app.app_context import AppContext
from sisyphus_tui.app.dialogs.form import Field, Form
from sisyphus_tui.app.dialogs.picker import Item, Picker
from sisyphus_tui.app.dialogs.sheet import Sheet
from sisyphus_tui.app.drawing.lines import wrapped
from sisyphus_tui.app.drawing.rows import Row

TOUR = Item(" tour", "Take the tour", "A scripted demo that needs no key")
CUSTOM = Item(" custom", "Another server", "Any base URL")
OTHER = Item(" other", "Another provider…")
NEW_KEY = Item(" key", "Enter another key…")
APIS = [
    Item("openai-chat", "OpenAI Chat Completions", "What most servers speak"),
    Item("openai-responses", "OpenAI Responses"),
    Item("anthropic", "Anthropic Messages"),
]
WELCOME = "Welcome to sisyphus. One model and one key are enough for everything."
GUESTS_TOO = "Or use an agent that you have installed, with its own sign-in."

Result = TypeVar("Result")


@dataclass
class Trial:
    name: str
    provider: Provider
    model: str = ""
    key: str | None = None  # one that was typed, and is saved if it works
    addressed: bool = False  # the user chose between the vendor and a gateway

    @property
    def table(self) -> dict[str, Any]:
        return self.provider.model_dump(exclude_defaults=True)


async def connect(ctx: AppContext, first_run: bool = False, wanted: str = "") -> str | None:
    """Set up the `wanted` model, or one that the user chooses, and return its name. Raises UsageError.

    Return None if the user gave up, or left for the tour.
    """
    name, _, model = wanted.partition("/")
    config = load(ctx.options)
    provider = config.settings.providers.get(name)
    asked_for: Trial | str | None = Trial(name, provider, model) if provider else None
    if is_guest(wanted) and not model_problem(config.settings, wanted):
        asked_for = wanted
    backdrop: Screen[None] = Screen()  # between two dialogs, a pasted key must not land in the prompt
    await ctx.app.push_screen(backdrop)
    try:
        while chosen := asked_for or await _choose_provider(ctx, config, first_run):
            if isinstance(chosen, Trial):
                if await _make_it_work(ctx, config, chosen):
                    return await _save(ctx, config, chosen)
            elif await _set_up_guest(ctx, config, chosen):
                return chosen
            if asked_for:
                break
        return None
    finally:
        if backdrop.is_attached and backdrop.is_active:
            backdrop.dismiss()


async def lacks_setup(ctx: AppContext, name: str) -> bool:
    return bool(unchosen_gateway(load(ctx.options), name)) or await ctx.query(q.LacksKey(name))


async def _choose_address(ctx: AppContext, trial: Trial, gateway: str) -> bool:
    vendor, variable = trial.provider.base_url, VARIABLES[trial.name]
    items = [Item(vendor, vendor, "The vendor")]
    if usable := re.fullmatch(r"https?://[^\s@?]+", gateway):
        items.insert(0, Item(gateway, gateway, f"From {variable}"))
    problem = "" if usable else f"{variable} must be an http or https address, with no password or query in it."
    intro = f"{variable} is set. Your code and your key go to the address that you choose."
    if chosen := await ctx.choose(Picker("Where should requests go?", items, intro=intro, problem=problem)):
        trial.provider, trial.addressed = trial.provider.model_copy(update={"base_url": chosen}), True
    return bool(chosen)


async def _choose_provider(ctx: AppContext, config: Config, first_run: bool) -> Trial | str | None:
    """Return the provider to try, or the guest's name. Return None if the user gave up or left for the tour."""
    providers = config.settings.providers
    guests = _guest_items(config)
    tour: list[Item] = []
    intro = ""
    chosen: str | None = OTHER.value
    if first_run:
        tour = [TOUR]
        intro = f"{WELCOME} {GUESTS_TOO}" if guests else WELCOME
        if ready := _models_with_a_key(config):
            chosen = await ctx.choose(Picker("Choose a model", [*ready, *guests, OTHER, TOUR], intro=intro))
    while chosen == OTHER.value:
        items = [*tour, *guests, *_provider_items(config), CUSTOM]
        chosen = await ctx.choose(Picker("Choose a provider", items, intro=intro))
        if chosen == CUSTOM.value:
            if trial := await _describe_server(ctx):
                return trial
            chosen = OTHER.value
    if chosen == TOUR.value:
        ctx.app.exit("demo")
        return None
    if chosen is None or is_guest(chosen):
        return chosen
    name, _, model = chosen.partition("/")
    return Trial(name, providers[name], model)


def _provider_items(config: Config) -> list[Item]:
    providers = config.settings.providers.items()
    return [Item(name, provider.title or name, urlsplit(provider.base_url).netloc) for name, provider in providers]


def _guest_items(config: Config) -> list[Item]:
    installed = installed_guests(config.settings)
    return [Item(model, model, guest.title, note="is installed") for model, guest in installed.items()]


def _models_with_a_key(config: Config) -> list[Item]:
    return [
        Item(f"{name}/{model}", f"{name}/{model}", note=f"{provider.api_key_env} is set")
        for name, provider in config.settings.providers.items()
        if os.environ.get(provider.api_key_env, "").strip()
        for model in provider.models
    ]


async def _set_up_guest(ctx: AppContext, config: Config, model: str) -> bool:
    """Say what a guest means, try it, and save it as the model. Return whether all of that happened."""
    title = config.settings.guests[guest_name(model)].title or model
    intro = (
        f"{title} does the work under its own sign-in, and sisyphus records and proves its changes. "
        f"It runs in the sandbox, but it {GUEST_LIMITS}."
    )
    problem = ""
    while True:
        go_on = Item("try", "Try again") if problem else Item("try", "Use it", "Sends it one short prompt first")
        picker = Picker(f"Use {title}?", [go_on, Item("back", "Go back")], intro=intro, problem=problem)
        if await ctx.choose(picker) != go_on.value:
            return False
        try:
            await _patiently(ctx, f"Trying {model}…", ctx.query(q.TryModel(model)))
            await asyncio.to_thread(save_choice, config.places, ("model",), model)
        except UsageError as fault:
            problem = str(fault)
        else:
            return True


async def _describe_server(ctx: AppContext) -> Trial | None:
    url, problem = "", ""
    while True:
        field = Field("Base URL", url, "http://127.0.0.1:8080/v1")
        if not (texts := await ctx.choose(Form("Another server", field, problem=problem))):
            return None
        url = texts[0].rstrip("/")
        if host := re.fullmatch(r"https?://([\w.:\[\]-]+)(/\S*)?", url):
            break
        problem = "Write it like http://127.0.0.1:8080/v1, with no user name or password in it."
    if not (api := await ctx.choose(Picker("Which API does it speak?", APIS))):
        return None
    # Named after its host, so that a saved key never goes to another one.
    trial = Trial(
        re.sub(r"\W+", "-", host[1].lower()).strip("-"), Provider.model_validate({"api": api, "base_url": url})
    )
    return trial if await _ask_key(ctx, trial) else None


async def _ask_key(ctx: AppContext, trial: Trial) -> bool:
    variable, problem = trial.provider.api_key_env, ""
    intro = "It goes to the system keyring, or to a file that only you can read."
    intro += f" Setting {variable} works too." if variable else " Leave it empty if the server needs none."
    title = f"Key for {trial.provider.title or trial.name}"
    while texts := await ctx.choose(Form(title, Field("API key", secret=True), intro=intro, problem=problem)):
        try:
            if texts[0] or variable:
                await ctx.query(q.CheckKey(trial.name, texts[0]))
        except UsageError as fault:
            problem = str(fault)
        else:
            trial.key = texts[0] or None
            return True
    return False


async def _make_it_work(ctx: AppContext, config: Config, trial: Trial) -> bool:
    """Ask for the address, the key and the model, as far as they are missing. Return whether a request then worked."""
    gateway = unchosen_gateway(config, trial.name)
    if gateway and not await _choose_address(ctx, trial, gateway):
        return False
    if await ctx.query(q.LacksKey(trial.name, trial.table)) and not await _ask_key(ctx, trial):
        return False
    return await _find_working_model(ctx, trial)


async def _find_working_model(ctx: AppContext, trial: Trial) -> bool:
    """Try the trial's model, and ask for another model or key until one answers. Return False if the user gives up."""
    models = list(trial.provider.models)
    while True:
        problem = ""
        try:
            if trial.model:
                model = f"{trial.name}/{trial.model}"
                request = ctx.query(q.TryModel(model, trial.table, trial.key, trial.addressed))
                await _patiently(ctx, f"Trying {model}…", request)
                return True
            if not models:
                server = trial.provider.base_url or trial.name
                listing = ctx.query(q.ListModels(trial.name, trial.table, trial.key, trial.addressed))
                models = await _patiently(ctx, f"Asking {server} for its models…", listing)
        except UsageError as fault:
            problem = str(fault)
        chosen = await ctx.choose(_model_picker(trial, models, problem))
        if not chosen:
            return False
        if chosen != NEW_KEY.value:
            trial.model = chosen
        elif not await _ask_key(ctx, trial):
            return False


def _model_picker(trial: Trial, models: list[str], problem: str) -> Picker:
    """Return a picker of the models. After a problem it also offers to type another key, if that would be used."""
    provider = trial.provider
    items = [Item(model, model) for model in models]
    outranks_typed_key = provider.api_key_command or os.environ.get(provider.api_key_env, "").strip()
    if problem and not outranks_typed_key:
        items.append(NEW_KEY)
    return Picker(f"Choose a model of {provider.title or trial.name}", items, problem=problem, free="Use this model")


async def _patiently(ctx: AppContext, words: str, work: Awaitable[Result]) -> Result:
    """Says what is going on, and Esc gives it up."""
    task = asyncio.ensure_future(work)
    sheet = Sheet[None]("One moment", lambda width: [Row(wrapped(words, width))])
    closed = asyncio.Event()
    await ctx.app.push_screen(sheet, lambda _: closed.set())
    task.add_done_callback(lambda _: sheet.finish(None))
    await closed.wait()
    if task.cancel():
        raise UsageError("Stopped before the server answered.")
    return task.result()


async def _save(ctx: AppContext, config: Config, trial: Trial) -> str:
    places, model = config.places, f"{trial.name}/{trial.model}"
    try:
        if trial.addressed:
            await asyncio.to_thread(save_choice, places, ("providers", trial.name, "base_url"), trial.provider.base_url)
        elif trial.provider != config.settings.providers.get(trial.name):
            await asyncio.to_thread(save_choice, places, ("providers", trial.name), trial.table)
        if trial.key:
            ctx.tell(f"The key is kept in {await ctx.query(q.SaveKey(trial.name, trial.key))}.")
        await asyncio.to_thread(save_choice, places, ("model",), model)
    except UsageError as fault:
        ctx.tell(str(fault), "error")
    return model
