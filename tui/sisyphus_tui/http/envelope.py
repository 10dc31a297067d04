"""The envelope around every request and answer."""

import json
from typing import Any, Literal

import msgspec
from starlette.responses import Response

RpcId = str | int | None
# Once a request has reached its method, the envelope alone tells how it went, and the status is 200.
_STATUS = {
    "bad-request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not-found": 404,
    "wrong-verb": 405,
    "too-large": 413,
    "internal": 500,
}


class ClientRequest(msgspec.Struct, rename="camel"):
    type: Literal["client-request"] = "client-request"
    rpc_id: RpcId = None
    method: str | None = None
    payload: Any = None


class Fault(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def encode(value: object) -> str:
    """In ASCII, so that no character in it can end a line of a stream."""
    return json.dumps(msgspec.to_builtins(value), separators=(",", ":"))


def success(rpc_id: RpcId, value: object) -> Response:
    return _response(rpc_id, {"ok": True, "value": value}, 200)


def failure(fault: Fault, rpc_id: RpcId = None, status: int = 200) -> Response:
    """`status` is for a fault that has none of its own."""
    error = {"code": fault.code, "message": str(fault)}
    return _response(rpc_id, {"ok": False, "error": error}, _STATUS.get(fault.code, status))


def _response(rpc_id: RpcId, result: object, status: int) -> Response:
    body = encode({"type": "server-response", "rpcId": rpc_id, "result": result})
    return Response(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None, "application/json")
