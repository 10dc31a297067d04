"""The things that a transcript lists. Their text is as it came, so not yet safe to print."""

from typing import Literal

from msgspec import Struct

from sisyphus_agents.protocol.processes import CommandEnd
from sisyphus_agents.protocol.records import Source, Status


class Entry(Struct, eq=False, kw_only=True):
    revision: int = 0  # grows whenever the entry changes


class Said(Entry):
    """A message to the agent."""

    source: Source
    text: str
    label: str = ""
    images: int = 0


class Streamed(Entry):
    """A reply or its reasoning. The text of a void attempt is empty."""

    kind: Literal["text", "reasoning"]
    text: str = ""
    live: bool = False
    bad_citations: tuple[str, ...] = ()


class CallEntry(Entry):
    name: str
    summary: str
    arguments: str = ""
    depth: int = 0  # above 0, the script of the call before it made this one
    state: Literal["running", "ok", "failed"] = "running"
    result: str = ""
    diff: str = ""
    images: int = 0
    output: str = ""  # its command's last lines, while it runs
    ran: CommandEnd | None = None

    @property
    def by_user(self) -> bool:
        return self.name == "shell"


class Note(Entry):
    """What the program has to say."""

    kind: Literal["info", "warning", "error", "retry", "compaction", "round", "approve", "reject", "revise", "shipped"]
    text: str
    detail: str = ""


class TurnResult(Entry):
    status: Status
    reason: str = ""
    seconds: float = 0.0
    bad_citations: tuple[str, ...] = ()
