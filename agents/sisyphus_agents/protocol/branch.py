"""Which events of a log make up the conversation as it now stands, after every rewind and redo."""

import math
from collections.abc import Iterable, Sequence

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.records import MAIN, TurnInfo

# A rewind leaves these in force.
_LASTING = (
    ev.SessionStarted,
    ev.Configured,
    ev.Named,
    ev.RightsChanged,
    ev.Remembered,
    ev.Waived,
    ev.WaiversLapsed,
    ev.Excused,
    ev.Landed,
    ev.Shipped,
    ev.ExamplesJudged,
    ev.FileRecord,
)


def moves_conversation(event: ev.Event) -> bool:
    return isinstance(event, ev.Restored) and event.conversation_at > 0


def current_branch(events: Sequence[ev.Event]) -> list[ev.Event]:
    kept = []
    last = math.inf
    for event in reversed(events):
        if event.seq <= last:
            kept.append(event)
            if isinstance(event, ev.Restored) and event.conversation_at:
                last = event.conversation_at
        elif isinstance(event, _LASTING):
            kept.append(event)
    return kept[::-1]


def turns_of(events: Iterable[ev.Event]) -> list[TurnInfo]:
    """The turns of the current branch, oldest first."""
    starts: list[ev.TurnStarted] = []
    messages: dict[int, str] = {}  # by turn
    queued: dict[int, str] = {}
    in_turn = False
    for event in current_branch(list(events)):
        match event:
            case ev.TurnStarted():
                starts.append(event)
                in_turn = True
            case ev.TurnEnded():
                in_turn = False
            case ev.MessageQueued(source="user"):
                queued[event.id] = ("" if event.agent == MAIN else f"@{event.agent} ") + (event.label or event.text)
                if in_turn:
                    messages.setdefault(starts[-1].turn, queued[event.id])
            case ev.MessageDelivered() if in_turn and event.id in queued:  # it may be from before the turn began
                messages.setdefault(starts[-1].turn, queued[event.id])
    return [
        TurnInfo(start.turn, start.command or messages.get(start.turn, ""), start.at, start.seq) for start in starts
    ]
