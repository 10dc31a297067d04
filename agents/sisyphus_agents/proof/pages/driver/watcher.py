"""Notes what goes wrong in a browser's pages, and which requests are under way."""

import time
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec.structs import replace
from playwright.sync_api import BrowserContext, ConsoleMessage, Request, Response, WebError, WebSocket

from sisyphus_agents.proof.pages.visit import BlockedRequest, PageError, Visit
from sisyphus_agents.protocol.text import encodable, headline

Note = TypeVar("Note")
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
_MOST_NOTED = 200  # of each kind
_ABANDONED = "net::ERR_ABORTED"  # as when the page moves on


class Watcher:
    def __init__(self, context: BrowserContext, address: str) -> None:
        self._address = address
        self._errors: list[PageError] = []
        self._console_errors: list[str] = []
        self._failed_requests: list[str] = []
        self._blocked: list[BlockedRequest] = []
        self._has_server_error = False
        self._loading: list[Request] = []
        self._last_request = time.monotonic()
        context.on("weberror", self._on_error)
        context.on("console", self._on_console)
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_finished)
        context.on("requestfailed", self._on_failed)
        context.on("page", lambda page: page.on("websocket", self._on_websocket))

    @property
    def errors(self) -> tuple[PageError, ...]:
        return tuple(self._errors)

    @property
    def quiet_seconds(self) -> float:
        """For how long no request has been under way."""
        return 0.0 if self._loading else time.monotonic() - self._last_request

    def add_to(self, visit: Visit) -> Visit:
        return replace(
            visit,
            errors=self.errors,
            console_errors=tuple(self._console_errors),
            failed_requests=tuple(self._failed_requests),
            has_server_error=self._has_server_error,
            blocked=tuple(self._blocked),
            still_loading=tuple(self.brief(request.url) for request in self._loading[:_MOST_NOTED]),
        )

    def note_error(self, error: PageError) -> None:
        if all(known.text != error.text for known in self._errors):
            _note(self._errors, error)

    def brief(self, text: str) -> str:
        """Return a text on one line, without the app's address, whose port differs from run to run."""
        return headline(encodable(text.replace(self._address, "")), 300)

    def _on_error(self, event: WebError) -> None:
        text = ": ".join(filter(None, [event.error.name, event.error.message]))
        location = event.location
        place = f"{location['url']}:{location['line'] + 1}" if location["url"] else ""
        self.note_error(PageError(self.brief(text), self.brief(place)))

    def _on_console(self, message: ConsoleMessage) -> None:
        is_about_a_request = message.text.startswith("Failed to load resource")
        if message.type == "error" and not is_about_a_request:
            _note(self._console_errors, self.brief(message.text))

    def _on_request(self, request: Request) -> None:
        if request.is_navigation_request() and not request.frame.parent_frame:
            self._loading.clear()  # the browser does not always say that the last page's were dropped
        self._loading.append(request)

    def _on_response(self, response: Response) -> None:
        request = response.request
        if request.resource_type == "eventsource":  # it is meant to stay open
            self._on_finished(request)
        if response.status < 400 or request.url.endswith("/favicon.ico"):
            return
        self._has_server_error |= response.status >= 500
        _note(self._failed_requests, self.brief(f"{request.method} {request.url}: {response.status}"))
        if request.resource_type == "script":
            path = urlsplit(request.url).path
            self.note_error(PageError(self.brief(f"The script {path} did not load: status {response.status}")))

    def _on_finished(self, request: Request) -> None:
        self._last_request = time.monotonic()
        if request in self._loading:
            self._loading.remove(request)

    def _on_failed(self, request: Request) -> None:
        self._on_finished(request)
        if _is_remote(request.url):
            _note(self._blocked, BlockedRequest(self.brief(request.url), request.resource_type))
        elif request.failure != _ABANDONED:
            self._has_server_error |= request.url.startswith(self._address) and "CONNECTION" in str(request.failure)
            _note(self._failed_requests, self.brief(f"{request.method} {request.url}: {request.failure}"))

    def _on_websocket(self, socket: WebSocket) -> None:
        if _is_remote(socket.url):
            _note(self._blocked, BlockedRequest(self.brief(socket.url), "websocket"))


def _note(notes: list[Note], note: Note) -> None:
    if len(notes) < _MOST_NOTED and note not in notes:
        notes.append(note)


def _is_remote(url: str) -> bool:
    parts = urlsplit(url)
    host = parts.hostname or ""
    is_local = host in LOCAL_HOSTS or host.endswith(".localhost")
    return parts.scheme in ("http", "https", "ws", "wss") and not is_local
