import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Visit)
        self.pages, self.visits, self.closing = {}, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def put(self, path, body=b"", kind="text/html", status=200, **headers):
        """With None for a body, the page never ends."""
        self.pages[path] = status, {"Content-Type": kind} | headers, body.encode() if isinstance(body, str) else body
        return self.url + path

    def handle_error(self, request, client_address):
        """A client may hang up on a page that is too large."""


class Visit(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append((self.path, dict(self.headers)))
        status, headers, body = self.server.pages.get(self.path.partition("?")[0], (404, {}, b"Nothing here."))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if body is None:
            self.server.closing.wait()
        else:
            self.wfile.write(body)

    def log_message(self, *args):
        """Keeps the test's output clean."""


@pytest.fixture
def site():
    site = Site()
    threading.Thread(target=site.serve_forever, args=(0.02,), daemon=True).start()
    yield site
    site.closing.set()
    site.shutdown()
    site.server_close()


@pytest.fixture
def results(harness):
    """Runs a turn of these replies, and gives the results of its calls."""

    async def results(*replies):
        from sisyphus_agents.protocol.events import ToolFinished

        harness.script("main", *replies)
        await harness.turn(permissions="full")
        return harness.last.all(ToolFinished)

    return results
