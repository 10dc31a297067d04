"""JSON-RPC with a child process, framed as the Language Server Protocol asks."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import msgspec

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline

Json = dict[str, Any]
_MESSAGE_BYTES = 64_000_000
SHAPE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)  # from reading an odd message
_ASK_AGAIN = (-32800, -32801, -32802)  # the server dropped the request, as the files changed under it


class ServerError(Refusal):
    """The server is gone, or would not answer. The message is a sentence that starts with its name."""


class LspConnection:
    """`hear` is given the server's notifications and requests, and returns the answer to the latter."""

    def __init__(self, name: str, process: asyncio.subprocess.Process, hear: Callable[[str, Any], Any]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._name, self._process, self._hear, self._stdin = name, process, hear, process.stdin
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._complaint = b""
        self._listening = asyncio.create_task(self._listen(process.stdout, process.stderr))

    @property
    def alive(self) -> bool:
        """False as soon as the server hangs up, which is before its process has been collected."""
        return not self._stdin.is_closing()

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Any:
        for attempt in range(5):
            await asyncio.sleep(0.1 * attempt)
            id = next(self._ids)
            answer = self._waiting[id] = asyncio.get_running_loop().create_future()
            self._send({"id": id, "method": method, "params": params})
            try:
                await self.until(answer)
            finally:
                del self._waiting[id]
                if not answer.done():
                    self.notify("$/cancelRequest", {"id": id})
            if not (error := answer.result().get("error")):
                return answer.result().get("result")
            if error.get("code") not in _ASK_AGAIN:
                break
        raise ServerError(f"{self._name} refused {method}: {headline(str(error.get('message')), 300)}")

    async def until(self, future: asyncio.Future[Any]) -> None:
        """Raises ServerError if the server ends first."""
        await asyncio.wait([future, self._listening], return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            raise ServerError(self._listening.result())

    async def close(self) -> None:
        self._stop()
        await asyncio.wait([self._listening], timeout=5)

    def _stop(self) -> None:
        self._stdin.close()
        with contextlib.suppress(ProcessLookupError):
            self._process.terminate()  # its supervisor then ends the whole tree

    def _send(self, message: Json) -> None:
        if not self._stdin.is_closing():
            body = msgspec.json.encode({"jsonrpc": "2.0"} | message)
            self._stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _listen(self, stdout: asyncio.StreamReader, stderr: asyncio.StreamReader) -> str:
        """Ends with the server, and says why."""
        draining = asyncio.create_task(self._drain(stderr))
        try:
            while True:
                self._take(await _read(stdout))
        except (asyncio.IncompleteReadError, OSError):
            how = "stopped"
        except (asyncio.LimitOverrunError, msgspec.DecodeError, *SHAPE_ERRORS):
            how = "does not speak the Language Server Protocol"
        self._stop()
        while await stdout.read(65_536):
            continue
        await asyncio.gather(draining, self._process.wait())
        said = headline(self._complaint.decode(errors="replace"), 300)
        return f"{self._name} {how}{f' ({said})' if said else ''}."

    async def _drain(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(65_536):
            self._complaint = (self._complaint + data)[:2_000]

    def _take(self, message: Json) -> None:
        if "method" in message:
            result = self._hear(message["method"], message.get("params"))
            if "id" in message:
                self._send({"id": message["id"], "result": result})
        elif (answer := self._waiting.get(message["id"])) and not answer.done():
            answer.set_result(message)


async def _read(stream: asyncio.StreamReader) -> Json:
    head = await stream.readuntil(b"\r\n\r\n")
    size = int(head.lower().partition(b"content-length:")[2].split()[0])
    if size > _MESSAGE_BYTES:
        raise ValueError("too large")
    return msgspec.json.decode(await stream.readexactly(size), type=Json)
