"""Tries a provider, a key and a model before they are saved."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from sisyphus_agents.config.guests import is_guest
from sisyphus_agents.config.layers import Config, load, model_problem
from sisyphus_agents.config.options import Options
from sisyphus_agents.engine.guest_trials import ask_guest_if_ready
from sisyphus_agents.protocol.errors import SetupNeeded, UsageError
from sisyphus_agents.protocol.messages import Message, Text
from sisyphus_agents.providers.base import ProviderError, Request
from sisyphus_agents.providers.models import Models


async def check_ready(options: Options) -> None:
    """Raises UsageError unless a session would have a model and its key. Makes no request."""
    config = await asyncio.to_thread(load, options)
    pin = config.settings.agents.get(options.preset or config.settings.preset)
    if not (model := options.model or (pin and pin.model) or config.settings.model):
        raise SetupNeeded("No model is set. Run `sisyphus acp --login` in a terminal.")
    if problem := model_problem(config.settings, model):
        raise UsageError(f"--model: {problem}")
    await Models(config).check(model)


async def try_model(config: Config, model: str, key: str | None) -> None:
    """One tiny request. Raises UsageError with the provider's reason."""
    if is_guest(model):
        await ask_guest_if_ready(config, model)
        return
    greeting = Request(model, "Answer in one word.", (Message("user", (Text("Ready?"),)),))
    async with _trial(config, model.partition("/")[0], key) as models:
        await models.prepare(model)
        await models.stream(greeting, lambda kind, text: None)


async def list_models(config: Config, provider: str, key: str | None) -> list[str]:
    async with _trial(config, provider, key) as models:
        return await models.available(provider)


@contextlib.asynccontextmanager
async def _trial(config: Config, provider: str, key: str | None) -> AsyncIterator[Models]:
    models = Models(config, {provider: key.strip()} if key else {})
    try:
        yield models
    except ProviderError as error:
        raise UsageError(str(error)) from None
    finally:
        await models.close()
