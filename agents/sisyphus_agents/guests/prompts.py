"""Writes what a guest is sent: its briefing, the conversation that it has missed, and the new messages."""

from collections.abc import Sequence
from pathlib import Path

from sisyphus_agents.catalog.prompts import Situation
from sisyphus_agents.config.files import read_text
from sisyphus_agents.guests.bookmarks import Bookmark
from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.context import instructions
from sisyphus_agents.loop.handover import transcript
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import Image, Message, text_of
from sisyphus_agents.protocol.text import clip

_BRIEFING = Path(__file__).with_name("briefing.md")
_EARLIER_BYTES = 200_000
_EARLIER_PART_BYTES = 3000


class Prompt(Data, frozen=True):
    text: str
    images: tuple[Image, ...]


def first_prompt(runtime: Runtime, agent: Agent, may_write: bool) -> Prompt:
    """Return the prompt that opens a session of the guest's, at any point of the conversation."""
    history = runtime.thread(agent).history
    answered = max((index + 1 for index, message in enumerate(history) if message.role != "user"), default=0)
    briefing = [_terms(agent, may_write), _role(runtime, agent)]
    if agent.spec.context != "none":
        briefing += instructions(runtime, agent)
    if answered:
        earlier = clip(transcript(history[:answered], _EARLIER_PART_BYTES), _EARLIER_BYTES)
        briefing.append(f"The conversation so far, in which you are the assistant:\n{earlier}")
    return _prompt(briefing, history[answered:])


def next_prompt(runtime: Runtime, agent: Agent, may_write: bool, bookmark: Bookmark) -> Prompt:
    """Return the prompt for a session that holds the conversation up to the bookmark."""
    news = [message for message in runtime.thread(agent).history[bookmark.told :] if message.role == "user"]
    return _prompt([] if may_write == bookmark.could_write else [_terms(agent, may_write)], news)


def _prompt(briefing: Sequence[str], messages: Sequence[Message]) -> Prompt:
    texts = [text_of(message.parts) for message in messages] or ["Go on."]
    if context := "\n\n".join(filter(None, briefing)):
        texts.insert(0, f"<context>\n{context}\n</context>")
    images = (part for message in messages for part in message.parts if isinstance(part, Image))
    return Prompt("\n\n".join(texts), tuple(images))


def _terms(agent: Agent, may_write: bool) -> str:
    facts = {"writes": may_write, "top": not agent.is_lane}
    return Situation({fact for fact, holds in facts.items() if holds}, set()).fit(read_text(_BRIEFING))


def _role(runtime: Runtime, agent: Agent) -> str:
    """Return the agent file's prompt. A preset of ours is about tools that a guest lacks, so it is left out."""
    if agent.spec.shipped and not agent.is_lane:
        return ""
    return runtime.catalog.system_prompt(
        agent.spec,
        model=agent.current_model,
        tools=(),
        lanes=(),
        categories=False,
        as_lane=agent.is_lane,
        category=agent.category,
    )
