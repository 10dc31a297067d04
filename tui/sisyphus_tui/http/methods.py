"""The API's methods: each turns a payload into a command, or reads a session."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from sisyphus_agents.config.layers import load
from sisyphus_agents.engine import archive, roster
from sisyphus_agents.engine.session import Session
from sisyphus_agents.protocol import commands as cmd
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.records import MAIN
from sisyphus_tui.http import payloads
from sisyphus_tui.http.sessions import Sessions, view_of

Handler = Callable[[Sessions, Any], Awaitable[object]]


async def _create(sessions: Sessions, given: payloads.Creation) -> object:
    base = sessions.options_in(given.cwd)
    options = replace(
        base,
        preset=given.agent_preset or base.preset,
        model=given.model or base.model,
        permissions=given.permissions or base.permissions,
    )
    return await _describe(await sessions.create(options))


async def _open(sessions: Sessions, given: payloads.SessionPayload) -> object:
    return await _describe(await sessions.find(given.session_id, given.cwd))


async def _close(sessions: Sessions, given: payloads.SessionPayload) -> object:
    await sessions.close(given.session_id)
    return {"closed": True}


async def _describe(session: Session) -> dict[str, object]:
    seq, view = session.seq, await view_of(session)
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
        for info in await archive.stored(options)
    }
    others: dict[str, dict[str, object]] = {}
    for id, session in reversed(list(sessions.open.items())):
        if id not in known and (not given.cwd or session.config.places.cwd == options.cwd):
            view = await view_of(session)
            others[id] = {
                "cwd": view.cwd,
                "title": view.title,
                "agentPreset": view.configured and view.configured.preset,
            }
    running = {id: session.in_turn for id, session in sessions.open.items()}
    return {
        "items": [
            {"sessionId": id, **facts, "open": id in running, "running": running.get(id, False)}
            for id, facts in (others | known).items()
        ]
    }


async def _history(sessions: Sessions, given: payloads.HistoryPayload) -> object:
    session = await sessions.find(given.session_id, given.cwd)
    events = await session.history(given.after, given.limit and given.limit + 1)
    return {"events": events[: given.limit], "hasMore": len(events) > (given.limit or len(events))}


async def _presets(sessions: Sessions, given: payloads.FolderPayload) -> object:
    options = sessions.options_in(given.cwd)
    presets, problems = await asyncio.to_thread(roster.presets, options)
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
        before = session.seq
        session.submit(command_for(given))
        return {"accepted": True, "after": before}

    return send


async def _answer_question(sessions: Sessions, given: payloads.QuestionAnswer) -> object:
    # The engine has one command for both, and would take the words "No, don't" for a permission given once.
    asked = (await view_of(await sessions.find(given.session_id, given.cwd))).asks.get(given.id)
    if asked and asked.kind == "permission":
        raise Refusal("That is a permission. Use permission.answer.")
    return await _sends(lambda p: cmd.Answer(p.id, "once", p.text))(sessions, given)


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
    "plan.decide": (payloads.PlanDecision, _sends(lambda p: cmd.DecidePlan(p.revision, p.decision, p.comment))),
}
