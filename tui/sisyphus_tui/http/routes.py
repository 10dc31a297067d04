"""The two routes: a method call, and a session's event stream."""

import logging
from collections.abc import AsyncIterator

import msgspec
from pydantic import ValidationError
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from sisyphus_agents.client.client import Client
from sisyphus_agents.config.files import faults
from sisyphus_agents.protocol.errors import HostFault, Refusal, UsageError
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.text import headline
from sisyphus_tui.http.envelope import ClientRequest, Fault, encode, failure, success
from sisyphus_tui.http.methods import METHODS
from sisyphus_tui.http.sessions import Sessions

BODY_BYTES = 8 * PROMPT_BYTES  # the longest prompt, with every character escaped, or one large image
_STALLED = 30  # seconds without reading, after which a stream is dropped; its client resumes by number
_SHAPE = "Use POST /api/METHOD, or GET /api/events?sessionId=ID."

log = logging.getLogger(__name__)


def application(sessions: Sessions) -> Starlette:
    app = Starlette(
        routes=[Route("/api/events", _events), Route("/api/{method}", _call, methods=["POST"])],
        exception_handlers={
            404: lambda request, error: failure(Fault("not-found", f"There is no such path. {_SHAPE}")),
            405: lambda request, error: failure(Fault("wrong-verb", _SHAPE)),
        },
    )
    app.state.sessions = sessions
    return app


async def _call(request: Request) -> Response:
    name, envelope = request.path_params["method"], ClientRequest()
    try:
        envelope = await _read(request)
        if name not in METHODS:
            raise Fault("not-found", f"There is no method {headline(name)!r}. Use one of {', '.join(METHODS)}.")
        if envelope.method not in (None, name):
            raise Fault("bad-request", f"The envelope's method is not the path's, which is {name}.")
        shape, handler = METHODS[name]
        if not isinstance(payload := {} if envelope.payload is None else envelope.payload, dict):
            raise Fault("bad-payload", "The payload must be a JSON object.")
        return success(envelope.rpc_id, await handler(request.app.state.sessions, shape.model_validate(payload)))
    except Exception as error:
        return failure(_as_fault(error), envelope.rpc_id)


async def _read(request: Request) -> ClientRequest:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > BODY_BYTES:
            raise Fault("too-large", f"The body is over the limit of {BODY_BYTES:,} bytes.")
    try:
        return msgspec.json.decode(body.decode("utf-8-sig"), type=ClientRequest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Fault("bad-request", f"The body is not a client-request in JSON: {headline(str(error), 200)}") from None


async def _events(request: Request) -> Response:
    query = request.query_params
    # On reconnecting, a client repeats its first URL and adds the header, so the header is the newer.
    after = request.headers.get("last-event-id") or query.get("after") or "0"
    try:
        if not (id := query.get("sessionId")):
            raise Fault("bad-request", _SHAPE)
        session: Client = await request.app.state.sessions.find(id, query.get("cwd"))
        if not (after.isdecimal() and len(after) < 20 and int(after) <= await session.current_seq()):
            raise Fault("bad-request", f"`after` and Last-Event-ID take a sequence number from 0 to {session.seq}.")
    except Exception as error:
        fault = _as_fault(error)
        return failure(fault, status=404 if fault.code == "session-not-found" else 409)
    return EventSourceResponse(_frames(session, int(after)), sep="\n", send_timeout=_STALLED)


async def _frames(session: Client, after: int) -> AsyncIterator[ServerSentEvent]:
    async for batch in session.events(after):
        for event in batch:
            yield ServerSentEvent(encode(event), id=str(event.seq) if event.seq else None)


def _as_fault(error: Exception) -> Fault:
    match error:
        case Fault():
            return error
        case ValidationError():
            return Fault("bad-payload", "; ".join(faults(error)))
        case Refusal() | UsageError():
            return Fault("refused", str(error))
        case ClientDisconnect():
            return Fault("bad-request", "The body was cut short.")
    log.error("A request failed", exc_info=error)
    kind = "" if isinstance(error, HostFault) else f"{type(error).__name__}: "
    return Fault("internal", f"{kind}{str(error).rstrip('.')}. `sisyphus serve --debug FILE` records the details.")
