"""The context window that a server really gives a model, and whether a request was cut to fit it."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from sisyphus_agents.protocol.data import Data
from sisyphus_agents.providers.base import ProviderError, Request

if TYPE_CHECKING:
    from sisyphus_agents.providers.clients import Client

SMALL = 32_000  # below it an agent has little room beside its prompt and tools
ASK_SECONDS, LOAD_SECONDS = 3, 300
FRESH_SECONDS = 5  # a small window is asked for again after that, as the user may have raised it
_BYTES_PER_TOKEN = 4.5  # on the high side, so that nothing which fits is refused
_REPLY_TOKENS = 1000  # a reply that outgrows the window pushes the prompt out of it too
_TOO_MANY_BYTES_PER_TOKEN = 7  # no tokenizer packs a prompt with its tools that tightly
_REMEDIES = {
    "ollama": "Start Ollama with OLLAMA_CONTEXT_LENGTH=64000, or raise the context length in its settings.",
    "lmstudio": "Load the model in LM Studio with a context length of 64000 or more.",
    "llamacpp": "Start llama-server with --ctx-size 64000 or more.",
}
_REMEDY = "Raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), or choose another model."


class Served(Data, frozen=True):
    server: str  # a key of _SOURCES, or "local" for one of unknown make
    window: int | None
    at: float

    @property
    def remedy(self) -> str:
        return _REMEDIES.get(self.server, _REMEDY)


class Windows:
    def __init__(self) -> None:
        self._served: dict[str, Served] = {}
        self._asked_loaded: set[str] = set()

    def of(self, model: str) -> int | None:
        return served.window if (served := self._served.get(model)) else None

    def advice(self, model: str) -> str | None:
        if (window := self.of(model)) and window < SMALL:
            small = f"{model} has a window of {window:,} tokens, which is too little for most work."
            return f"{small} {self._served[model].remedy}"
        return None

    async def learn(self, model: str, server: str, client: "Client") -> None:
        known = self._served.get(model)
        if server and (not known or (self.advice(model) and time.monotonic() - known.at > FRESH_SECONDS)):
            await self._ask(model, server, client)

    def check_fit(self, request: Request, size: int) -> None:
        """Before `size` bytes of text are sent. Other servers refuse what does not fit, but Ollama drops part of it."""
        served = self._served.get(request.model)
        tokens = size / _BYTES_PER_TOKEN + _REPLY_TOKENS
        if served and served.server == "ollama" and served.window and tokens > served.window:
            raise self._too_long(request, served.window)

    async def check_whole(self, request: Request, size: int, counted: int, client: "Client") -> None:
        """Raise an overflow if the server's count of input tokens shows that it silently cut the request.

        Where its window is unknown, far too few tokens for `size` bytes give that away, and tell the window.
        """
        model = request.model
        if not (served := self._served.get(model)) or served.server == "list":
            return
        if not served.window and served.server != "local" and model not in self._asked_loaded:
            self._asked_loaded.add(model)  # some servers can tell only once a request has loaded the model
            served = await self._ask(model, served.server, client)
        if served.window and counted >= served.window * 0.99:
            raise self._too_long(request, served.window)
        if not served.window and counted >= 1000 and size / counted > _TOO_MANY_BYTES_PER_TOKEN:
            is_power_of_two = abs(counted / 2 ** round(math.log2(counted)) - 1) < 0.005
            if is_power_of_two or served.server == "ollama":
                self._served[model] = Served(served.server, counted, time.monotonic())
                raise self._too_long(request, counted)

    def _too_long(self, request: Request, window: int) -> ProviderError:
        said = f"The request does not fit the server's window of {window:,} tokens, and would be answered in part."
        said += f" {self._served[request.model].remedy}"
        fixed = len(msgspec.json.encode((request.system, request.tools))) / _BYTES_PER_TOKEN
        if fixed < window * 0.75:
            return ProviderError("overflow", said)
        del self._served[request.model]  # a shorter history cannot help, so the user must raise it
        return ProviderError("fatal", said)

    async def _ask(self, model: str, server: str, client: "Client") -> Served:
        names = list(_SOURCES) if server == "local" else [server]
        answers = await asyncio.gather(*(_answer(name, client, model.partition("/")[2]) for name in names))
        told = ((name, window) for name, window in zip(names, answers, strict=True) if window)
        teller, window = next(told, (server, None))
        self._served[model] = Served(teller, window, time.monotonic())
        return self._served[model]


async def _answer(server: str, client: "Client", name: str) -> int | None:
    try:
        window = await _SOURCES[server](client, name)
    except (LookupError, TypeError, AttributeError):  # no answer, or one of another shape
        return None
    return window if isinstance(window, int) and window >= 256 else None


async def _ollama(client: "Client", name: str) -> Any:
    """It sizes the window as it loads a model, and a request with no prompt loads one."""

    async def loaded() -> Any:
        rows = (await client.lookup("/api/ps", ASK_SECONDS))["models"]
        return next((row for row in rows if row["name"].lower() in (name.lower(), f"{name.lower()}:latest")), None)

    if not (row := await loaded()):
        await client.lookup("/api/generate", LOAD_SECONDS, {"model": name, "stream": False})
        row = await loaded()
    return row["context_length"]


async def _lmstudio(client: "Client", name: str) -> Any:
    return _row(await client.lookup("/api/v0/models", ASK_SECONDS), name)["loaded_context_length"]


async def _llamacpp(client: "Client", name: str) -> Any:
    props = await client.lookup(f"/props?model={quote(name)}&autoload=false", ASK_SECONDS)
    return props["default_generation_settings"]["n_ctx"]


async def _list(client: "Client", name: str) -> Any:
    """OpenRouter's and vLLM's. OpenRouter leaves variants such as `:nitro` out."""
    listing = await client.lookup("/v1/models", ASK_SECONDS)
    row = _row(listing, name) or _row(listing, name.partition(":")[0])
    return row.get("max_model_len") or row.get("context_length")


def _row(listing: Any, name: str) -> Any:
    return next((row for row in listing["data"] if row["id"] == name), None)


_SOURCES: dict[str, Callable[["Client", str], Awaitable[Any]]] = {
    "ollama": _ollama,
    "lmstudio": _lmstudio,
    "llamacpp": _llamacpp,
    "list": _list,
}
