"""Answers a front end's queries about the open session."""

import asyncio
import os
from contextlib import suppress
from typing import Any

from sisyphus_agents.changes import undo
from sisyphus_agents.config.guests import installed_guests
from sisyphus_agents.engine import committing, memory, reviewing
from sisyphus_agents.engine.window_use import window_use
from sisyphus_agents.features import background
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.records import Check, Choice
from sisyphus_agents.workspace import git_status

_OUTPUT_BYTES = 2_000_000


async def answer(hub: Hub, query: q.Query[Any]) -> object:
    """Return the answer to a front end's query about the open session. Raises Refusal."""
    runtime = hub.runtime
    places = runtime.config.places
    match query:
        case q.Listing():
            return listing(hub, query.kind)
        case q.ChangedFiles():
            return await reviewing.read(runtime, lambda scopes: scopes.listing(query.scope))
        case q.DiffOfFile():
            evidence = runtime.state.evidence
            return await reviewing.read(runtime, lambda scopes: reviewing.file_diff(scopes, query, evidence))
        case q.FilesHolding():
            return await reviewing.read(runtime, lambda scopes: scopes.holding(query.scope, query.text))
        case q.PreviewCommit():
            return await committing.preview(runtime, query.scope)
        case q.DraftCommit():
            return await committing.draft(hub, query.scope)
        case q.Files():
            return await git_status.files(places)
        case q.History():
            return await asyncio.to_thread(runtime.journal.read, query.after, query.limit)
        case q.Preview():
            return await asyncio.to_thread(undo.restore, places, query.request, runtime.journal, apply=False)
        case q.JobOutput():
            return background.output_of(runtime, query.id)
        case q.Window():
            with suppress(UsageError):  # its window is then the one that is assumed
                await runtime.models.prepare(runtime.top.current_model)
            return window_use(runtime)
        case q.InstructionFiles():
            return await asyncio.to_thread(memory.files, runtime)
        case q.CheckOutput():
            return await asyncio.to_thread(_whole_output, _check_called(hub, query.name))
    raise Refusal(f"{type(query).__name__} is no question about a session.")


def listing(hub: Hub, kind: str) -> list[Choice]:
    runtime = hub.runtime
    match kind:
        case "slashes":
            return [Choice(name, slash.description) for name, slash in hub.slashes.items()]
        case "presets":
            return runtime.catalog.presets()
        case "agents":  # each with the model that it is pinned to
            specs = runtime.catalog.agents.values()
            return [Choice(spec.name, runtime.route(spec.name).model or spec.model or "") for spec in specs]
        case "models":
            return _models(runtime)
    return hub.listings.get(kind, list)()


def _models(runtime: Runtime) -> list[Choice]:
    """Those that the config names come first, then each provider's suggestions, then the installed guests."""
    settings = runtime.settings
    routes = [*runtime.routes.values(), *settings.categories.values()]
    named = [runtime.top.model, settings.model, *settings.models, *settings.delegation.models]
    named += [model for route in routes for model in (route.model, *route.fallback)]
    named += [f"{name}/{model}" for name, provider in settings.providers.items() for model in provider.models]
    titles = {name: provider.title for name, provider in settings.providers.items()}
    choices = {model: Choice(model, titles.get(model.partition("/")[0], "")) for model in named if model}
    choices |= {model: Choice(model, guest.title) for model, guest in installed_guests(settings).items()}
    return list(choices.values())


def _check_called(hub: Hub, name: str) -> Check:
    for check in hub.runtime.state.evidence.checks:
        if check.name == name:
            return check
    raise Refusal(f"There is no check called {name}.")


def _whole_output(check: Check) -> str:
    try:
        with open(check.output_file, "rb") as file:
            skipped = file.seek(max(0, os.fstat(file.fileno()).st_size - _OUTPUT_BYTES))
            text = file.read().decode(errors="replace")
    except OSError:  # there is no such file where all of it is in the record
        return check.output
    return f"[The first {skipped:,} bytes are in {check.output_file}]\n{text}" if skipped else text
