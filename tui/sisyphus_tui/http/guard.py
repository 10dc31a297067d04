"""Lets in only a local client that has the token."""

import hmac
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from sisyphus_tui.http.envelope import Fault, failure

# Any port, since a tunnel may change it. It is the name that gives away a page which has rebound its DNS.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        fault = self._objection(Headers(scope=scope))
        await (failure(fault) if fault else self._app)(scope, receive, send)

    def _objection(self, headers: Headers) -> Fault | None:
        host = headers.get("host", "").lower()
        if not _LOOPBACK.fullmatch(host):
            return Fault("forbidden", "The Host header must name 127.0.0.1 or localhost.")
        if any(origin.lower() != f"http://{host}" for origin in headers.getlist("origin")):
            return Fault("forbidden", "Requests from another origin are refused.")
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(token.strip().encode(), self._token):
            return Fault("unauthorized", "Send `Authorization: Bearer TOKEN`, with the token that the server printed.")
        return None
