"""Remembers how much of an agent's conversation the guest's own session holds."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from sisyphus_agents.loop.agent import Agent
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.data import Data
from sisyphus_agents.protocol.messages import Message
from sisyphus_agents.protocol.text import encodable


class Bookmark(Data, frozen=True):
    session_id: str  # the guest's name for the conversation, which is no credential
    told: int  # how many of our messages it has
    digest: str  # of those messages, and of whose they are and where
    could_write: bool
    cost: float  # the guest's own total so far


def find_bookmark(runtime: Runtime, agent: Agent) -> Bookmark | None:
    """Return the bookmark, unless a rewind, a fork, a move or another model has parted the two conversations."""
    history = runtime.thread(agent).history
    with suppress(msgspec.DecodeError):
        bookmark = msgspec.json.decode(runtime.state.remembered.get(_key(agent), ""), type=Bookmark)
        later = history[bookmark.told :]
        is_own = all(message.model == agent.current_model for message in later if message.role == "assistant")
        if (
            later
            and is_own
            and bookmark.digest == _digest(runtime, agent, agent.current_model, history[: bookmark.told])
        ):
            return bookmark
    return None


def save_bookmark(runtime: Runtime, agent: Agent, model: str, session_id: str, could_write: bool, cost: float) -> None:
    """Note that the guest's session holds the whole conversation as it now stands."""
    history = runtime.thread(agent).history
    bookmark = Bookmark(encodable(session_id), len(history), _digest(runtime, agent, model, history), could_write, cost)
    runtime.emit(ev.Remembered(_key(agent), msgspec.json.encode(bookmark).decode()))


def _key(agent: Agent) -> str:
    return f"guest:{agent.id}"


def _digest(runtime: Runtime, agent: Agent, model: str, messages: Sequence[Message]) -> str:
    place = (runtime.journal.path.stem, model, str(agent.cwd))
    return hashlib.sha256(ascii((place, list(messages))).encode()).hexdigest()[:16]
