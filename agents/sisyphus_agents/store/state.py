"""What the engine knows of a session: a fold of its events, the same live and on resume."""

from collections import defaultdict
from dataclasses import dataclass, field

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Message, ToolResult, calls_of, text_of
from sisyphus_agents.protocol.records import LIVE, MAIN, Change, Evidence, Goal, LaneState, Plan
from sisyphus_agents.store.thread import Thread


@dataclass
class Lane:
    started: ev.LaneStarted
    state: LaneState = "queued"
    reason: str = ""
    report: str = ""

    @property
    def live(self) -> bool:
        return self.state in LIVE


@dataclass
class State:
    configured: ev.Configured | None = None
    rights: ev.RightsChanged | None = None
    turn: int = 0
    in_turn: bool = False
    ended: ev.TurnEnded | None = None
    threads: defaultdict[str, Thread] = field(default_factory=lambda: defaultdict(Thread))
    lanes: dict[str, Lane] = field(default_factory=dict)
    asks: dict[int, ev.Asked] = field(default_factory=dict)
    last_id: int = 0  # messages and asks share one count
    plan: Plan | None = None
    goal: Goal | None = None
    evidence: Evidence = field(default_factory=Evidence)
    changes: tuple[Change, ...] = ()
    cost: float = 0.0  # of the replies whose price is known
    unpriced: bool = False
    remembered: dict[str, str] = field(default_factory=dict)

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Configured():
                self.configured = event
            case ev.RightsChanged():
                self.rights = event
            case ev.TurnStarted():
                self.turn, self.in_turn, self.changes = event.turn, True, ()
                self.threads[MAIN].last_text = ""
            case ev.TurnEnded():
                self.in_turn, self.ended = False, event
                self._settle(MAIN)
            case ev.LaneStarted():
                self.lanes[event.id] = Lane(event)
                self.threads[event.id].history = self.threads[event.parent].history[: event.forked]
            case ev.LaneChanged() if lane := self.lanes.get(event.id):
                lane.state, lane.reason = event.state, event.reason
                if not lane.live:
                    lane.report = event.report
                    self._settle(event.id)
            case ev.Asked():
                self.asks[event.id], self.last_id = event, max(self.last_id, event.id)
            case ev.Answered():
                self.asks.pop(event.id, None)
            case ev.PlanChanged():
                self.plan = event.plan
            case ev.GoalChanged():
                self.goal = event.goal
            case ev.EvidenceChanged():
                self.evidence = event.evidence
            case ev.FilesChanged():
                self.changes = event.changes
            case ev.Remembered():
                self.remembered[event.key] = event.value
            case _:
                self._converse(event)

    def _settle(self, agent: str) -> None:
        thread = self.threads[agent]
        thread.settled = len(thread.history)
        # The last task stays in view, since the next message may be no more than "go on".
        thread.requests = thread.requests[-2:] if agent == MAIN else thread.requests[:1] + thread.requests[1:][-2:]

    def _converse(self, event: ev.Event) -> None:
        match event:
            case ev.MessageQueued():
                self.threads[event.agent].inbox[event.id], self.last_id = event, max(self.last_id, event.id)
            case ev.MessageDelivered() if message := self.threads[event.agent].inbox.pop(event.id, None):
                self.threads[event.agent].deliver(message)
            case ev.MessageWithdrawn():
                self.threads[event.agent].inbox.pop(event.id, None)
            case ev.Replied():
                self.cost += event.cost or 0.0
                self.unpriced |= event.cost is None
                if event.parts:
                    thread = self.threads[event.agent]
                    thread.history.append(Message("assistant", event.parts, event.model))
                    thread.open_calls |= {call.id: "" for call in calls_of(event.parts)}
                    thread.last_text = text_of(event.parts) or thread.last_text
                    if event.usage.input:
                        thread.tokens, thread.counted = event.usage.input + event.usage.output, len(thread.history)
            case ev.ToolStarted() if event.within != ev.BY_USER:
                self.threads[event.agent].open_calls[event.call_id] = event.within
            case ev.ToolFinished():
                thread = self.threads[event.agent]
                thread.open_calls.pop(event.call_id, None)
                thread.seen |= event.seen or {}
                if not event.within:
                    result = ToolResult(event.call_id, event.text, event.ok, event.images)
                    thread.history.append(Message("tool", (result,)))
            case ev.Compacted():
                self.threads[event.agent].compact(event)
            case ev.TodosChanged():
                self.threads[event.agent].todos = event.todos
