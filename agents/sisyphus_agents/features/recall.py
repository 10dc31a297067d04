"""Finds and reads what this folder's sessions hold, including what compaction took out of the context."""

import asyncio
from pathlib import Path

from pydantic import Field

from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.protocol.errors import Refusal, UsageError
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import clip, headline
from sisyphus_agents.store import index, log
from sisyphus_agents.store.narrative import Narrative
from sisyphus_agents.tools.base import Arguments, CallContext, Result

_HITS = 20
_PAGE_BYTES = 20_000


class Query(Arguments):
    query: str = Field(min_length=1, description="Words that must all occur.")


class SessionSearch(HubTool[Query]):
    name = "session_search"
    gist = "earlier sessions"
    description = "Searches this folder's sessions, this one and its summarised history included."
    arguments = Query
    parallel = harmless = True

    async def run(self, args: Query, call: CallContext) -> Result:
        hits = await asyncio.to_thread(_search, self.runtime, args.query.casefold().split())
        if not hits:
            return Result("Nothing matches. Try fewer or other words.")
        return Result("\n".join([*hits, "`session_read` shows an entry with those after it."]))


class ReadArguments(Arguments):
    session: str = Field(default="", description="This one by default.")
    agent: str = MAIN
    entry: int = Field(default=1, ge=1)


class SessionRead(HubTool[ReadArguments]):
    name = "session_read"
    description = "Reads a session's transcript from an entry on."
    arguments = ReadArguments
    parallel = harmless = True

    async def run(self, args: ReadArguments, call: CallContext) -> Result:
        try:
            path = index.find(self.runtime.config.places, args.session) if args.session else self.runtime.journal.path
            story = await asyncio.to_thread(_narrative, path)
        except UsageError as error:
            raise Refusal(f"{error} `session_search` gives session ids.") from None
        if args.agent not in story.agents:
            raise Refusal(f"That session has no agent {headline(args.agent)}. It has: {', '.join(story.agents[:50])}.")
        entries, page, size = story.of(args.agent), list[str](), 0
        for number, text in enumerate(entries[args.entry - 1 :], args.entry):
            if page and (size + len(text)) > _PAGE_BYTES:
                page.append(f"[More follows: entry {number} of {len(entries)}.]")
                break
            page.append(f"[{number}] {clip(text, 2 * _PAGE_BYTES)}")
            size += len(text)
        return Result("\n\n".join(page) or f"That transcript has only {len(entries)} entries.")


def install(hub: Hub) -> None:
    hub.runtime.add_tools(SessionSearch(hub), SessionRead(hub))


def _narrative(path: Path) -> Narrative:
    story = Narrative()
    for event in log.read(path):
        story.apply(event)
    return story


def _search(runtime: Runtime, words: list[str]) -> list[str]:
    """Newest first."""
    hits = []
    for path in index.paths(runtime.config.places) if words else ():
        session = f"session {path.stem}{' (this one)' if path == runtime.journal.path else ''}"
        try:
            story = _narrative(path)
        except UsageError:  # a damaged session hides no other
            continue
        for agent in story.agents:
            for number, text in reversed(list(enumerate(story.of(agent), 1))):
                folded = text.casefold()
                if all(word in folded for word in words) and not text.startswith(f"```\n{SessionSearch.name} "):
                    start = max(0, folded.index(words[0]) - 100)
                    hits.append(f"{session}, agent {agent}, entry {number}: {headline(text[start:], 300)}")
                    if len(hits) == _HITS:
                        return [*hits, "There may be more; add words to narrow it."]
    return hits
