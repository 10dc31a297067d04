"""An event as the updates that an editor draws."""

from typing import get_args

from acp import schema
from sisyphus_agents.client.client import Client
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.attempts import ranking_text
from sisyphus_agents.protocol.example_text import example_lines
from sisyphus_agents.protocol.messages import Reasoning, Text
from sisyphus_agents.protocol.proof import ProofStatus
from sisyphus_agents.protocol.proof_notes import notes_of
from sisyphus_agents.protocol.records import MAIN, Choice, Step
from sisyphus_agents.protocol.text import encodable, fenced, printable
from sisyphus_tui.acp import settings
from sisyphus_tui.acp.calls import Calls, lane_progress, lane_start
from sisyphus_tui.state.view import View

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.ConfigOptionUpdate
    | schema.UsageUpdate
)
_TODO: dict[str, schema.PlanEntryStatus] = {"pending": "pending", "active": "in_progress", "done": "completed"}


class Updates:
    def __init__(self, session: Client, view: View, calls: Calls) -> None:
        self._session, self._view, self._calls = session, view, calls
        self.listings: dict[str, list[Choice]] = {}
        self._streamed: set[str] = set()  # the kinds of text that the reply under way has sent as deltas

    def of(self, event: ev.Event) -> list[Update]:
        """Return the updates for an event, which the view must already hold."""
        live = event.seq > self._session.opened_at  # else it is replayed from the log
        match event:
            case ev.Replied():
                self._calls.expect(event)
                return self._reply(event) if event.agent == MAIN else []
            case ev.Requesting() | ev.Delta() | ev.MessageQueued() if event.agent == MAIN:
                return self._of_conversation(event, live)
            case ev.ToolStarted():
                return [self._calls.start(event)]
            case ev.ToolFinished():
                return [*self._calls.finish(event)]
            case ev.LaneStarted():
                return [lane_start(event)]
            case ev.LaneChanged():
                return [lane_progress(event)]
            case ev.PlanChanged() | ev.TodosChanged():
                return [self._plan()]
            case ev.Configured() if live:
                return [schema.CurrentModeUpdate(current_mode_id=event.permissions), self._options()]
            case ev.TurnStarted(turn=1) if live:
                return [self._options()]
        text = self._remark_on(event, live)
        return [] if text is None else [remark(text)]

    def _of_conversation(self, event: ev.Event, live: bool) -> list[Update]:
        """Return the top agent's words as they stream. The user's are sent only in a replay: the editor has them."""
        match event:
            case ev.Requesting():
                self._streamed.clear()
            case ev.Delta() if event.kind != "call":
                self._streamed.add(event.kind)
                return [_chunk(event.kind, event.text)]
            case ev.MessageQueued(source="user") if not live:
                return _said(event)
        return []

    def _remark_on(self, event: ev.Event, live: bool) -> str | None:
        """Return what the program itself has to say about an event. A replayed notice or retry is no longer news."""
        match event:
            case ev.Notice() if live:
                return event.text if event.level == "info" else f"{event.level.capitalize()}: {event.text}"
            case ev.Retrying() if live and event.agent == MAIN:
                return f"Retry {event.attempt} of {event.of} in {event.delay:.0f} s: {event.reason}"
            case ev.AttemptsRanked():
                return fenced(ranking_text(event))
            case ev.RoundStarted():
                return f"Round {event.round} of at most {event.cap}: {event.reason}"
            case ev.TurnEnded() if lines := self._verdict(event):
                return "\n".join(lines)
        return None

    def commands(self) -> Update:
        hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="optional text"))
        rows = [
            schema.AvailableCommand(name=slash.name, description=slash.description, input=hint)
            for slash in self.listings["slashes"]
        ]
        return schema.AvailableCommandsUpdate(available_commands=rows)

    def _options(self) -> Update:
        return schema.ConfigOptionUpdate(config_options=settings.options(self.listings, self._view))

    def _reply(self, event: ev.Replied) -> list[Update]:
        parts = [part for part in event.parts if isinstance(part, Text | Reasoning) and part.text]
        kinds = [("text" if isinstance(part, Text) else "reasoning", part.text) for part in parts]
        updates = [_chunk(kind, text) for kind, text in kinds if kind not in self._streamed]
        self._streamed.clear()
        cost = None if (usd := self._view.spend.cost) is None else schema.Cost(amount=usd, currency="USD")
        return [*updates, schema.UsageUpdate(used=event.usage.input + event.usage.output, size=event.window, cost=cost)]

    def _plan(self) -> Update:
        """Return the plan's steps and the top agent's todos as one list."""
        plan = self._view.plan
        steps = plan.steps if plan and plan.stage != "rejected" else ()
        rows = [(step.title, _status_of(step)) for step in steps]
        rows += [(todo.text, _TODO[todo.state]) for todo in self._view.todos.get(MAIN, ())]
        entries = [schema.PlanEntry(content=text, priority="medium", status=status) for text, status in rows]
        return schema.AgentPlanUpdate(entries=entries)

    def _verdict(self, event: ev.TurnEnded) -> list[str]:
        lines = [f"- The answer cites {citation}, which does not exist." for citation in event.bad_citations]
        if event.status in get_args(ProofStatus):
            evidence = self._view.evidence
            for check in evidence.checks:
                lines.append(f"- {check.name}: {', '.join(filter(None, [check.state, check.summary]))}")
            lines += [f"- {finding.sentence}" for finding in evidence.findings if finding.is_open]
            lines += [f"- {flag}" for flag in evidence.flags]
            if evidence.proof:
                lines += [f"- {note}" for note in (*example_lines(evidence.proof), *notes_of(evidence.proof))]
        if event.status == "answered" and not lines:
            return []
        return [": ".join(filter(None, [f"**{event.status}**", event.reason])), *lines]


def remark(text: str) -> Update:
    """The program's own words, quoted to set them apart from the model's."""
    return _chunk("text", "\n\n> " + printable(text).replace("\n", "\n> ") + "\n\n")


def _status_of(step: Step) -> schema.PlanEntryStatus:
    if step.done:
        return "completed"
    return "in_progress" if step.lane else "pending"


def _chunk(kind: str, text: str) -> Update:
    block = schema.TextContentBlock(text=encodable(text))
    return schema.AgentMessageChunk(content=block) if kind == "text" else schema.AgentThoughtChunk(content=block)


def _said(event: ev.MessageQueued) -> list[Update]:
    images = [schema.ImageContentBlock(data=image.data, mime_type=image.media_type) for image in event.images]
    words = schema.UserMessageChunk(content=schema.TextContentBlock(text=event.label or event.text))
    return [words, *(schema.UserMessageChunk(content=image) for image in images)]
