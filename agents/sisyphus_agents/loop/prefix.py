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
    """Return the prefix that this conversation began with, and queue what has changed since as a message."""
    prefix, prompt_parts = _build(runtime, agent)
    if agent.is_lane:
        return prefix
    parts = _titled_parts(prompt_parts, prefix)
    old = _logged(runtime, agent)
    if old and _can_serve(old.prefix, prefix):
        prefix = old.prefix
        news = _news(old.told, parts)
        if not news:
            return prefix
        opening = "Your instructions have changed. What follows replaces any earlier part with the same heading."
        runtime.tell(agent.id, "context", "\n\n".join([opening, *news]))
    told = {_digest(text): title for text, title in parts.items()}
    logged = _Logged(agent.spec.name, agent.model, prefix, told)
    runtime.emit(ev.Remembered(_KEY, msgspec.json.encode(logged).decode()))
    return prefix


def _titled_parts(prompt_parts: list[str], prefix: Prefix) -> dict[str, str]:
    """Return the title of each part of the prompt and of each tool, by the text that would tell the agent of it."""
    titles = {}
    for text in prompt_parts:
        first_line = text.lstrip("# ").partition("\n")[0]
        titles[text] = f'"{headline(first_line, 100)}"'
    for tool in prefix.tools:
        text = f"A tool to call through `{MoreTools.name}`: {msgspec.json.encode(tool).decode()}"
        titles[text] = f"the tool `{tool.name}`"
    return titles


def _can_serve(old: Prefix, new: Prefix) -> bool:
    """Return whether the old prefix has the same tools, or the tool through which any other can be called."""
    return old.tools == new.tools or any(tool.name == MoreTools.name for tool in old.tools)


def _news(told: dict[str, str], parts: dict[str, str]) -> list[str]:
    """Return the parts that the agent has not been told, and a sentence on those that are gone."""
    news = [text for text in parts if _digest(text) not in told]
    if gone := [title for title in told.values() if title not in parts.values()]:
        news.append(f"These no longer apply: {', '.join(gone)}.")
    return news


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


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
