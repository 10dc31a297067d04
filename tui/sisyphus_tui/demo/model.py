"""A Chat Completions server that plays a script."""

import json
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
_PIECE, _PIECE_SECONDS = 6, 0.035
_OVER = {"text": "The script ends here. Run `sisyphus` in a project of your own to go on with a real model."}


class ScriptedModel(ThreadingHTTPServer):
    """Each agent's replies come in order. One with `about` belongs to the lane whose brief says that, and one
    with `needs` is held back, with the next of `meanwhile` said instead, until the conversation holds those."""

    daemon_threads = True

    def __init__(self, replies: list[Json], pace: float) -> None:
        super().__init__(("127.0.0.1", 0), _Exchange)
        self.url, self.pace = f"http://127.0.0.1:{self.server_port}/v1", pace
        self._replies, self._lock = list(replies), threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """A cancelled lane hangs up, and nothing may be printed over the screen."""

    def reply_to(self, request: Json) -> Json:
        said = json.dumps(request["messages"][1:])
        with self._lock:
            own = (one for one in self._replies if one["agent"] == request["model"] and one.get("about", "") in said)
            if not (reply := next(own, None)):
                return _OVER
            if not all(words in said for words in reply.get("needs", ())):
                waits = reply["meanwhile"]
                return {"text": waits.pop(0) if len(waits) > 1 else waits[0]}
            self._replies.remove(reply)
            return reply


class _Exchange(BaseHTTPRequestHandler):
    server: ScriptedModel

    def log_message(self, format: str, *args: object) -> None:
        """Nothing may be printed over the screen."""

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.reply_to(json.loads(content))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        time.sleep(reply.get("pause", 0.4) * self.server.pace)
        for delta in _deltas(reply):
            self._send({"choices": [{"index": 0, "delta": delta}]})
            time.sleep(_PIECE_SECONDS * self.server.pace)
        usage = {"prompt_tokens": len(content) // 4, "completion_tokens": len(json.dumps(reply)) // 4}
        ending = "tool_calls" if "calls" in reply else "stop"
        self._send({"choices": [{"index": 0, "delta": {}, "finish_reason": ending}], "usage": usage})

    def _send(self, chunk: Json) -> None:
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())


def _deltas(reply: Json) -> Iterator[Json]:
    text = reply.get("text", "")
    for start in range(0, len(text), _PIECE):
        yield {"content": text[start : start + _PIECE]}
    for index, call in enumerate(reply.get("calls", ())):
        arguments = {name: value for name, value in call.items() if name != "tool"}
        function = {"name": call["tool"], "arguments": json.dumps(arguments)}
        yield {"tool_calls": [{"index": index, "id": f"call_{time.monotonic_ns()}", "function": function}]}
