"""Anthropic's Messages API."""

import json

from sisyphus_agents.protocol.messages import Image, Part, Reasoning, Text, ToolCall, ToolResult, Usage
from sisyphus_agents.providers.base import Json, OnDelta, ProviderError, Request
from sisyphus_agents.providers.failures import check_ending, refusal
from sisyphus_agents.providers.history import Exchange, parsed
from sisyphus_agents.providers.quirks import Quirks
from sisyphus_agents.providers.reader import PartialPart, StreamReader


def body(request: Request, steps: list[Exchange], quirks: Quirks) -> Json:
    messages: list[Json] = []
    for step in steps:
        shown: list[Part] = [*step.results, *step.said]
        messages.append({"role": "user", "content": [_block(part) for part in shown]})
        if step.reply:
            messages.append({"role": "assistant", "content": [_block(part) for part in step.reply]})
    if quirks.marks_last_block:
        messages[-1]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    tools = [
        {"name": tool.name, "description": tool.description, "input_schema": tool.parameters} | quirks.tool
        for tool in request.tools
    ]
    # With a marker of its own, the prompt stays cached across lanes and past a summary.
    system = {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
    return {"tools": tools, "system": [system] if request.system.strip() else [], "messages": messages}


def _block(part: Part) -> Json:
    match part:
        case Text():
            return {"type": "text", "text": part.text}
        case Image():
            return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
        case ToolCall():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": parsed(part.arguments)}
        case ToolResult():
            content = [_block(Text(part.text)), *map(_block, part.images)] if part.images else part.text
            failed = not (part.ok or part.images)  # the API refuses an error that holds an image
            return {"type": "tool_result", "tool_use_id": part.call_id, "content": content, "is_error": failed}
        case Reasoning():
            native = part.native or {}
            return native | {"thinking": part.text} if "signature" in native else native


class MessagesStream(StreamReader):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self.counts: Json = {}

    def read(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta" if draft := self.drafts.get(event["index"]):
                delta = event["delta"]
                self.add(draft, delta.get("text") or delta.get("thinking") or delta.get("partial_json"))
                if signature := delta.get("signature"):
                    draft.native["signature"] += signature
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "message_start":
                self._count(event["message"].get("usage") or {})
            case "message_delta":
                self._count(event.get("usage") or {})
                self._stop(event["delta"])
            case "message_stop":
                self.ended = True

    def _start(self, index: int, block: Json) -> None:
        match block["type"]:
            case "text":
                draft, start = PartialPart("text"), block.get("text")
            case "thinking":
                native = {"type": "thinking", "signature": block.get("signature") or ""}
                draft, start = PartialPart("reasoning", native=native), block.get("thinking")
            case "redacted_thinking":
                draft, start = PartialPart("reasoning", native=block), None
            case "tool_use":
                draft = PartialPart("call", id=block.get("id") or "", name=block["name"])
                start = json.dumps(block["input"]) if block.get("input") else None
            case _:
                return
        self.drafts[index] = draft
        self.add(draft, start)

    def _count(self, usage: Json) -> None:
        self.note_cost(usage)
        self.counts |= {name: number for name, number in usage.items() if number}
        read, written = (self.counts.get(f"cache_{what}_input_tokens", 0) for what in ("read", "creation"))
        given = self.counts.get("input_tokens", 0) + read + written
        self.usage = Usage(given, self.counts.get("output_tokens", 0), read, written)

    def _stop(self, delta: Json) -> None:
        match delta.get("stop_reason"):
            case "refusal":
                raise refusal((delta.get("stop_details") or {}).get("explanation") or "it gave no reason")
            case "schema_enforcement_failed":
                raise ProviderError("transient", "The model's reply did not fit a tool's schema.")
            case "model_context_window_exceeded" as reason:
                check_ending(reason)
            case "max_tokens":
                self.cut = True
            case "pause_turn":  # Unfinished: with no call to answer, it goes on as a cut reply does.
                self.cut = all(draft.kind != "call" for draft in self.drafts.values())
