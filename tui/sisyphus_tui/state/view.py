"""The fold itself: each event changes the view and names the parts that need drawing again."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from sisyphus_agents.protocol import events
from sisyphus_agents.protocol.attempts import ranking_text
from sisyphus_agents.protocol.branch import current_branch
from sisyphus_agents.protocol.commands import COMMENT_KEY
from sisyphus_agents.protocol.examples import DroppedExample, Example
from sisyphus_agents.protocol.lane_names import lane_called
from sisyphus_agents.protocol.limits import COMMAND_IN_TITLE
from sisyphus_agents.protocol.plans import DECISIONS, plan_text
from sisyphus_agents.protocol.processes import JobInfo
from sisyphus_agents.protocol.records import MAIN, Change, Evidence, GitStatus, Goal, KnownCheck, Plan, Todo
from sisyphus_agents.protocol.text import as_typed, count, headline
from sisyphus_tui.state.comments import Comment, kept_comment
from sisyphus_tui.state.entries import Note, Said
from sisyphus_tui.state.lanes import LaneView, in_tree_order
from sisyphus_tui.state.spend import Spend
from sisyphus_tui.state.transcript import Transcript


class Activity(NamedTuple):
    kind: Literal["idle", "working", "retrying", "waiting"]  # "waiting" is for the user
    words: str


class View:
    """The parts are header, chat, lanes, plan, evidence, git, asks and queue.

    A change to a lane's transcript is "lanes"; todos and the goal are "plan"; changed files are "git".
    """

    def __init__(self) -> None:
        self.session_id = self.cwd = self.worktree = self.title = self.name = ""
        self.configured: events.Configured | None = None
        self.rights: events.RightsChanged | None = None
        self.turn = 0
        self.turn_since: float | None = None
        self.round: events.RoundStarted | None = None
        self.ended: events.TurnEnded | None = None  # the last turn that ended
        self.context_share = 0.0  # of the top agent's window, from 0 to 1
        self.spend = Spend()
        self.spends: defaultdict[str, Spend] = defaultdict(Spend)
        self.transcripts: defaultdict[str, Transcript] = defaultdict(Transcript)
        self.asks: dict[int, events.Asked] = {}  # oldest first
        self.plan: Plan | None = None
        self.earlier_plans: list[Plan] = []  # the last form of each earlier revision, oldest first
        self.todos: dict[str, tuple[Todo, ...]] = {}
        self.goal: Goal | None = None
        self.evidence = Evidence()
        self._new_examples: dict[str, Example | DroppedExample] = {}  # of this turn, which no proof may hold yet
        self.attempts: events.AttemptsRanked | None = None
        self.known_checks: tuple[KnownCheck, ...] = ()
        self.progress: dict[str, events.CheckProgress] = {}  # by check, since they run side by side
        self.changes: tuple[Change, ...] = ()
        self.committed: set[str] = set()  # the files that a commit was seen to take, while they stay so
        self.comments: dict[str, Comment] = {}  # on the diff and not yet sent
        self.git: GitStatus | None = None
        self.jobs: dict[str, JobInfo] = {}
        self.authors: dict[str, str] = {}  # which agent last changed each uncommitted file, earlier turns included
        self._lanes: dict[str, LaneView] = {}
        self._tree: dict[str, LaneView] | None = None
        self._undelivered: dict[tuple[str, int], events.MessageQueued] = {}
        self._opening = False  # a turn has begun, and nothing has been said or asked in it yet
        self._stand_in: Said | None = None

    @classmethod
    def of(cls, log: Sequence[events.Event]) -> "View":
        """Of a whole log. What was rewound is left out, but for what it cost."""
        view, branch = cls(), current_branch(log)
        for event in branch:
            view.apply(event)
        shown = {event.seq for event in branch}
        for event in log:
            if isinstance(event, events.Replied | events.Charged) and event.seq not in shown:
                view._charge(event)
        return view

    @property
    def examples(self) -> list[Example | DroppedExample]:
        """The proof's examples, and during a turn also those that wait for their run."""
        shown = dict(self._new_examples) if self.running else {}
        if proof := self.evidence.proof:
            shown |= {example.id: example for example in proof.dropped_examples}
            shown |= {example.id: example for example in proof.examples}
        return list(shown.values())

    @property
    def running(self) -> bool:
        return self.turn_since is not None

    @property
    def lanes(self) -> dict[str, LaneView]:
        """By id, in tree order."""
        if self._tree is None:
            self._tree = in_tree_order(self._lanes.values())
        return self._tree

    @property
    def running_jobs(self) -> list[JobInfo]:
        return [job for job in self.jobs.values() if job.state == "running"]

    @property
    def open_changes(self) -> list[Change]:
        """Those of this turn that are not known to be committed."""
        return [change for change in self.changes if change.path not in self.committed]

    @property
    def paths_to_review(self) -> list[str]:
        """This turn's uncommitted files. After a turn that changed none, those that earlier turns left."""
        if self.open_changes or not self.git:
            return [change.path for change in self.open_changes]
        return [file.path for file in self.git.files if file.path in self.authors]

    @property
    def waiting_plan(self) -> Plan | None:
        return self.plan if self.plan and self.plan.stage == "awaiting" else None

    def name_of(self, agent: str) -> str:
        """Return the name of a lane that has one, and else the agent's id."""
        return self._lanes[agent].name if agent in self._lanes else agent

    def lane_called(self, word: str) -> str | None:
        return lane_called(word, (lane.started for lane in self._lanes.values()))

    def reason_for(self, ask: events.Asked) -> str:
        """Return a request's title without the command, which is shown whole below it."""
        if ask.syntax != "bash":
            return ask.title
        reason = ask.title.removesuffix(f": {headline(ask.detail, COMMAND_IN_TITLE)}")
        if reason != "Run" or not self.configured:
            return reason
        if self.configured.permissions == "ask":
            return "Run a command; permissions are set to ask first"
        return "Run a command; there is no sandbox to hold it"

    @property
    def queued(self) -> list[events.MessageQueued]:
        """The user's messages that no agent has read yet, oldest first."""
        return [message for message in self._undelivered.values() if message.source == "user"]

    @property
    def activity(self) -> Activity:
        """What the session is doing or waiting for. Of several things at once, the one that matters most is named."""
        if ask := next(iter(self.asks.values()), None):
            asker = "" if ask.agent == MAIN else f"{self.name_of(ask.agent)}: "
            return Activity("waiting", f"waiting for you: {asker}{headline(self.reason_for(ask))}")
        if of_top_agent := self._top_agents_activity():
            return of_top_agent
        if checks := [check.name for check in self.evidence.checks if check.state == "running"]:
            return Activity("working", f"checking {headline(', '.join(checks))}")
        if self.waiting_plan:
            return Activity("waiting", "waiting for you: approve the plan")
        if live := [lane for lane in self._lanes.values() if lane.live]:
            return _activity_of_lanes(live)
        return Activity("working", "working") if self.running else Activity("idle", "ready")

    def _top_agents_activity(self) -> Activity | None:
        chat = self.transcripts[MAIN]
        if not chat.doing or (
            self.waiting_plan and chat.tool
        ):  # the call that submitted a plan runs until it is decided
            return None
        return Activity("retrying", f"waiting for {chat.doing}") if chat.retry else Activity("working", chat.doing)

    def apply(self, event: events.Event) -> set[str]:
        """Fold an event into the view, and return the parts that changed.

        Each method that is tried below returns the same, and so returns nothing for an event that is not its own.
        """
        if isinstance(event, events.Delta):  # by far the most frequent
            changed = self.transcripts[event.agent].stream(event)
            return _parts(event.agent) | {"header"} if changed else _parts(event.agent)
        return (
            self._converse(event)
            or self._queue(event)
            or self._notices_and_asks(event)
            or self._session(event)
            or self._lanes_and_plan(event)
            or self._evidence(event)
            or self._files(event)
        )

    def _converse(self, event: events.Event) -> set[str]:
        """Apply an event of an agent's requests, replies and calls to its transcript."""
        match event:
            case events.Requesting():
                self.transcripts[event.agent].request()
                self._opening = False
                self._use_model(event.agent, event.model)
            case events.Retrying():
                self.transcripts[event.agent].wait_for(event)
            case events.Charged():
                self._charge(event)
            case events.Replied():
                self._reply(event)
            case events.ToolStarted():
                self.transcripts[event.agent].start_call(event)
            case events.CallOutput():
                self.transcripts[event.agent].show_output(event)
                return _parts(event.agent)
            case events.ToolFinished():
                self.transcripts[event.agent].finish_call(event)
            case events.Compacted():
                done = f"summarised {count(event.dropped, 'message')}" if event.dropped else "pruned old results"
                self.transcripts[event.agent].add(Note("compaction", f"Compacted the history: {done}", event.summary))
            case _:
                return set()
        return _parts(event.agent) | {"header"}

    def _reply(self, reply: events.Replied) -> None:
        self.transcripts[reply.agent].reply(reply)
        self._use_model(reply.agent, reply.model)
        self._charge(reply)
        if reply.agent == MAIN and reply.window and reply.usage.input:
            self.context_share = min(1.0, (reply.usage.input + reply.usage.output) / reply.window)

    def _charge(self, event: events.Replied | events.Charged) -> None:
        self.spend.add(event)
        self.spends[event.agent].add(event)

    def _queue(self, event: events.Event) -> set[str]:
        """Follow a message from the queue into its agent's transcript. An undo or a rewind clears what it took back."""
        match event:
            case events.MessageQueued(source="user") if self._opening and event.agent == MAIN and not self.queued:
                self._opening = False  # it waits for nothing but the model's client, so it is shown as sent
                return self._deliver(event, self._stand_in)
            case events.MessageQueued():
                self._undelivered[event.agent, event.id] = event
                return {"queue"}
            case events.MessageWithdrawn():
                self._undelivered.pop((event.agent, event.id), None)
                return {"queue"}
            case events.MessageDelivered() if message := self._undelivered.pop((event.agent, event.id), None):
                return self._deliver(message)
            case events.Restored():
                if event.edits:
                    self.changes = ()
                if event.conversation_at:
                    self._undelivered = {}
                return {"queue", "git"}
        return set()

    def _notices_and_asks(self, event: events.Event) -> set[str]:
        match event:
            case events.Notice():
                agent = event.agent if event.agent in self._lanes else MAIN
                self.transcripts[agent].add(Note(event.level, event.text))
                return _parts(agent)
            case events.AttemptsRanked():
                self.attempts = event
                self.transcripts[MAIN].add(Note("info", f"{ranking_text(event)}\n/attempts takes another."))
                return {"chat"}
            case events.Shipped(is_pushed=True):
                address = f": {event.address}" if event.address else "."
                self.transcripts[MAIN].add(Note("shipped", f"Shipped {event.commit[:7]} on {event.branch}{address}"))
                return {"chat"}
            case events.Asked():
                self.asks[event.id] = event
                return {"asks", "header"}
            case events.Answered():
                self.asks.pop(event.id, None)
                return {"asks", "header"}
        return set()

    def _deliver(self, message: events.MessageQueued, stand_in: Said | None = None) -> set[str]:
        self.transcripts[message.agent].deliver(message, stand_in)
        if not self.title and message.source == "user":
            self.title = headline(message.label or as_typed(message.text))
        return _parts(message.agent) | {"queue", "header"}

    def _session(self, event: events.Event) -> set[str]:
        match event:
            case events.SessionStarted():
                self.session_id, self.cwd, self.worktree = event.id, event.cwd, event.worktree
            case events.Configured():
                self.configured = event
            case events.Named():
                self.name = event.name
            case events.RightsChanged():
                self.rights = event
            case events.TurnStarted():
                self._start_turn(event)
                return {"header", "chat", "evidence", "git", "lanes"}
            case events.RoundStarted():
                self.round = event
                self.transcripts[MAIN].add(Note("round", f"Round {event.round} of {event.cap}: {event.reason}"))
                return {"header", "chat"}
            case events.TurnEnded():
                self.transcripts[MAIN].end_turn(event, 0.0 if self.turn_since is None else event.at - self.turn_since)
                self.ended, self.turn_since, self.round = event, None, None
                return {"header", "chat", "evidence"}
            case _:
                return set()
        return {"header"}

    def _start_turn(self, started: events.TurnStarted) -> None:
        self.turn = started.turn
        self.turn_since = started.at
        self.round = None
        self.changes = ()
        self.committed = set()
        self._new_examples = {}
        self._opening = True
        self._stand_in = None
        if started.command:
            self._stand_in = Said("user", started.command)
            self.transcripts[MAIN].add(self._stand_in)

    def _lanes_and_plan(self, event: events.Event) -> set[str]:
        match event:
            case events.LaneStarted():
                self._add_lane(event)
                return {"lanes", "header"}
            case events.LaneChanged() if lane := self._lanes.get(event.id):
                lane.change(event)
                lane.turn = self.turn
                return {"lanes", "header", "plan"}
            case events.PlanChanged():
                self._revise(event.plan)
                return {"plan", "header"}
            case events.PlanDecided() if self.plan and not event.as_message:
                self.transcripts[MAIN].add(Note(event.decision, _decision_text(event, self.plan), plan_text(self.plan)))
                return {"chat"}
            case events.JobsChanged():
                self.jobs = {job.id: job for job in event.jobs if self._is_worth_listing(job)}
                return {"lanes"}
            case events.TodosChanged():
                self.todos[event.agent] = event.todos
                return {"plan"}
            case events.GoalChanged():
                self.goal = event.goal
                return {"plan"}
        return set()

    def _is_worth_listing(self, job: JobInfo) -> bool:
        """What a check or an example left behind matters only while it runs. Its exit code is no result."""
        return job.state == "running" or job.owner in (MAIN, events.BY_USER) or job.owner in self._lanes

    def _evidence(self, event: events.Event) -> set[str]:
        match event:
            case events.EvidenceChanged():
                self.evidence = event.evidence
                return {"evidence", "header"}
            case events.ExamplesJudged():
                self._new_examples |= {example.id: example for example in event.dropped}
                self._new_examples |= {example.id: example for example in event.kept}
                return {"evidence"}
            case events.CheckProgress():
                self.progress[event.name] = event
                return {"evidence"}
            case events.ChecksKnown():
                self.known_checks = event.checks
                return {"evidence"}
        return set()

    def _files(self, event: events.Event) -> set[str]:
        match event:
            case events.FilesChanged():
                self.changes = event.changes
                self.authors |= {change.path: change.by for change in event.changes}
                return {"git"}
            case events.Remembered() if event.key.startswith(COMMENT_KEY):
                self._keep_comment(event)
            case events.GitChanged():
                self._note_commit(event.status)
                self.git = event.status
                paths = {file.path for file in event.status.files} | {change.path for change in self.changes}
                self.authors = {path: by for path, by in self.authors.items() if path in paths}
                return {"git", "header"}
        return set()

    def _add_lane(self, started: events.LaneStarted) -> None:
        self._opening = False
        parent = self._lanes.get(started.parent)
        depth = parent.depth + 1 if parent else 0
        self._lanes[started.id] = LaneView(
            started, self.transcripts[started.id], self.spends[started.id], started.model, depth
        )
        self._tree = None

    def _keep_comment(self, event: events.Remembered) -> None:
        if comment := kept_comment(event.value):
            self.comments[event.key] = comment
        else:
            self.comments.pop(event.key, None)

    def _note_commit(self, status: GitStatus) -> None:
        if (before := self.git) and before.commits and before.commits[0] in status.commits[1:]:
            self.committed |= {file.path for file in before.files}
        self.committed -= {file.path for file in status.files}

    def _revise(self, plan: Plan) -> None:
        if old := self.plan:
            if plan.revision < old.revision or (plan.locks and old.stage in ("done", "rejected")):
                self.earlier_plans = []  # another plan begins
            elif plan.revision > old.revision and old.steps:
                self.earlier_plans.append(old)
        self.plan = plan

    def _use_model(self, agent: str, model: str) -> None:
        if lane := self._lanes.get(agent):
            lane.model = model


def _activity_of_lanes(live: list[LaneView]) -> Activity:
    first = live[0]
    if all(lane.transcript.retry for lane in live):
        return Activity("retrying", f"{first.name} is waiting for {first.transcript.doing}")
    return Activity("working", f"working in {first.name if len(live) == 1 else count(len(live), 'lane')}")


def _decision_text(decided: events.PlanDecided, plan: Plan) -> str:
    head = DECISIONS[decided.decision] + (f": {headline(plan.title)}" if plan.title else "")
    size = f" (draft {decided.revision}, {count(len(plan.steps), 'step')})" if plan.steps else ""
    comments = [decided.comment, *(f"Step {step.id}: {step.comment}" for step in plan.steps if step.comment)]
    return "\n".join([head + size, *(f"» {comment}" for comment in comments if comment)])


def _parts(agent: str) -> set[str]:
    return {"chat" if agent == MAIN else "lanes"}
