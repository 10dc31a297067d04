"""A scripted model on loopback that speaks all three APIs, and refuses the histories that real servers refuse."""

import json
import sys
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.wire import Call, events, history_fault

APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}


@dataclass
class Failure:
    status: int
    message: str
    code: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Cut:
    """The reply without its ending; then the server hangs up, or if `silent` says no more until it closes."""

    reply: Any
    silent: bool = False


@dataclass
class Garbled:
    """The reply with an event in it that is not JSON."""

    reply: Any


@dataclass
class Truncated:
    """The reply, ended by the token limit."""

    reply: Any


@dataclass
class Raw:
    """These events as they are: dicts as JSON, and strings as the data itself."""

    events: list


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments))


@dataclass
class Request:
    body: dict
    headers: dict  # with names in lower case

    @property
    def tools(self):
        return {tool.get("name") or tool["function"]["name"] for tool in self.body.get("tools", ())}

    @property
    def text(self):
        """All but the tools, as JSON."""
        return json.dumps(self.body | {"tools": None}, ensure_ascii=False)

    @property
    def news(self):
        """What came since the model last spoke, as JSON."""
        fresh = []
        for item in self.body.get("messages") or self.body["input"]:
            if item.get("role") == "assistant" or item.get("type") in ("function_call", "reasoning"):
                fresh = []
            elif item.get("role") != "system":
                fresh.append(item.get("content") or item.get("output"))
        return json.dumps(fresh, ensure_ascii=False)


class Model:
    def __init__(self):
        self.faults = []
        self.closing = threading.Event()
        self.pages = {}  # by path, a server's own endpoints: JSON, or a function that gives it
        self._scripts = {}
        self._requests = defaultdict(list)
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Exchange)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, name, *replies, then="Done."):
        """A reply is text, a call, a list of those, one of the classes above, or a function of the request."""
        self._scripts[name] = (deque(replies), then)

    def asked(self, name="main"):
        return list(self._requests[name])

    def forget(self):
        self._requests.clear()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, api, request):
        if fault := history_fault(api, request.body):
            self.faults.append(fault)
            return Failure(400, fault)
        with self._lock:
            self._requests[request.body["model"]].append(request)
            waiting, then = self._scripts.get(request.body["model"], ((), "Done."))
            reply = waiting.popleft() if waiting else then
        while callable(reply):
            reply = reply(request)
        return reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            self.model.faults.append(f"a script failed: {sys.exception()!r}")


class _Exchange(BaseHTTPRequestHandler):
    def log_message(self, *_):
        """Keeps the tests' output quiet."""

    def do_GET(self):
        if (page := self.server.model.pages.get(self.path.partition("?")[0])) is not None:
            self._json(200, page() if callable(page) else page)
        elif self.path.partition("?")[0] == "/v1/models":
            self._json(200, {"data": [{"id": name} for name in self.server.model._scripts], "has_more": False})
        else:
            self._refuse(Failure(404, "no such path"))

    def do_POST(self):
        model, content = self.server.model, self.rfile.read(int(self.headers["content-length"]))
        if len(content) < int(self.headers["content-length"]):  # the client was killed in mid-request
            return
        if self.path in model.pages:
            self.do_GET()
            return
        request = Request(json.loads(content), {name.lower(): value for name, value in self.headers.items()})
        api, tokens = APIS.get(self.path), len(content) // 4
        match model._reply_to(api, request) if api else Failure(404, "no such path"):
            case Failure() as failure:
                self._refuse(failure)
            case Raw(given):
                self._stream(given)
            case Cut(reply, silent):
                self._stream(events(api, reply, tokens)[0])
                model.closing.wait(None if silent else 0)
            case Garbled(reply):
                body, ending = events(api, reply, tokens)
                self._stream([*body, '{"broken', *ending])
            case Truncated(reply):
                self._stream(*events(api, reply, tokens, truncated=True))
            case reply:
                self._stream(*events(api, reply, tokens))

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _json(self, status, body, headers=None):
        self._begin(status, {"content-type": "application/json", **(headers or {})})
        self.wfile.write(json.dumps(body).encode())

    def _refuse(self, failure):
        self._json(failure.status, {"error": {"message": failure.message, "code": failure.code}}, failure.headers)

    def _stream(self, body, ending=()):
        self._begin(200, {"content-type": "text/event-stream"})
        name = None
        for event in (*body, *ending):
            name, data = (name, event) if isinstance(event, str) else (event.get("type"), json.dumps(event))
            self.wfile.write(((f"event: {name}\n" if name else "") + f"data: {data}\n\n").encode())
