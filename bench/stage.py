"""What the app's benchmarks share: a scratch project, a model that streams at a set pace, and a timed terminal."""

import contextlib
import json
import os
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

CHUNK_BYTES, CHUNKS_PER_SECOND = 20, 200
PATIENCE = 60
# Each is typed once, and appears nowhere else on the screen.
PROBES = [chr(code) for code in range(0x531, 0x557)] + [chr(code) for code in range(0x561, 0x587)]


class PacedModel(ThreadingHTTPServer):
    """`answer(request)` gives text or a list of (tool, arguments)."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.answer = lambda request: "Done."
        self.arrivals, self.last_chunk_due, self.pace = [], 0.0, CHUNKS_PER_SECOND
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Exchange(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        """Keeps the figures alone on the screen."""

    def do_POST(self):
        content = self.rfile.read(int(self.headers["content-length"]))
        self.server.arrivals.append((began := time.monotonic(), len(content)))
        reply = self.server.answer(json.loads(content))
        opening, chunks, ending = (_as_messages if self.path.endswith("/messages") else _as_chat)(reply)
        self.server.last_chunk_due = began + (len(chunks) - 1) / self.server.pace
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self._send(*opening)
            for number, chunk in enumerate(chunks):
                time.sleep(max(0, began + number / self.server.pace - time.monotonic()))
                self._send(chunk)
            self._send(*ending)

    def _send(self, *events):
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def _pieces(text):
    return [text[at : at + CHUNK_BYTES] for at in range(0, len(text), CHUNK_BYTES)]


def _as_chat(reply):
    """The events before the paced ones, the paced ones, and those after them."""
    if isinstance(reply, str):
        deltas = [{"content": piece} for piece in _pieces(reply)]
    else:
        functions = ({"name": name, "arguments": json.dumps(arguments)} for name, arguments in reply)
        deltas = [{"tool_calls": [{"index": n, "id": f"c{n}", "function": one} for n, one in enumerate(functions)]}]
    ending = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    return [], [{"choices": [{"delta": delta}]} for delta in deltas], [ending]


def _as_messages(text):
    """The same for Anthropic's API, with text alone."""
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    deltas = ({"type": "text_delta", "text": piece} for piece in _pieces(text))
    chunks = [{"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas]
    return [start], chunks, [{"type": "message_stop"}]


class Stage:
    def __init__(self, root, config=""):
        self.repo, self.home, self.model = root / "repo", root / "home", PacedModel()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "SISYPHUS_HOME": str(self.home), "LANG": "C.UTF-8"}
        self.env |= {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        for folder in (self.repo, self.home):
            folder.mkdir()
        url = f"http://127.0.0.1:{self.model.server_port}/v1"
        provider = f'[providers.local]\napi = "openai-chat"\nbase_url = "{url}"\n[agents.explore]\nmodel = "local/lane"'
        (self.home / "config.toml").write_text(f'model = "local/main"\n{config}\n{provider}\n')
        subprocess.run(["git", "init", "-q"], cwd=self.repo, env=self.env, check=True)


@contextlib.contextmanager
def stage(config=""):
    with tempfile.TemporaryDirectory(prefix="bench-") as root:
        made = Stage(Path(root).resolve(), config)
        yield made
        made.model.shutdown()


class App:
    """The real command in a 160x48 pseudo-terminal."""

    def __init__(self, stage, *args):
        self._terminal, inner = os.openpty()
        termios.tcsetwinsize(inner, (48, 160))
        self.launched, self._unread = time.monotonic(), b""
        command = ["setsid", "--ctty", Path(sys.executable).with_name("sisyphus-tui"), *args]
        self._child = subprocess.Popen(command, cwd=stage.repo, env=stage.env, stdin=inner, stdout=inner, stderr=inner)
        self.process = psutil.Process(self._child.pid)
        os.close(inner)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.terminate()
        with contextlib.suppress(OSError):  # the terminal closes
            while True:
                self._read(1)
        self._child.wait()
        os.close(self._terminal)

    def type(self, text):
        os.write(self._terminal, text.encode())
        return time.monotonic()

    def see(self, text):
        """When the text was next drawn."""
        deadline = time.monotonic() + PATIENCE
        while (at := self._unread.find(text.encode())) < 0:
            assert time.monotonic() < deadline, f"never drew {text!r}"
            self._unread = self._unread[-200:]
            self._read(1)
        self._unread = self._unread[at + 1 :]
        return time.monotonic()

    def idle(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._read(left)
        self._unread = b""

    def first_echo(self):
        """Seconds from launch until a key, typed as soon as the app has the terminal, is drawn."""
        while termios.tcgetattr(self._terminal)[3] & termios.ECHO:
            time.sleep(0.002)
        self.type("ß")
        return self.see("ß") - self.launched

    def echoes(self, count=None, gap=0.1):
        """The 95th percentile and the longest of the keys' delays, in milliseconds."""
        delays = []
        for key in PROBES[:count]:
            self.idle(gap)
            typed = self.type(key)
            delays.append((self.see(key) - typed) * 1000)
        self.type("\x15")
        return statistics.quantiles(delays, n=20, method="inclusive")[-1], max(delays)

    def usage(self):
        """CPU seconds and resident megabytes, with those of its children."""
        family = [self.process, *self.process.children(recursive=True)]
        return sum(sum(one.cpu_times()[:4]) for one in family), sum(one.memory_info().rss for one in family) / 1e6

    def _read(self, seconds):
        if select.select([self._terminal], [], [], seconds)[0]:
            self._unread += os.read(self._terminal, 1 << 16)


def report(measure, runs=3):
    """Prints the median of each figure that `measure` gives, after a run that is not counted."""
    samples = [measure() for _ in range(runs + 1)][1:]
    medians = {name: statistics.median(sample[name] for sample in samples) for name in samples[0]}
    for name, value in medians.items():
        print(f"{value:10.1f}  {name}")
    return medians
