"""A loopback HTTP server that answers from one function."""

import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wire import events

STREAM = {"content-type": "text/event-stream"}


@dataclass
class Visit:
    method: str
    path: str
    headers: dict  # with names in lower case
    content: bytes

    @property
    def body(self):
        return json.loads(self.content)


def reply_events(api, text="Hi."):
    return [event for part in events(api, text, 900) for event in part if isinstance(event, dict)]


def as_stream(api, text="Hi."):
    named = [(f"event: {one['type']}\n" if "type" in one else "", one) for one in reply_events(api, text)]
    return [f"{name}data: {json.dumps(event)}\n\n".encode() for name, event in named]


@contextlib.contextmanager
def site(answer, tls=None):
    """`answer` takes a Visit, and gives a status, headers, and JSON or an iterable of bytes."""

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            """Keeps the tests' output quiet."""

        def serve(self):
            content = self.rfile.read(int(self.headers.get("content-length", 0)))
            visit = Visit(self.command, self.path, {name.lower(): one for name, one in self.headers.items()}, content)
            server.visits.append(visit)
            status, headers, body = answer(visit)
            if isinstance(body, dict):
                headers, body = {"content-type": "application/json"} | headers, [json.dumps(body).encode()]
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                for piece in body:
                    self.wfile.write(piece)

        do_GET = do_POST = do_DELETE = serve

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.visits, server.url = [], f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
