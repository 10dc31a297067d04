"""A log told as Markdown, agent by agent, with nothing compacted away."""

from collections import defaultdict

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import text_of
from sisyphus_agents.protocol.plans import DECISIONS
from sisyphus_agents.protocol.records import MAIN
from sisyphus_agents.protocol.text import fenced

_SPEAKERS = {"user": "User", "parent": "Brief", "notice": "Notice", "program": "Program"}


class Narrative:
    def __init__(self) -> None:
        self._told: defaultdict[str, list[str]] = defaultdict(list)
        self._queued: dict[int, ev.MessageQueued] = {}
        self._calls: dict[tuple[str, str], ev.ToolStarted] = {}

    @property
    def agents(self) -> list[str]:
        return list(self._told)

    def of(self, agent: str) -> list[str]:
        """A block for each message, reply and call."""
        return self._told[agent]

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.TurnStarted() if event.command:
                self._told[MAIN].append(f"**Command:** {event.command}")
            case ev.MessageQueued() if event.source in _SPEAKERS:
                self._queued[event.id] = event
            case ev.MessageDelivered() if message := self._queued.pop(event.id, None):
                self._told[event.agent].append(f"**{_SPEAKERS[message.source]}:** {message.text}")
            case ev.Replied() if text := text_of(event.parts):
                self._told[event.agent].append(f"**Agent:** {text}")
            case ev.ToolStarted():
                self._calls[event.agent, event.call_id] = event
            case ev.ToolFinished() if call := self._calls.pop((event.agent, event.call_id), None):
                shown = f"{call.name} {call.summary}\n\n{event.diff or event.text}".rstrip()
                self._told[event.agent].append(fenced(shown, "diff" if event.diff else ""))
            case ev.PlanDecided() if not event.as_message:
                self._told[MAIN].append(f"**{DECISIONS[event.decision]}.** {event.comment}".rstrip())
            case ev.TurnEnded():
                self._told[MAIN].append(f"*Turn ended: {', '.join(filter(None, [event.status, event.reason]))}*")
