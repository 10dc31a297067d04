"""Every configured model behind one door: requests, facts and prices."""

import asyncio
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sisyphus_agents.config.addresses import is_local, without_login
from sisyphus_agents.config.gateways import check_gateway
from sisyphus_agents.config.guests import is_guest, require_program
from sisyphus_agents.config.layers import Config, model_problem
from sisyphus_agents.config.schema import ModelFacts, Provider
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import UsageError
from sisyphus_agents.protocol.messages import Reasoning, Usage, calls_of
from sisyphus_agents.providers import chat, messages, prices, responses
from sisyphus_agents.providers.base import Json, ModelInfo, OnDelta, OnWaste, ProviderError, Reply, Request
from sisyphus_agents.providers.credentials import Credentials
from sisyphus_agents.providers.failures import AccessError, WorkspaceError, check_ending, failure_of
from sisyphus_agents.providers.history import Exchange, repair
from sisyphus_agents.providers.inline_thinking import with_unopened_thinking
from sisyphus_agents.providers.quirks import Quirks, added_headers, quirks_of, tuning, with_output_limit
from sisyphus_agents.providers.reader import StreamReader
from sisyphus_agents.providers.request_fallbacks import with_shorter_replies, without_rejected_fields
from sisyphus_agents.providers.stale_reasoning import StaleReasoning
from sisyphus_agents.providers.streams import Streams
from sisyphus_agents.providers.windows import SMALL, Windows

if TYPE_CHECKING:
    from sisyphus_agents.providers.clients import Client

UNKNOWN_WINDOW = 128_000
LIST_SECONDS = 20
KEPT_ALIVE = 10  # times the allowed silence, for a line that carries nothing but keep-alives
REMOVED = Provider(api="openai-chat", base_url="http://localhost")  # for a model in an old session's log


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
        self._credentials = Credentials(config, trial_keys or {})
        self._windows = Windows()
        self._streams = Streams()
        self._providers = config.settings.providers
        self._clients: dict[str, Client] = {}
        self._opened: list[Client] = []
        self._connecting: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by provider
        self._preparing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # by model
        self._prepared: set[str] = set()
        self._quirks: dict[str, Quirks] = {}
        self._stale = StaleReasoning()

    async def check(self, model: str) -> None:
        """Raises UsageError where a provider lacks a key, a header or a chosen address, or a guest its program."""
        if is_guest(model):
            require_program(self._config.settings, model)
        else:
            await self._access(model.partition("/")[0])

    async def prepare(self, model: str) -> None:
        """Does the slow loading off the event loop. Raises UsageError where the model cannot be used."""
        if problem := model_problem(self._config.settings, model):
            raise UsageError(problem[0].upper() + problem[1:])
        if is_guest(model):
            await self.check(model)
            return
        client = await self._client(model.partition("/")[0])
        async with self._preparing[model]:
            if model not in self._prepared:
                await asyncio.to_thread(self.cost, model, Usage())
                self._prepared.add(model)
            await self._windows.learn(model, self._quirks_of(model).server, client)

    async def stream(self, request: Request, on_delta: OnDelta, on_waste: OnWaste | None = None) -> Reply:
        """One attempt, and a second if a key command's key has expired. Raises only ProviderError."""
        name = request.model.partition("/")[0]
        known = self._knowledge(request.model)

        async def attempt() -> Reply:
            with self._explained(name, self._patience):
                await self.prepare(request.model)
                client = await self._client(name)
            with self._explained(name, self._patience, client):
                return await self._attempt(request, client, on_delta, on_waste)

        try:
            try:
                return await attempt()
            except AccessError as error:
                if not (error.key and self._providers[name].api_key_command):
                    raise
            return await attempt()
        except ProviderError as error:
            self._learn(request, error)
            # Another lane may have met the same refusal a moment earlier.
            if error.kind not in ("transient", "blocked") and known != self._knowledge(request.model):
                raise ProviderError("transient", f"{error} {self._concession(request.model, known[0])}", 0) from None
            raise

    def info(self, model: str) -> ModelInfo:
        quirks = self._quirks_of(model)
        window = min(filter(None, (self._facts(model).context_window, self._windows.of(model))), default=None)
        if window is None and quirks.server in ("ollama", "lmstudio", "llamacpp"):
            window = SMALL  # they load a model with far less than its maker lists
        elif window is None and (listed := self._listing(model)):
            window = listed[1].context_window
        return ModelInfo(window or UNKNOWN_WINDOW, quirks.images)

    def takes_effort(self, model: str) -> bool:
        quirks = self._quirks_of(model)
        return quirks.efforts != () or bool(quirks.budgets) or quirks.thinks_at_effort

    def advice(self, model: str) -> str | None:
        """What the user should change about the server, if anything."""
        return self._windows.advice(model)

    def is_local(self, model: str) -> bool:
        return is_local(self._providers.get(model.partition("/")[0], REMOVED).base_url)

    def cost(self, model: str, usage: Usage) -> float | None:
        return prices.cost(usage, self._facts(model), self._listing(model))

    async def available(self, provider: str) -> list[str]:
        if provider not in self._providers:
            raise ProviderError("fatal", f"No provider is called {provider!r}.")
        with self._explained(provider, LIST_SECONDS):
            client = await self._client(provider)
        with self._explained(provider, LIST_SECONDS, client):
            async with asyncio.timeout(LIST_SECONDS):
                return await client.models()

    async def close(self) -> None:
        self._clients.clear()
        while self._opened:
            await self._opened.pop().close()

    @property
    def _patience(self) -> float:
        return self._config.settings.limits.stall_seconds

    async def _client(self, name: str) -> "Client":
        async with self._connecting[name]:
            if name not in self._clients:
                self._clients[name] = await asyncio.to_thread(self._connect, name, *await self._access(name))
                self._opened.append(self._clients[name])
            return self._clients[name]

    async def _access(self, name: str) -> tuple[str | None, dict[str, str]]:
        check_gateway(self._config, name)
        return await self._credentials.key(name), self._credentials.headers(name)

    def _connect(self, name: str, key: str | None, headers: dict[str, str]) -> "Client":
        from sisyphus_agents.providers.clients import Client

        try:
            return Client(self._providers[name], key, headers, self._patience)
        except UsageError:
            raise
        except Exception as error:  # A bad port, certificate file or cloud sign-in each raises its own kind.
            raise UsageError(f"Cannot set up {name}: {str(error).rstrip('.')}. Check [providers.{name}].") from error

    def _facts(self, model: str) -> ModelFacts:
        return self._config.settings.models.get(model) or ModelFacts()

    def _quirks_of(self, model: str) -> Quirks:
        if model not in self._quirks:
            provider = self._providers.get(model.partition("/")[0])
            self._quirks[model] = quirks_of(model, provider or REMOVED, self._facts(model))
        return self._quirks[model]

    def _quirks_as_sent(self, model: str) -> Quirks:
        return with_output_limit(self._quirks_of(model), self.info(model).window)

    def _listing(self, model: str) -> "prices.Listing | None":
        if is_guest(model):  # it reports its own window and cost
            return None
        name, _, own_name = model.partition("/")
        return prices.listing(own_name, self._providers.get(name, REMOVED), self._quirks_of(model).prices)

    async def _attempt(self, request: Request, client: "Client", on_delta: OnDelta, on_waste: OnWaste | None) -> Reply:
        """Send a request once and read its reply. `on_waste` hears what a reply that broke off has cost."""
        quirks = self._quirks_as_sent(request.model)
        adapter = ADAPTERS[quirks.api]
        steps = repair(self._stale.left_out(request), request.model, quirks)
        body = {"model": request.model.partition("/")[2], "stream": True} | tuning(request, quirks)
        body |= {key: value for key, value in adapter.body(request, steps, quirks).items() if value}
        # "replace" takes out the lone surrogates that undecodable bytes leave behind.
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        size = len(re.sub(rb"[A-Za-z0-9+/]{1000,}", b"", content))  # without images
        # Most chat templates leave earlier thinking out, so it cannot be expected in the server's count.
        thinking = [part for step in steps for part in step.reply if isinstance(part, Reasoning)]
        counted_size = size - sum(len(part.text.encode()) for part in thinking)
        self._windows.check_fit(request, counted_size)
        events = client.events(json.loads(content), added_headers(request, quirks))
        reader = adapter.reader(on_delta)
        try:
            await self._streams.read(events, reader, self._patience * KEPT_ALIVE)
            await self._windows.check_whole(request, counted_size, reader.usage.input, client)
            if reader.cut and reader.usage.input + reader.usage.output >= self._served(request.model) * 0.99:
                check_ending("model_length")  # it was cut because the window is full, so this raises an overflow
        except BaseException:  # Esc too: the host bills what it has begun
            if on_waste and (reader.drafts or reader.usage.input):
                on_waste(_usage(reader, size), reader.cost)
            raise
        reader.usage = _usage(reader, size)
        reply = reader.reply(quirks.api, {call.id for message in request.messages for call in calls_of(message.parts)})
        if self.is_local(request.model):
            reply = replace(reply, parts=with_unopened_thinking(reply.parts))
        return self._stale.marked(reply, request)

    def _served(self, model: str) -> float:
        """The window where it is known and not just assumed."""
        return self._windows.of(model) or self._facts(model).context_window or math.inf

    def _knowledge(self, model: str) -> tuple[Quirks, int]:
        return self._quirks_of(model), len(self._stale)

    def _concession(self, model: str, earlier: Quirks) -> str:
        """Say in a sentence how the next attempt differs from one with the earlier quirks."""
        limit = self._quirks_as_sent(model).max_output
        if limit == with_output_limit(earlier, self.info(model).window).max_output:
            return "Leaving that out."
        return f"Keeping replies within {limit:,} tokens."

    def _learn(self, request: Request, error: ProviderError) -> None:
        """Notes what the error names that the next attempt can do without."""
        sent = self._quirks_as_sent(request.model)
        quirks = without_rejected_fields(sent, request, str(error))
        if not self._facts(request.model).max_output:  # the user's own limit is not ours to lower
            quirks = with_shorter_replies(quirks, str(error))
        if quirks == sent:
            self._stale.learn(request, error)
        else:
            self._quirks[request.model] = quirks

    @contextmanager
    def _explained(self, name: str, patience: float, client: "Client | None" = None) -> Iterator[None]:
        """Turns any failure into a ProviderError that names the provider and holds no key."""
        try:
            yield
        except UsageError as error:
            raise ProviderError("fatal", str(error)) from None
        except Exception as error:
            provider = self._providers[name]
            url = without_login(provider.base_url or (client.url if client else name))
            failure = failure_of(error, url, patience)
            message = f"{provider.title or name}: {failure}"
            if isinstance(failure, AccessError) and failure.key:
                message += f" {self._credentials.remedy(name)}"
                # The key is read again, unless another lane has seen to that already.
                if client and self._clients.get(name) is client:
                    del self._clients[name]
                    self._credentials.forget(name)
            elif isinstance(failure, AccessError):
                message += f" Check the model's name, and that {url} is the right base_url."
            elif isinstance(failure, WorkspaceError):
                header = 'headers = { anthropic-workspace-id = "wrkspc_..." }'
                message += f" Name your workspace in config.toml: under [providers.{name}], add {header}."
            failure.args = (self._config.mask.hide(message),)
            raise failure from None


def _usage(reader: StreamReader, size: int) -> Usage:
    """What the server has not counted is estimated, so that budget and summaries still work."""
    usage, made = reader.usage, sum(len(draft.text) for draft in reader.drafts.values()) // 4
    if not usage.input:
        return Usage(size // 4, made)
    return usage if reader.ended else replace(usage, output=max(usage.output, made))
