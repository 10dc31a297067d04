"""OpenAI's Responses API, with nothing stored on the server."""

from collections.abc import Iterator
from typing import Literal

from sisyphus_agents.protocol.messages import Image, Reasoning, Text, ToolCall, Usage
from sisyphus_agents.providers.base import Json, Request
from sisyphus_agents.providers.failures import check_ending, classify
from sisyphus_agents.providers.history import Exchange, parsed
from sisyphus_agents.providers.quirks import Quirks
from sisyphus_agents.providers.reader import PartialPart, StreamReader, data_url

KINDS: dict[str, Literal["text", "reasoning", "call"]] = {
    "message": "text",
    "reasoning": "reasoning",
    "function_call": "call",
}
DELTAS = {
    "response.output_text.delta": "message",
    "response.refusal.delta": "message",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "function_call",
}


def body(request: Request, steps: list[Exchange], quirks: Quirks) -> Json:
    tools = [
        {"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters}
        | quirks.tool
        for tool in request.tools
    ]
    return {"tools": tools, "instructions": request.system, "input": [item for s in steps for item in _items(s)]}


def _items(step: Exchange) -> Iterator[Json]:
    for result in step.results:
        output = [_block(Text(result.text)), *map(_block, result.images)] if result.images else result.text
        yield {"type": "function_call_output", "call_id": result.call_id, "output": output}
    if step.said:
        yield {"type": "message", "role": "user", "content": [_block(part) for part in step.said]}
    for part in step.reply:
        match part:
            case Reasoning(native=dict(item)):
                yield item
            case ToolCall():
                yield {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments}
            case Text():
                yield {"type": "message", "role": "assistant", "content": part.text} | (part.native or {})


def _block(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


class ResponsesStream(StreamReader):
    closed_arguments = False

    def read(self, event: Json) -> None:
        match kind := event.get("type"):
            case _ if kind in DELTAS:
                self.add(self._draft(DELTAS[kind], event.get("output_index", event.get("item_id"))), event["delta"])
            case "response.reasoning_summary_part.added" if event.get("summary_index"):
                self.add(self._draft("reasoning", event.get("output_index", event.get("item_id"))), "\n\n")
            case "response.function_call_arguments.done":
                self.closed_arguments = True
            case "response.output_item.done":
                self._item(event["item"], event.get("output_index", event["item"].get("id")))
            case "response.completed" | "response.incomplete":
                self._finish(event["response"])
            case "response.failed":
                raise classify(None, event["response"].get("error") or "the response failed")
            case "error":
                raise classify(None, event)

    def _draft(self, item_type: str, place: object) -> PartialPart:
        return self.drafts.setdefault((item_type, place), PartialPart(KINDS[item_type]))

    def _item(self, item: Json, place: object) -> None:
        if item["type"] not in KINDS:
            return
        draft = self._draft(item["type"], place)
        if draft.kind == "call":
            draft.id = item.get("call_id") or ""
            draft.name = item["name"]
        else:
            draft.native = _wanted_back(item)
        whole = _text_of(item)
        if not draft.pieces:
            self.add(draft, whole)
        elif whole:
            draft.pieces = [whole]

    def _finish(self, response: Json) -> None:
        """End the reply: note its usage, and whether it was cut off. Raises ProviderError for a bad ending."""
        if not self.drafts:  # the host streamed no parts, and sends them all here
            for place, item in enumerate(response.get("output") or ()):
                self._item(item, place)
        # A call that never finished has no name yet.
        self.drafts = {key: draft for key, draft in self.drafts.items() if draft.kind != "call" or draft.name}
        last = next(reversed(self.drafts.values()), PartialPart("text"))
        # llama.cpp says "completed" of a call that the token limit cut off.
        broken_off = last.kind == "call" and not self.closed_arguments and parsed(last.text or "{}") is None
        self.ended = True
        self.cut = response.get("status") == "incomplete" or broken_off
        usage = response.get("usage") or {}
        self.usage = _usage(usage)
        self.note_cost(usage)
        check_ending((response.get("incomplete_details") or {}).get("reason") or "")


def _text_of(item: Json) -> str:
    if item["type"] == "function_call":
        return item.get("arguments") or ""
    if item["type"] == "message":
        return "".join(block.get("text") or block.get("refusal") or "" for block in item.get("content") or ())
    return "\n\n".join(block["text"] for block in item.get("summary") or item.get("content") or ())


def _wanted_back(item: Json) -> Json:
    """Return what later requests must repeat of a message or of reasoning."""
    if item["type"] == "message":
        return {"phase": item["phase"]} if item.get("phase") else {}
    if not (item.get("encrypted_content") or item.get("content")):
        return {}  # An id alone would point at something that was never stored.
    return {key: value for key, value in item.items() if key != "status" and value is not None}


def _usage(usage: Json) -> Usage:
    details = usage.get("input_tokens_details") or {}
    return Usage(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
    )
