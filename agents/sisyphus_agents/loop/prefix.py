"""What opens each request: the prompt and the tools. The top agent's is logged, so that a cache outlasts a restart."""

import asyncio
import contextlib
import hashlib
import platform
import re

import msgspec

from sisyphus_agents.catalog.agents import CATEGORY_AGENT
from sisyphus_agents.loop.agent import Agent, Prefix
from sisyphus_agents.loop.context import instructions
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.loop.toolbox import tools_at_hand
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.text import encodable, headline
from sisyphus_agents.tools.more_tools import MoreTools

_KEY = "prefix"


class _Logged(Data, frozen=True):
    preset: str
    model: str
    prefix: Prefix
    told: dict[str, str]  # the title of each part that the agent knows, by its digest


def build_prefix(runtime: Runtime, agent: Agent) -> Prefix:
    return _build(runtime, agent)[0]


async def prepare_schemas(runtime: Runtime, agent: Agent) -> None:
    """Make the tools' schemas before the first request needs them, since they are most of its delay.

    Pydantic cannot build one model in two threads at once, so this runs on the event loop, a tool at a time.
    """
    for tool in runtime.tools_of(agent.spec, as_lane=agent.is_lane).values():
        if tool.listed and tool.name not in agent.spec.on_demand:
            tool.schema()
            await asyncio.sleep(0)


def lasting_prefix(runtime: Runtime, agent: Agent) -> Prefix:
    """The one that this conversation began with. What has changed since is queued as a message."""
    prefix, parts = _build(runtime, agent)
    if agent.is_lane:
        return prefix
    titles = {text: f'"{headline(text.lstrip("# ").partition(chr(10))[0], 100)}"' for text in parts}
    titles |= {
        f"A tool to call through `{MoreTools.name}`: {msgspec.json.encode(one).decode()}": f"the tool `{one.name}`"
        for one in prefix.tools
    }
    digests = {hashlib.sha256(text.encode()).hexdigest()[:12]: text for text in titles}
    told, old = {digest: titles[text] for digest, text in digests.items()}, _logged(runtime, agent)
    if old and (old.prefix.tools == prefix.tools or any(one.name == MoreTools.name for one in old.prefix.tools)):
        prefix = old.prefix
        news = [text for digest, text in digests.items() if digest not in old.told]
        if gone := [title for title in old.told.values() if title not in told.values()]:
            news.append(f"These no longer apply: {', '.join(gone)}.")
        if not news:
            return prefix
        opening = "Your instructions have changed. What follows replaces any earlier part with the same heading."
        runtime.tell(agent.id, "context", "\n\n".join([opening, *news]))
    logged = _Logged(agent.spec.name, agent.model, prefix, told)
    runtime.emit(ev.Remembered(_KEY, msgspec.json.encode(logged).decode()))
    return prefix


def forget_prefix(runtime: Runtime, agent: Agent) -> None:
    """For when the cache is lost anyway, or the messages that told of changes are."""
    agent.prefix = None
    if not agent.is_lane and runtime.state.remembered.get(_KEY):
        runtime.emit(ev.Remembered(_KEY, ""))


def _logged(runtime: Runtime, agent: Agent) -> _Logged | None:
    with contextlib.suppress(msgspec.DecodeError):
        old = msgspec.json.decode(runtime.state.remembered.get(_KEY, ""), type=_Logged)
        if (old.preset, old.model) == (agent.spec.name, agent.model) and runtime.thread(agent).history:
            return old
    return None


def _build(runtime: Runtime, agent: Agent) -> tuple[Prefix, list[str]]:
    """With the parts of its prompt."""
    tools = [tool for tool in tools_at_hand(runtime, agent).values() if tool.listed]
    names = [tool.name for tool in tools]
    lanes = runtime.lanes_of(agent.spec) if {"subagent", "workflow"} & set(names) else []
    system = runtime.catalog.system_prompt(
        agent.spec,
        model=agent.model,
        tools=names,
        lanes=lanes,
        categories=any(lane.name == CATEGORY_AGENT for lane in lanes),
        as_lane=agent.is_lane,
        category=agent.category,
    )
    parts = re.split(r"\n\n(?=# )", system)
    if agent.spec.context != "none":
        parts += [encodable(f"Working folder: {agent.cwd} ({platform.system()})"), *instructions(runtime, agent)]
    schemas = tuple(tool.schema() for tool in tools if tool.name not in agent.spec.on_demand)
    return Prefix("\n\n".join(parts), schemas), parts
