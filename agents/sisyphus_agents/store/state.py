"""What the engine knows of a session: a fold of its events, the same live and on resume."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.examples import Example
from sisyphus_agents.protocol.proof import GREEN
from sisyphus_agents.protocol.records import LIVE, MAIN, Change, Evidence, Goal, LaneState, Plan
from sisyphus_agents.store.examples import Examples
from sisyphus_agents.store.file_history import FileHistory
from sisyphus_agents.store.judgements import Judgements
from sisyphus_agents.store.thread import Thread
from sisyphus_agents.store.waivers import Waivers


@dataclass
class Lane:
    started: ev.LaneStarted
    state: LaneState = "queued"
    reason: str = ""
    report: str = ""
    ended_at: float = 0.0
    turn: int = 0  # in which it last ended

    @property
    def live(self) -> bool:
        return self.state in LIVE


@dataclass
class Conversation:
    """The part of the state that a rewind takes back."""

    in_turn: bool = False
    running_turn: int = 0  # or the one that ran last
    ended: ev.TurnEnded | None = None
    messages_in_turn: int = 0  # that the user has sent
    threads: defaultdict[str, Thread] = field(default_factory=lambda: defaultdict(Thread))
    lanes: dict[str, Lane] = field(default_factory=dict)
    asks: dict[int, ev.Asked] = field(default_factory=dict)
    plan: Plan | None = None
    goal: Goal | None = None
    evidence: Evidence = field(default_factory=Evidence)
    changes: tuple[Change, ...] = ()
    earlier_changes: list[Change] = field(default_factory=list)  # of the turns before
    attempts: ev.AttemptsRanked | None = None


@dataclass
class State(Conversation):
    started: ev.SessionStarted | None = None
    configured: ev.Configured | None = None
    name: str = ""
    rights: ev.RightsChanged | None = None
    turn: int = 0  # a number is never used again, even after a rewind
    last_id: int = 0  # messages and asks share one count
    lane_ids: set[str] = field(default_factory=set)
    cost: float = 0.0  # of the replies whose price is known
    unpriced: bool = False
    remembered: dict[str, str] = field(default_factory=dict)
    waivers: Waivers = field(default_factory=Waivers)
    examples: Examples = field(default_factory=Examples)
    files: FileHistory = field(default_factory=FileHistory)
    judgements: Judgements = field(default_factory=Judgements)
    landed: ev.Landed | None = None  # the latest
    shipments: list[ev.Shipped] = field(default_factory=list)

    @property
    def standing_examples(self) -> list[Example]:
        """The examples of all work that has not been undone, the oldest first."""
        undone = {turn.number for turn in list(self.files.turns.values()) if turn.undone}
        return [example for example in self.examples.kept.values() if example.turn not in undone]

    def apply(self, event: ev.Event) -> None:
        self._apply_lasting(event)
        self.waivers.apply(event)
        self._apply_conversation(event)

    def restart_conversation(self, events: Iterable[ev.Event]) -> None:
        vars(self).update(vars(Conversation()))
        for event in events:
            self._apply_conversation(event)

    def _apply_lasting(self, event: ev.Event) -> None:
        """Fold an event into the part of the state that no rewind takes back."""
        match event:
            case ev.SessionStarted():
                self.started = event
            case ev.Configured():
                self.configured = event
            case ev.Named():
                self.name = event.name
            case ev.RightsChanged():
                self.rights = event
            case ev.TurnStarted():
                self.turn = event.turn
            case ev.TurnEnded():
                self.judgements.note_turn(event, self.turn, self.evidence, self.files)
                self.files.note_verdict(self.turn, is_green=event.status in GREEN)
            case ev.Landed():
                self.landed = event
            case ev.Shipped():
                self.shipments.append(event)
                self.judgements.note_shipment(event, self.files)
            case ev.Asked() | ev.MessageQueued():
                self.last_id = max(self.last_id, event.id)
            case ev.LaneStarted():
                self.lane_ids.add(event.id)
            case ev.Replied() | ev.Charged():
                self.cost += event.cost or 0.0
                self.unpriced |= event.cost is None
            case ev.Remembered():
                self.remembered[event.key] = event.value
            case ev.ExamplesJudged():
                self.examples.apply(event)
            case ev.FileRecord():
                self.files.apply(event)

    def _apply_conversation(self, event: ev.Event) -> None:
        """Fold an event into the part of the state that a rewind takes back."""
        match event:
            case ev.TurnStarted():
                self.earlier_changes += self.changes
                self.changes = ()
                self.in_turn = True
                self.running_turn = event.turn
                self.threads[MAIN].last_text = ""
                self.messages_in_turn = 0
            case ev.TurnEnded():
                self.in_turn = False
                self.ended = event
                self._settle(MAIN)
            case ev.LaneStarted():
                self.lanes[event.id] = Lane(event)
                self.threads[event.id].history = self.threads[event.parent].history[: event.forked]
            case ev.LaneChanged() if event.id in self.lanes:
                self._change_lane(event)
            case ev.Asked():
                self.asks[event.id] = event
            case ev.Answered():
                self.asks.pop(event.id, None)
            case ev.PlanChanged():
                self.plan = event.plan
            case ev.GoalChanged():
                self.goal = event.goal
            case ev.EvidenceChanged():
                self.evidence = event.evidence
            case ev.AttemptsRanked():
                self.attempts = event
            case ev.FilesChanged():
                self.changes = event.changes
            case ev.Restored():
                self._tell_of(event)
            case _:
                self._apply_to_thread(event)

    def _change_lane(self, changed: ev.LaneChanged) -> None:
        lane = self.lanes[changed.id]
        lane.state = changed.state
        lane.reason = changed.reason
        if not lane.live:
            lane.report = changed.report
            lane.ended_at = changed.at
            lane.turn = self.running_turn
            self._settle(changed.id)

    def _tell_of(self, restored: ev.Restored) -> None:
        """Done here, so that the agent also learns of an undo that was run from another terminal."""
        thread = self.threads[MAIN]
        # A new inbox, since this may run on another thread than its readers.
        inbox = {id: one for id, one in thread.inbox.items() if one.source != "user" or not restored.conversation_at}
        if restored.edits:
            verb = "took back" if isinstance(restored, ev.Undone) else "brought back"
            paths = ", ".join(edit.path for edit in restored.edits[:30])
            turns = "of later turns" if restored.conversation_at else "of a turn"
            text = f"The user {verb} the changes {turns}, to these files: {paths}. Other changes stand."
            inbox[-restored.seq] = ev.MessageQueued(MAIN, -restored.seq, "context", text)
            self.changes = ()
        thread.inbox = inbox

    def _settle(self, agent: str) -> None:
        thread = self.threads[agent]
        thread.settled = len(thread.history)
        # The last task stays in view, since the next message may be no more than "go on".
        over = slice(0 if agent == MAIN else 1, -2)
        thread.earlier += thread.requests[over]
        del thread.requests[over]

    def _apply_to_thread(self, event: ev.Event) -> None:
        """Fold an event into the conversation of the agent that it belongs to."""
        match event:
            case ev.MessageQueued():
                self.threads[event.agent].inbox[event.id] = event
                if event.source == "user":
                    self.messages_in_turn += 1
            case ev.MessageDelivered():
                if message := self.threads[event.agent].inbox.pop(event.id, None):
                    self.threads[event.agent].deliver(message)
            case ev.MessageWithdrawn():
                self.threads[event.agent].inbox.pop(event.id, None)
            case ev.Replied() if event.parts:
                self.threads[event.agent].add_reply(event)
            case ev.ToolStarted() if event.within != ev.BY_USER:
                self.threads[event.agent].open_calls[event.call_id] = event.within
            case ev.ToolFinished():
                self.threads[event.agent].finish_call(event)
            case ev.Compacted():
                self.threads[event.agent].compact(event)
            case ev.TodosChanged():
                self.threads[event.agent].todos = event.todos
