"""Answers the queries that need no open session."""

import asyncio
from typing import Any

from msgspec.structs import replace

from sisyphus_agents.config.keys import check_key, find_key, save_key
from sisyphus_agents.config.layers import Config, load
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.places import Places
from sisyphus_agents.config.schema import Provider
from sisyphus_agents.engine import archive, cards, deletion, landing, roster, setup, stored_review, worktrees
from sisyphus_agents.engine.located import at_present_folders
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.store import index, search
from sisyphus_agents.store.journal import Journal


async def answer(options: Options, query: q.FolderQuery[Any]) -> object:
    """Raises Refusal or UsageError."""
    match query:
        case q.ListModels():
            return await setup.list_models(
                _config(options, query.provider, query.table, query.addressed), query.provider, query.key
            )
        case q.TryModel():
            await setup.try_model(
                _config(options, query.model.partition("/")[0], query.table, query.addressed), query.model, query.key
            )
            return None
        case q.CheckReady():
            await setup.check_ready(options)
            return None
    return await asyncio.to_thread(_read, options, query)


def _read(options: Options, query: q.FolderQuery[Any]) -> object:
    """Answer a query that blocks. Those about one stored session are handed on."""
    places = Places.find(options.cwd, options.home)
    match query:
        case q.StoredSessions():
            return archive.sessions(places, query.words)
        case q.Presets():
            return roster.presets(options)
        case q.Board():
            return cards.board(places)
        case q.ClearWorktrees():
            return worktrees.clear(places)
        case q.LacksKey():
            return _lacks_key(options, places, query)
        case q.CheckKey():
            check_key(query.provider, query.key)
            return None
        case q.SaveKey():
            return save_key(places, query.provider, query.key)
    return _about_session(options, places, query)


def _about_session(options: Options, places: Places, query: q.FolderQuery[Any]) -> object:
    """Answer a query about one stored session, which need not be open. Some of these also change it."""
    match query:
        case q.FindSession():
            return at_present_folders(places, [cards.read_card(places, index.find_anywhere(places, query.id))])[0]
        case q.Export():
            return archive.export(places, query.id)
        case q.Talk():
            return search.talk(index.find_anywhere(places, query.id), query.words)
        case q.SessionDiff():
            return stored_review.file_diffs(places, query.id)
        case q.UndoInSession():
            return archive.restore(places, query.request, query.id, apply=query.apply)
        case q.SessionReview():
            return stored_review.change_of(places, query.id)
        case q.KeepSessionComment():
            stored_review.keep_comment(options, query.id, query.command)
            return None
        case q.LatestOutcome():
            log = index.find_anywhere(places, query.id)
            return cards.outcome_of(log, Journal(log, visitor=True).state)
        case q.Fork():
            return archive.fork(places, query.id, query.before)
        case q.RenameSession():
            archive.rename(places, query.id, query.name)
            return None
        case q.DeleteSession():
            return deletion.delete(places, query.id)
        case q.LandingConflicts():
            return worktrees.conflicts(places, query.id)
        case q.InspectWorktree():
            return landing.inspect(places, query.id, query.even_if_gone)
        case q.DiscardWorktree():
            return landing.discard(places, query.id, query.unlanded_too)
    raise Refusal(f"{type(query).__name__} cannot be answered here.")


def _lacks_key(options: Options, places: Places, query: q.LacksKey) -> bool:
    provider = _config(options, query.provider, query.table).settings.providers.get(query.provider)
    if not provider or not provider.api_key_env or provider.api_key_command:
        return False
    return not find_key(places, query.provider, provider)


def _config(options: Options, name: str, table: dict[str, Any] | None, addressed: bool = False) -> Config:
    config = load(options)
    providers = config.settings.providers | ({name: Provider.model_validate(table)} if table else {})
    settings = config.settings.model_copy(update={"providers": providers})
    return replace(config, settings=settings, addressed=config.addressed | {name} if addressed else config.addressed)
