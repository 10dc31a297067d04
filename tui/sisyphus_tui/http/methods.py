"""The API's methods: each turns a payload into a command, or reads a session."""

import asyncio
import functools
import operator
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.layers import load
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol import queries as q
from sisyphus_agents.protocol.data import kinds_of, snake_case
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.http import payloads
from sisyphus_tui.http.envelope import Fault
from sisyphus_tui.http.sessions import Sessions, view_of
from sisyphus_tui.state.view import View

T = TypeVar("T")
_FOR_SET_UP = (q.LacksKey, q.CheckKey, q.ListModels, q.TryModel, q.SaveKey)
Handler = Callable[[Sessions, Any], Awaitable[object]]


async def _create(sessions: Sessions, given: payloads.Creation) -> object:
    base = sessions.options_in(given.cwd)
    options = replace(
        base,
        preset=given.agent_preset or base.preset,
        model=given.model or base.model,
        permissions=given.permissions or base.permissions,
        worktree=given.worktree,
    )
    return await _describe(await sessions.create(options))


async def _open(sessions: Sessions, given: payloads.SessionPayload) -> object:
    return await _describe(await sessions.find(given.session_id, given.cwd))


async def _close(sessions: Sessions, given: payloads.SessionPayload) -> object:
    await sessions.close(given.session_id)
    return {"closed": True}


async def _describe(session: Client) -> dict[str, object]:
    events = await session.ask(q.History())
    seq, view = events[-1].seq, View.of(events)
    assert view.configured  # every opening logs it
    return {
        "sessionId": session.id,
        "cwd": view.cwd,
        "agentPreset": view.configured.preset,
        "model": view.configured.model,
        "permissions": view.configured.permissions,
        "running": view.running,
        "status": view.ended.status if view.ended and not view.running else None,
        "waiting": list(view.asks.values()),
        "plan": view.plan,
        "costUsd": session.cost,
        "seq": seq,
    }


async def _list(sessions: Sessions, given: payloads.FolderPayload) -> object:
    """A folder's stored sessions, after the open ones that are new or, where no folder is named, elsewhere."""
    options = sessions.options_in(given.cwd)
    known = {
        info.id: {"cwd": str(options.cwd), "title": info.title, "agentPreset": info.preset, "updatedAt": info.updated}
        | ({"problem": info.problem} if info.problem else {})
        for info in await sessions.folders.ask(q.StoredSessions(), options)
    }
    others: dict[str, dict[str, object]] = {}
    for id, session in reversed(list(sessions.open.items())):
        if id not in known and (not given.cwd or session.options.cwd == options.cwd):
            view = await view_of(session)
            others[id] = {
                "cwd": view.cwd,
                "title": view.title,
                "agentPreset": view.configured and view.configured.preset,
            }
    await asyncio.gather(*(session.current_seq() for session in sessions.open.values()))
    running = {id: session.in_turn for id, session in sessions.open.items()}
    return {
        "items": [
            {"sessionId": id, **facts, "open": id in running, "running": running.get(id, False)}
            for id, facts in (others | known).items()
        ]
    }


async def _history(sessions: Sessions, given: payloads.HistoryPayload) -> object:
    session = await sessions.find(given.session_id, given.cwd)
    events = await session.ask(q.History(given.after, given.limit and given.limit + 1))
    return {"events": events[: given.limit], "hasMore": len(events) > (given.limit or len(events))}


async def _presets(sessions: Sessions, given: payloads.FolderPayload) -> object:
    options = sessions.options_in(given.cwd)
    presets, problems = await sessions.folders.ask(q.Presets(), options)
    default = options.preset or (await asyncio.to_thread(load, options)).settings.preset
    rows = [{"id": one.name, "description": one.description, "isDefault": one.name == default} for one in presets]
    return {"presets": rows, "problems": problems}


async def _lanes(sessions: Sessions, given: payloads.SessionPayload) -> object:
    view = await view_of(await sessions.find(given.session_id, given.cwd))
    rows = [
        {"id": id, "agent": lane.started.name, "parent": lane.started.parent, "task": lane.started.task}
        | {"model": lane.model, "state": lane.state, "reason": lane.reason, "report": lane.report}
        for id, lane in view.lanes.items()
    ]
    return {"items": rows}


def _sends(command_for: Callable[[Any], cmd.Command]) -> Handler:
    async def send(sessions: Sessions, given: payloads.SessionPayload) -> object:
        session = await sessions.find(given.session_id, given.cwd)
        before = await session.current_seq()
        await session.submit(command_for(given))
        return {"accepted": True, "after": before}

    return send


async def _answer_question(sessions: Sessions, given: payloads.QuestionAnswer) -> object:
    # The engine has one command for both, and would take the words "No, don't" for a permission given once.
    asked = (await view_of(await sessions.find(given.session_id, given.cwd))).asks.get(given.id)
    if asked and asked.kind == "permission":
        raise Refusal("That is a permission. Use permission.answer.")
    return await _sends(lambda p: cmd.Answer(p.id, "once", p.text))(sessions, given)


async def _query(sessions: Sessions, given: payloads.AnyQuery) -> object:
    query = _message(given.query, q.Query)
    if isinstance(query, _FOR_SET_UP):
        raise Refusal("Keys and providers are set up in the app or the config, and not over HTTP.")
    return {"answer": await (await sessions.find(given.session_id, given.cwd)).ask(query)}


def _message(fields: dict[str, Any], base: type[T]) -> T:
    kinds = kinds_of(base)
    try:
        message: T = msgspec.convert(fields, functools.reduce(operator.or_, kinds))
    except msgspec.ValidationError as error:
        names = ", ".join(snake_case(kind.__name__) for kind in kinds)
        raise Fault("bad-payload", f"{error}. The types are {names}.") from None
    return message


def _to_lane(given: payloads.LaneWords) -> cmd.Command:
    if given.id == MAIN:
        raise Refusal(f"{MAIN} is no lane. Use session.prompt.")
    return given.to(given.id)


METHODS: dict[str, tuple[type[payloads.Payload], Handler]] = {
    "session.create": (payloads.Creation, _create),
    "session.open": (payloads.SessionPayload, _open),
    "session.close": (payloads.SessionPayload, _close),
    "session.list": (payloads.FolderPayload, _list),
    "session.history": (payloads.HistoryPayload, _history),
    "session.prompt": (payloads.PromptPayload, _sends(payloads.PromptPayload.to)),
    "session.cancel": (payloads.SessionPayload, _sends(lambda _: cmd.Interrupt(everything=True))),
    "session.selectModel": (
        payloads.ModelChoice,
        _sends(lambda p: cmd.SetModel(f"{p.provider}/{p.model}" if p.provider else p.model)),
    ),
    "session.selectPermissions": (payloads.ModeChoice, _sends(lambda p: cmd.SetPermissions(p.permissions))),
    "agentPreset.list": (payloads.FolderPayload, _presets),
    "agentPreset.select": (payloads.PresetChoice, _sends(lambda p: cmd.SetPreset(p.agent_preset))),
    "subagent.list": (payloads.SessionPayload, _lanes),
    "subagent.prompt": (payloads.LaneWords, _sends(_to_lane)),
    "subagent.interrupt": (payloads.LaneTarget, _sends(lambda p: cmd.CancelLane(p.id))),
    "permission.answer": (payloads.PermissionAnswer, _sends(lambda p: cmd.Answer(p.id, p.choice, p.reason))),
    "question.answer": (payloads.QuestionAnswer, _answer_question),
    "session.command": (payloads.AnyCommand, _sends(lambda p: _message(p.command, cmd.Command))),
    "session.query": (payloads.AnyQuery, _query),
    "plan.decide": (payloads.PlanDecision, _sends(lambda p: cmd.DecidePlan(p.revision, p.decision, p.comment))),
}
