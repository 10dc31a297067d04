"""Every configured model behind one door: requests, facts and prices."""

import asyncio
import json
import re
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager

from msgspec.structs import replace

from sisyphus_agents.config.keys import check_key, find_key
from sisyphus_agents.config.layers import Config, model_problem
from sisyphus_agents.config.schema import ModelFacts, Provider
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.messages import Message, Reasoning, Usage, calls_of
from sisyphus_agents.providers import chat, messages, prices, responses
from sisyphus_agents.providers.base import Json, ModelInfo, OnDelta, ProviderError, Reply, Request
from sisyphus_agents.providers.clients import Client, connect
from sisyphus_agents.providers.failures import AccessError, classify
from sisyphus_agents.providers.history import Exchange, repair
from sisyphus_agents.providers.quirks import Quirks, quirks_of, tuning
from sisyphus_agents.providers.reader import StreamReader
from sisyphus_agents.providers.request_fallbacks import conceded

UNKNOWN_WINDOW = 128_000
LIST_SECONDS = 20
TRAILER_SECONDS = 3  # for the usage that follows a reply's ending
REMOVED = Provider(api="openai-chat", base_url="http://localhost")  # for a model in an old session's log
STALE_REASONING = re.compile(r"signature|encrypted.content", re.IGNORECASE)


class Adapter(Data, frozen=True):
    body: Callable[[Request, list[Exchange], Quirks], Json]
    reader: Callable[[OnDelta], StreamReader]


ADAPTERS = {
    "openai-chat": Adapter(chat.body, chat.ChatStream),
    "openai-responses": Adapter(responses.body, responses.ResponsesStream),
    "anthropic": Adapter(messages.body, messages.MessagesStream),
}


class Models:
    def __init__(self, config: Config, trial_keys: dict[str, str] | None = None) -> None:
        """`trial_keys`, by provider, are tried in place of the saved ones."""
        self._config = config
        self._trial_keys = trial_keys or {}
        self._providers = config.settings.providers
        self._clients: dict[str, Client] = {}
        self._opened: list[Client] = []
        self._refused: set[str] = set()  # providers whose key is read again, as the user may have mended it
        self._connecting = asyncio.Lock()
        self._prepared: set[str] = set()
        self._quirks: dict[str, Quirks] = {}
        self._stale: set[str] = set()  # reasoning that its own provider no longer takes

    async def check(self, model: str) -> None:
        """Raises UsageError where there is no key for the model. Loads no SDK."""
        await asyncio.to_thread(self._key, model.partition("/")[0])

    async def prepare(self, model: str) -> None:
        """Does the slow loading off the event loop. Raises UsageError where the model cannot be used."""
        if problem := model_problem(self._config.settings, model):
            raise UsageError(problem[0].upper() + problem[1:])
        await self._client(model.partition("/")[0])
        if model not in self._prepared:
            await asyncio.to_thread(self.cost, model, Usage())
            self._prepared.add(model)

    async def stream(self, request: Request, on_delta: OnDelta) -> Reply:
        """One attempt. Raises only ProviderError."""
        name = request.model.partition("/")[0]
        patience = self._config.settings.limits.stall_seconds
        known = self._knowledge(request.model)
        try:
            with self._explained(name, patience):
                await self.prepare(request.model)
                return await self._attempt(request, self._clients[name], on_delta, patience)
        except ProviderError as error:
            self._learn(request, error)
            # Another lane may have met the same refusal a moment earlier.
            if error.kind in ("fatal", "rejected") and known != self._knowledge(request.model):
                raise ProviderError("transient", f"{error} Leaving that out.", 0) from None
            raise

    def info(self, model: str) -> ModelInfo:
        window = self._facts(model).context_window
        if window is None and (listed := self._listing(model)):
            window = listed[1].context_window
        return ModelInfo(window or UNKNOWN_WINDOW, self._quirks_of(model).images)

    def cost(self, model: str, usage: Usage) -> float | None:
        return prices.cost(usage, self._facts(model), self._listing(model))

    async def available(self, provider: str) -> list[str]:
        if provider not in self._providers:
            raise ProviderError("fatal", f"No provider is called {provider!r}.")
        with self._explained(provider, LIST_SECONDS):
            client = await self._client(provider)
            return await asyncio.wait_for(client.models(), LIST_SECONDS)

    async def close(self) -> None:
        self._clients.clear()
        while self._opened:
            await self._opened.pop().sdk.close()

    async def _client(self, name: str) -> Client:
        if name in self._clients and name not in self._refused:
            return self._clients[name]
        async with self._connecting:
            if name not in self._clients or name in self._refused:
                self._clients[name] = await asyncio.to_thread(self._connect, name)
                self._opened.append(self._clients[name])
                self._refused.discard(name)
            return self._clients[name]

    def _key(self, name: str) -> str | None:
        provider = self._providers[name]
        if key := self._trial_keys.get(name) or find_key(self._config.places, name, provider):
            self._config.mask.add(key)
            check_key(name, key)
        elif provider.api_key_env:
            raise UsageError(
                f"There is no key for {provider.title or name}. Set {provider.api_key_env}, "
                f'or add the line {name} = "KEY" to {self._config.places.key_file}.'
            )
        return key

    def _connect(self, name: str) -> Client:
        provider, key = self._providers[name], self._key(name)
        try:
            return connect(provider, key)
        except Exception as error:  # A bad port, proxy or certificate setting each raises its own kind.
            raise UsageError(f"Cannot set up {provider.base_url}: {error}. Check base_url and any proxy.") from error

    def _facts(self, model: str) -> ModelFacts:
        return self._config.settings.models.get(model) or ModelFacts()

    def _quirks_of(self, model: str) -> Quirks:
        if model not in self._quirks:
            provider = self._providers.get(model.partition("/")[0])
            self._quirks[model] = quirks_of(model, provider or REMOVED, self._facts(model))
        return self._quirks[model]

    def _listing(self, model: str) -> "prices.Listing | None":
        name, _, own_name = model.partition("/")
        return prices.listing(own_name, self._providers.get(name, REMOVED), self._quirks_of(model).prices)

    async def _attempt(self, request: Request, client: Client, on_delta: OnDelta, patience: float) -> Reply:
        quirks = self._quirks_of(request.model)
        adapter = ADAPTERS[quirks.api]
        steps = repair(map(self._without_stale, request.messages), request.model, quirks)
        body = {"model": request.model.partition("/")[2], "stream": True} | tuning(request, quirks)
        body |= {key: value for key, value in adapter.body(request, steps, quirks).items() if value}
        # "replace" takes out the lone surrogates that undecodable bytes leave behind.
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        reader, now = adapter.reader(on_delta), asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(patience) as silence, aclosing(client.events(json.loads(content))) as events:
                async for event in events:
                    reader.read(event)
                    silence.reschedule(now() + (min(patience, TRAILER_SECONDS) if reader.ended else patience))
        except Exception as error:
            # A line that breaks or falls silent after the reply's end costs nothing.
            if not reader.ended or isinstance(error, ProviderError) or getattr(error, "body", None):
                raise
        if not reader.ended:
            raise ProviderError("transient", "The stream stopped before the reply's end.")
        if not reader.usage.input:
            reader.usage = _estimate(content, reader)
        return reader.reply(quirks.api, {call.id for message in request.messages for call in calls_of(message.parts)})

    def _without_stale(self, message: Message) -> Message:
        stale = self._stale and self._stale & _reasoning_marks(message)
        return replace(message, model="") if stale else message

    def _knowledge(self, model: str) -> tuple[Quirks, int]:
        return self._quirks_of(model), len(self._stale)

    def _learn(self, request: Request, error: ProviderError) -> None:
        """Notes what the error names that the next attempt can do without."""
        quirks = self._quirks_of(request.model)
        self._quirks[request.model] = conceded(quirks, request, str(error))
        if self._quirks[request.model] == quirks and error.kind != "transient" and STALE_REASONING.search(str(error)):
            own = (message for message in request.messages if message.model == request.model)
            self._stale |= {mark for message in own for mark in _reasoning_marks(message)}

    @contextmanager
    def _explained(self, name: str, patience: float) -> Iterator[None]:
        """Turns any failure into a ProviderError that names the provider and holds no key."""
        try:
            yield
        except UsageError as error:
            raise ProviderError("fatal", str(error)) from None
        except Exception as error:
            provider = self._providers[name]
            failure = _failure(error, provider.base_url, patience)
            message = f"{provider.title or name}: {failure}"
            if isinstance(failure, AccessError) and failure.key:
                self._refused.add(name)
                variable = provider.api_key_env or f"the api_key_env of [providers.{name}]"
                message += f" Check the key in {variable}, or the saved one."
            elif isinstance(failure, AccessError):
                message += f" Check the model's name, and that {provider.base_url} is the right base_url."
            message = self._config.mask.hide(message)
            raise ProviderError(failure.kind, message, failure.retry_after) from None


def _failure(error: Exception, url: str, patience: float) -> ProviderError:
    if isinstance(error, ProviderError):
        return error
    if isinstance(error, TimeoutError):
        return ProviderError("transient", f"The server was silent for {patience:g} s.")
    # Both SDKs' errors have these attributes, and only one SDK may be loaded.
    response, body = getattr(error, "response", None), getattr(error, "body", None)
    if response is not None and response.status_code != 200:
        return classify(response.status_code, body, response.headers)
    if body:
        return classify(None, body)
    cause = error.__cause__ or error
    if type(cause).__name__ in ("ConnectError", "ConnectTimeout", "ProxyError"):
        return ProviderError("transient", f"Cannot connect to {url}. Check that the server is up and can be reached.")
    return ProviderError("transient", f"The reply was broken off or garbled ({type(cause).__name__}).")


def _reasoning_marks(message: Message) -> set[str]:
    return {repr(part.native) for part in message.parts if isinstance(part, Reasoning) and part.native}


def _estimate(content: bytes, reader: StreamReader) -> Usage:
    """For a server that reports no usage, so that budget and summaries still work."""
    text = re.sub(rb"[A-Za-z0-9+/]{1000,}", b"", content)  # without images
    return Usage(len(text) // 4, sum(len(draft.text) for draft in reader.drafts.values()) // 4)
