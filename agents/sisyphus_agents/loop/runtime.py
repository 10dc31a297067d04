"""What every agent of a session shares."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, TypeVar

from sisyphus_agents.catalog.agents import AgentSpec
from sisyphus_agents.catalog.catalog import Catalog
from sisyphus_agents.config.layers import Config
from sisyphus_agents.config.options import Options
from sisyphus_agents.config.schema import Route
from sisyphus_agents.loop.agent import Agent, Prefix
from sisyphus_agents.loop.asker import Asker
from sisyphus_agents.loop.budget import Budget
from sisyphus_agents.loop.permissions import Permissions
from sisyphus_agents.loop.rights import Rights
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Image, Message
from sisyphus_agents.protocol.records import MAIN, Mode, Source
from sisyphus_agents.providers.base import Reply
from sisyphus_agents.providers.models import Models
from sisyphus_agents.store.journal import Journal
from sisyphus_agents.store.thread import Thread
from sisyphus_agents.tools.base import Arguments, Result, Tool
from sisyphus_agents.tools.effects import Effect
from sisyphus_agents.tools.more_tools import MoreTools

T = TypeVar("T")
log = logging.getLogger(__name__)


class Invocation(Data, frozen=True):
    agent: Agent
    tool: Tool[Any]
    args: Arguments
    effects: Sequence[Effect]
    # The agent's call; a further effect of one that is running, such as a redirect; the program's own work;
    # or its trial of a command, which may change nothing.
    origin: Literal["agent", "further", "program", "trial"] = "agent"


@dataclass
class Hooks:
    """Where features join the loop."""

    # Before an agent's mail is delivered and its request is built. May raise Stop.
    before_step: list[Callable[[Agent], Awaitable[None]]] = field(default_factory=list)
    # Before the gate judges a call. May raise Refusal.
    before_tool: list[Callable[[Invocation], Awaitable[None]]] = field(default_factory=list)
    # Before the gate asks the user about a call. May raise Refusal.
    before_asking: list[Callable[[Invocation], Awaitable[None]]] = field(default_factory=list)
    # When a tool that was let through gives no result, with its reason.
    tool_failed: list[Callable[[Invocation, str], Awaitable[None]]] = field(default_factory=list)
    after_tool: list[Callable[[Invocation, Result], Awaitable[Result]]] = field(default_factory=list)
    # Around a summary, with the user's focus if they asked for it, and then the summary. The first may raise Stop.
    before_summary: list[Callable[[Agent, str | None], Awaitable[None]]] = field(default_factory=list)
    after_summary: list[Callable[[Agent, str | None, str], Awaitable[None]]] = field(default_factory=list)
    # When an agent has answered. A message told to it here keeps it going.
    before_rest: list[Callable[[Agent], Awaitable[None]]] = field(default_factory=list)
    # Once the session is open, off the launch path; cancelled when it closes.
    background: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)
    closing: list[Callable[[], Awaitable[None]]] = field(default_factory=list)


class Runtime:
    # Has a guest answer in a model's place. Its feature sets this, since guests use the gate, which uses this class.
    ask_guest: Callable[[Agent, Prefix, Sequence[Message]], Awaitable[Reply]]

    def __init__(
        self, config: Config, options: Options, catalog: Catalog, journal: Journal, models: Models, top: Agent
    ) -> None:
        self.config, self.options, self.catalog = config, options, catalog
        self.journal, self.models, self.top = journal, models, top
        self.state, self.emit = journal.state, journal.emit
        self.settings, self.workspace = config.settings, top.workspace
        self.routes = dict(self.settings.agents)  # by agent name; the user can change them in mid-session
        self.agents = {MAIN: top}
        self.tools: dict[str, Tool[Any]] = {}
        self.hooks = Hooks()
        self.asker = Asker(journal, options.unattended)
        self.rights = Rights(journal, top)
        self.permissions = Permissions(config, options.allow)
        self.budget = Budget(self.state, self.asker, self.settings.limits, options.max_cost)
        self.windows: dict[str, int] = {}  # by model, where an overflow showed it to be smaller than thought
        self.tasks: set[asyncio.Task[Any]] = set()
        self._warned: set[str] = set()

    @property
    def mode(self) -> Mode:
        return self.state.configured.permissions if self.state.configured else "read-only"

    def thread(self, agent: Agent) -> Thread:
        return self.state.threads[agent.id]

    def route(self, name: str) -> Route:
        return self.routes.get(name) or Route()

    def window(self, model: str) -> int:
        return self.windows.get(model) or self.models.info(model).window

    def add_tools(self, *tools: Tool[Any]) -> None:
        self.tools |= {tool.name: tool for tool in tools}

    def tools_of(self, spec: AgentSpec, *, as_lane: bool) -> dict[str, Tool[Any]]:
        """Return the tools that an agent may call. Both its model's catalog and the gate go by this list."""

        def suits(tool: Tool[Any]) -> bool:
            if not as_lane:
                return True
            return tool.harmless if spec.access == "read-only" else not tool.top_only

        allowed: dict[str, Tool[Any]] = {}
        for pattern in spec.tools:
            allowed |= {name: tool for name, tool in self.tools.items() if fnmatchcase(name, pattern) and suits(tool)}
        on_demand = [name for name in allowed if name in spec.on_demand]
        if on_demand:
            return allowed | {MoreTools.name: MoreTools(allowed, on_demand)}
        return allowed

    def lanes_of(self, spec: AgentSpec) -> list[AgentSpec]:
        """The agents that this one may start."""
        return [
            lane
            for lane in self.catalog.agents.values()
            if lane.is_lane
            and (spec.lanes is None or lane.name in spec.lanes)
            and (spec.access != "read-only" or lane.access == "read-only")
        ]

    def require_own_loop(self, ability: str) -> None:
        """Refuse what the top agent can do only with our tools, if it is a guest."""
        if self.top.is_guest:
            lacking = f"{self.top.current_model} has none of our tools, so it cannot {ability}."
            raise Refusal(f"{lacking} Choose another model with /model; a guest can still be its lane.")

    def tell(self, agent: str, source: Source, text: str, label: str = "", images: tuple[Image, ...] = ()) -> None:
        """Queues a message for the agent's next step."""
        self.emit(ev.MessageQueued(agent, self.state.last_id + 1, source, text, images, label))

    def tell_setting(self, opening: str, rest: str) -> None:
        """Tells the top agent of a setting. Unread news with the same opening is outdated, and goes."""
        for message in list(self.thread(self.top).inbox.values()):
            if message.source == "context" and message.text.startswith(opening):
                self.emit(ev.MessageWithdrawn(MAIN, message.id))
        self.tell(MAIN, "context", f"{opening} {rest}")

    def warn_once(self, text: str | None) -> None:
        if text and text not in self._warned:
            self._warned.add(text)
            self.emit(ev.Notice(text, "warning"))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs work beside the rest until the session closes. A crash in it is shown, and takes nothing else down."""
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self.tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.emit(ev.Notice(explain(error), "error"))


async def to_the_end(work: Coroutine[Any, Any, T]) -> T:
    """For work that must not stop halfway. A cancellation takes effect once it is done."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.shield(task)
        raise


def explain(error: BaseException) -> str:
    """An exception as a line for a reader. The traceback of an unexpected one goes to the debug log."""
    if type(error).__module__.startswith("sisyphus_agents."):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}{f': {error.filename}' if error.filename else ''}."
    log.error("unexpected error", exc_info=error)
    return f"Internal error: {type(error).__name__}: {error}"
