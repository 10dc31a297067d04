"""Turns what a guest does during one prompt into our events, so that it is live in the same panels."""

import asyncio
import math
from typing import Literal

from acp import schema
from sisyphus_agents.guests.calls import GuestCall, Update
from sisyphus_agents.guests.meter import Meter
from sisyphus_agents.guests.permission import admit_call
from sisyphus_agents.loop import gate
from sisyphus_agents.loop.agent import Agent, CommandRun
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import RESULT_BYTES
from sisyphus_agents.protocol.messages import Reasoning, ReplyPart, Text, ToolCall, Usage
from sisyphus_agents.protocol.records import Todo
from sisyphus_agents.protocol.text import clip, encodable, headline

Said = Literal["text", "reasoning"]
_TODO_STATES: dict[str, Literal["active", "done"]] = {"in_progress": "active", "completed": "done"}
_MOST_TODOS = 100
_PATIENCE_WITH_A_CALL = 10  # a long command prints nothing that we see


class Relay:
    def __init__(self, runtime: Runtime, agent: Agent, meter: Meter, *, could_write: bool) -> None:
        self.has_heard = False  # so the guest has taken the prompt in
        self.has_refused = False  # one of its calls
        self.is_between_steps = False  # a call has ended, and the guest has done nothing since
        self._runtime = runtime
        self._agent = agent
        self._model = agent.current_model
        self._meter = meter
        self._could_write = could_write
        self._said: list[tuple[Said, list[str]]] = []  # since the last call
        self._message_id: str | None = None
        self._calls: dict[str, GuestCall] = {}  # those that are open, by the guest's id
        self._finished: set[str] = set()
        self._judging: set[asyncio.Task[None]] = set()
        self._looking: asyncio.Task[str] | None = None
        self._is_stopping = False

    @property
    def patience(self) -> float:
        if self._judging:
            return math.inf
        return _PATIENCE_WITH_A_CALL if self._calls else 1

    @property
    def is_in_a_call(self) -> bool:
        """Say whether stopping now would cut a call short. One that thinks is a whole subagent, and does not count."""
        return any(call.id and call.kind != "think" for call in self._calls.values())

    def hear(self, update: object) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._stream("text", self._break_before(update.message_id) + text)
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self._stream("reasoning", text)
            case schema.ToolCallStart():
                self._finished.discard(update.tool_call_id)  # some guests use an id again
                self._follow(update)
            case schema.ToolCallProgress() if update.tool_call_id not in self._finished:
                self._follow(update)
            case schema.AgentPlanUpdate():
                self._show_plan(update)
            case schema.UsageUpdate() if cost := self._meter.take_cost():
                self._runtime.emit(ev.Charged(self._agent.id, self._model, Usage(), cost))

    async def permits(self, update: schema.ToolCallUpdate) -> bool:
        if self._is_stopping:
            return False
        call = self._call(update)
        self._show(call)
        judging = asyncio.create_task(admit_call(self._runtime, self._agent, call))
        self._judging.add(judging)
        try:
            await asyncio.wait([judging])
            if not judging.cancelled():
                judging.result()
        except Refusal as refusal:
            self._refuse(update.tool_call_id, call, refusal)
            return False
        finally:
            judging.cancel()
            self._judging.discard(judging)
        return not judging.cancelled()

    def stop_asking(self) -> None:
        """Take back the questions that wait for the user, and permit nothing more."""
        self._is_stopping = True
        for judging in self._judging:
            judging.cancel()

    def finish(self) -> tuple[ReplyPart, ...]:
        """Close the calls that are open, and return what the guest has said since its last one."""
        self.stop_asking()
        gate.close_calls(self._runtime, self._agent.id)
        self._note_window()
        return self._take_said()

    def log(self, parts: tuple[ReplyPart, ...]) -> None:
        """Log a reply that is not the prompt's last."""
        runtime = self._runtime
        self._note_window()
        usage = self._meter.take_context()
        runtime.emit(ev.Replied(self._agent.id, self._model, parts, usage, 0.0, runtime.window(self._model)))
        self._agent.partial.clear()

    def _note_window(self) -> None:
        if self._meter.window:
            self._runtime.windows[self._model] = self._meter.window

    def _break_before(self, message_id: str | None) -> str:
        """Return an empty line where one message follows another directly."""
        follows_another = message_id != self._message_id and bool(self._said) and self._said[-1][0] == "text"
        self._message_id = message_id
        return "\n\n" if follows_another else ""

    def _stream(self, kind: Said, text: str) -> None:
        if not (text := encodable(text)):
            return
        self.has_heard = True
        self.is_between_steps = False
        if not self._said or self._said[-1][0] != kind:
            self._said.append((kind, []))
        self._said[-1][1].append(text)
        if kind == "text":
            self._agent.partial.append(text)
        self._runtime.emit(ev.Delta(self._agent.id, kind, text))

    def _take_said(self) -> tuple[ReplyPart, ...]:
        parts: list[ReplyPart] = []
        for kind, pieces in self._said:
            text = "".join(pieces)
            self._agent.workspace.secrets.sources.spot(text)  # unlike a model, it has seen secrets unmasked
            parts.append(Text(text) if kind == "text" else Reasoning(text))
        self._said = []
        return tuple(parts)

    def _show_plan(self, plan: schema.AgentPlanUpdate) -> None:
        entries = plan.entries[:_MOST_TODOS]
        todos = (Todo(encodable(entry.content), _TODO_STATES.get(entry.status, "pending")) for entry in entries)
        self._runtime.emit(ev.TodosChanged(self._agent.id, tuple(todos)))

    def _call(self, update: Update) -> GuestCall:
        self.has_heard = True
        self.is_between_steps = False
        call = self._calls.setdefault(update.tool_call_id, GuestCall(self._agent.cwd))
        call.take(update)
        return call

    def _follow(self, update: Update) -> None:
        call = self._call(update)
        if call.is_known:
            self._show(call)
        else:
            self._runtime.emit(ev.Delta(self._agent.id, "call", call.name))
        if call.is_over:
            self._end(update.tool_call_id, call)

    def _show(self, call: GuestCall) -> None:
        """Log the call as a reply of the agent's, so that our own loop can take the conversation over."""
        if call.id:
            return
        runtime = self._runtime
        call.id = f"guest-{runtime.journal.seq + 1}"
        self.log((*self._take_said(), ToolCall(call.id, call.name, call.arguments)))
        runtime.emit(ev.ToolStarted(self._agent.id, call.id, call.name, headline(encodable(call.summary), 200)))

    def _refuse(self, their_id: str, call: GuestCall, refusal: Refusal) -> None:
        """ACP carries no reason with a refusal, so that follows as a message. The user's own words do not wait."""
        self.has_refused = True
        call.refusal = encodable(str(refusal))
        news = f"Your call `{headline(encodable(call.summary))}` was not permitted. {call.refusal}"
        if isinstance(refusal, gate.Denied) and refusal.has_users_words:
            self._runtime.tell(self._agent.id, "program", news, "Your answer goes to the guest")
        else:
            self._runtime.tell(self._agent.id, "context", news)
        if their_id in self._calls:
            self._end(their_id, call)

    def _end(self, their_id: str, call: GuestCall) -> None:
        runtime = self._runtime
        agent = self._agent
        del self._calls[their_id]
        self._finished.add(their_id)
        self.is_between_steps = not self.is_in_a_call
        diff = clip(encodable(call.diff()), 20 * RESULT_BYTES) if call.succeeded else ""
        runtime.emit(ev.ToolFinished(agent.id, call.id, self._result_of(call), call.succeeded, diff=diff))
        if call.command and not call.refusal:
            agent.commands.append(CommandRun(encodable(call.command), self._could_write, not call.succeeded))
        if not self._calls and not self._said:
            runtime.emit(ev.Requesting(agent.id, self._model))
        if self._could_write and (self._looking is None or self._looking.done()):
            self._looking = runtime.spawn(agent.workspace.ledger.tree())  # its changes show while it works on

    def _result_of(self, call: GuestCall) -> str:
        """Return a call's output for the log. The guest can open its own sign-in, and we must not keep that."""
        secrets = self._agent.workspace.secrets
        if call.succeeded and any(map(secrets.is_secret, call.mentioned_paths)):
            return "(The output is not kept, since the call names a secret file.)"
        output = encodable(call.refusal or call.output)
        secrets.sources.spot(output)
        # The mask comes first, since a secret that is cut in two is no longer found.
        return clip(self._runtime.config.mask.hide(output), RESULT_BYTES) or "(no output)"
