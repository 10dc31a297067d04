"""One agent's conversation as it is shown, and what that agent is doing now."""

import math

from sisyphus_agents.protocol import events
from sisyphus_agents.protocol.messages import Reasoning, ToolCall
from sisyphus_agents.protocol.text import as_typed, headline, printable
from sisyphus_tui.state.entries import CallEntry, Entry, Note, Said, Streamed, TurnResult
from sisyphus_tui.state.plain_words import tool_words

TAIL_CHARS = 400
_UNSEEN = "declare_intent"  # the header shows what came of it


class Transcript:
    """Entries are only ever appended or changed in place; `revision` grows with either."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.revision = 0
        self.retry: events.Retrying | None = None  # while the agent waits for it
        self.last_reply: Streamed | None = None
        self._phase = ""
        self._live: list[Streamed] = []
        self._latest: Streamed | None = None
        self._requested: dict[str, ToolCall] = {}
        self._running: dict[str, CallEntry] = {}
        self._unseen: set[str] = set()

    @property
    def tool(self) -> str:
        """The newest call that still runs, with its main argument."""
        call = next(reversed(self._running.values()), None)
        return headline(f"{tool_words(call.name)} {call.summary}") if call else ""

    @property
    def output(self) -> str:
        """Of the newest call that still runs."""
        return call.output if (call := next(reversed(self._running.values()), None)) else ""

    @property
    def doing(self) -> str:
        """A few words; empty at rest."""
        if retry := self.retry:
            return f"retry {retry.attempt} of {retry.of}: {headline(retry.reason)}"
        return self.tool or self._phase

    @property
    def tail(self) -> str:
        """The last words that the model wrote, on one line."""
        return " ".join(printable(self._latest.text[-TAIL_CHARS:]).split()) if self._latest else ""

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        self.revision += 1

    def deliver(self, message: events.MessageQueued, stand_in: Said | None = None) -> None:
        last = self.entries[-1] if self.entries else None
        text = as_typed(message.text) if message.images else message.text
        if stand_in:
            stand_in.text, stand_in.label, stand_in.images = text, message.label, len(message.images)
            self._touch(stand_in)
        elif message.source == "program" and isinstance(last, Note) and last.kind == "round" and not last.detail:
            last.detail = message.text  # the round's line has already said why
            self._touch(last)
        elif message.source != "context":
            self.add(Said(message.source, text, message.label, len(message.images)))

    def request(self) -> None:
        self._void(self._live)
        self._live, self._phase, self.retry = [], "thinking", None

    def stream(self, delta: events.Delta) -> bool:
        """Whether `doing` changed."""
        before = self._phase
        if delta.kind == "call":
            self._phase = "thinking" if delta.text == _UNSEEN else f"preparing {headline(delta.text, 40)}"
        else:
            self._phase = "writing" if delta.kind == "text" else "thinking"
            if not self._live or self._live[-1].kind != delta.kind:
                self._live.append(Streamed(delta.kind, live=True))
                self.add(self._live[-1])
            self._latest = self._live[-1]
            self._latest.text += delta.text
            self._touch(self._latest)
        return self._phase != before

    def wait_for(self, retry: events.Retrying) -> None:
        self.request()
        self.retry = retry
        self.add(Note("retry", f"Retry {retry.attempt} of {retry.of} in {math.ceil(retry.delay)} s: {retry.reason}"))

    def reply(self, reply: events.Replied) -> None:
        """The streamed entries take the final text, so that a live transcript reads as a resumed one does."""
        self._requested = {part.id: part for part in reply.parts if isinstance(part, ToolCall)}
        wholes: list[Streamed] = []
        for part in reply.parts:
            if isinstance(part, ToolCall) or not part.text:
                continue
            whole = Streamed("reasoning" if isinstance(part, Reasoning) else "text", part.text)
            if wholes and wholes[-1].kind == whole.kind:
                wholes[-1].text += f"\n\n{whole.text}"
            else:
                wholes.append(whole)
        for whole in wholes:
            if self._live:
                entry = self._live.pop(0)
                entry.kind, entry.text, entry.live = whole.kind, whole.text, False
                self._touch(entry)
            else:
                self.add(entry := whole)
            self._latest = entry
            if entry.kind == "text":
                self.last_reply = entry
        self._void(self._live)
        self._live, self._phase, self.retry = [], "", None

    def start_call(self, started: events.ToolStarted) -> None:
        if started.name == _UNSEEN:
            self._unseen.add(started.call_id)
            return
        requested, outer = self._requested.get(started.call_id), self._running.get(started.within)
        call = CallEntry(started.name, started.summary, requested.arguments if requested else "")
        call.depth = outer.depth + 1 if outer else 0
        self._running[started.call_id] = call
        self.add(call)

    def show_output(self, output: events.CallOutput) -> None:
        if call := self._running.get(output.call_id):
            call.output = output.text
            self._touch(call)

    def finish_call(self, finished: events.ToolFinished) -> None:
        if finished.call_id in self._unseen:
            self._unseen.remove(finished.call_id)
            return
        if (call := self._running.pop(finished.call_id, None)) is None:  # it was never started
            requested = self._requested.get(finished.call_id, ToolCall("", "tool", ""))
            self.add(call := CallEntry(requested.name, "", requested.arguments))
        call.state = "ok" if finished.ok else "failed"
        call.result, call.diff, call.images = finished.text, finished.diff, len(finished.images)
        call.output, call.ran = "", finished.ran
        self._touch(call)

    def rest(self) -> None:
        """Whatever was streamed before a stop stays readable."""
        for entry in self._live:
            entry.live = False
            self._touch(entry)
        self._live, self._phase, self.retry = [], "", None

    def end_turn(self, ended: events.TurnEnded, seconds: float) -> None:
        self.rest()
        if ended.bad_citations and self.last_reply:
            self.last_reply.bad_citations = ended.bad_citations
            self._touch(self.last_reply)
        self.add(TurnResult(ended.status, ended.reason, seconds, ended.bad_citations))

    def _void(self, entries: list[Streamed]) -> None:
        for entry in entries:
            entry.text, entry.live = "", False
            self._touch(entry)

    def _touch(self, entry: Entry) -> None:
        entry.revision += 1
        self.revision += 1
