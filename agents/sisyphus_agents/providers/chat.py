"""Chat Completions, as OpenAI and the hosts that follow it speak it."""

import json
from collections.abc import Iterator
from typing import Literal

from sisyphus_agents.protocol.messages import Image, Reasoning, ReplyPart, Text, ToolCall, ToolSchema, Usage, text_of
from sisyphus_agents.providers.base import Json, OnDelta, Reply, Request
from sisyphus_agents.providers.failures import check_ending
from sisyphus_agents.providers.history import NO_REPLY, Exchange, parsed
from sisyphus_agents.providers.inline_thinking import ThinkingSplitter
from sisyphus_agents.providers.quirks import Quirks
from sisyphus_agents.providers.reader import PartialPart, StreamReader, data_url
from sisyphus_agents.providers.schemas import narrowed


def body(request: Request, steps: list[Exchange], quirks: Quirks) -> Json:
    system = [{"role": "system", "content": request.system}] if request.system.strip() else []
    tools = [{"type": "function", "function": _function(tool, quirks)} for tool in request.tools]
    return {"tools": tools, "messages": system + [message for step in steps for message in _messages(step, quirks)]}


def _function(tool: ToolSchema, quirks: Quirks) -> Json:
    function: Json = {"name": tool.name, "description": tool.description}
    if not quirks.narrow_schemas:
        return function | {"parameters": tool.parameters}
    return function | ({"parameters": narrowed(tool.parameters)} if tool.parameters.get("properties") else {})


def _messages(step: Exchange, quirks: Quirks) -> Iterator[Json]:
    said: list[Text | Image] = []
    for result in step.results:
        yield {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
        if result.images:  # Only a user's message can hold them.
            said += [Text(f"The images from call {result.call_id}:"), *result.images]
    if said := said + step.said:
        if step.results and quirks.reply_after_results:
            yield _assistant([NO_REPLY], quirks)
        plain = all(isinstance(part, Text) for part in said)
        yield {"role": "user", "content": text_of(tuple(said)) if plain else [_block(part) for part in said]}
    if step.reply:
        yield _assistant(step.reply, quirks)


def _block(part: Text | Image) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _assistant(parts: list[ReplyPart], quirks: Quirks) -> Json:
    text = text_of(tuple(parts))
    message: Json = {"role": "assistant", "content": text} | quirks.assistant_message
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | (call.native or quirks.call)
        for call in parts
        if isinstance(call, ToolCall)
    ]
    if calls:
        message["tool_calls"] = calls
    for part in parts:
        match part:
            case Reasoning(native={"details": details}):
                message["reasoning_details"] = details
            case Reasoning(native={"field": "content", **signature}):
                thinking = {"type": "thinking", "thinking": [_block(Text(part.text))], **signature}
                message["content"] = [thinking, _block(Text(text))] if text else [thinking]
            case Reasoning(native={"field": "tag"}):
                message["content"] = f"<think>{part.text}</think>\n\n{text}"
            case Reasoning(native={"field": name}):
                message[name] = part.text
    return message


class ChatStream(StreamReader):
    def __init__(self, on_delta: OnDelta) -> None:
        super().__init__(on_delta)
        self._splitter = ThinkingSplitter()

    def reply(self, api: str, used_ids: set[str]) -> Reply:
        self._content(*self._splitter.rest())
        return super().reply(api, used_ids)

    def read(self, event: Json) -> None:
        if usage := event.get("usage"):
            self.usage = _usage(usage)
            self.note_cost(usage)
            # Some hosts give no finish reason, but the closing count comes only after a whole reply.
            self.ended = self.ended or bool(self.drafts and self.usage.output and not event.get("choices"))
        for choice in event.get("choices") or ():
            self._delta(choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                self._finish(reason.lower())

    def _delta(self, delta: Json) -> None:
        """Add one streamed chunk's thinking, text and tool calls to the reply."""
        if thought := delta.get("reasoning_content"):
            self._think("reasoning_content", thought)
        elif thought := delta.get("reasoning"):
            self._think("reasoning", thought)
        for detail in delta.get("reasoning_details") or ():
            self._detail(detail)
        content = delta.get("content") or delta.get("refusal")
        if isinstance(content, str):
            for kind, piece in self._splitter.feed(content):
                self._content(kind, piece)
        else:
            for block in content or ():
                self._block(block)
        for piece in delta.get("tool_calls") or ():
            self._call(piece)

    def _block(self, block: Json) -> None:
        """Mistral sends thinking as blocks of the content, and wants their signature back."""
        for thought in block.get("thinking") or ():
            self._think("content", thought.get("text"))
        if signature := block.get("signature"):
            self._draft("reasoning").native |= {"field": "content", "signature": signature}
        if text := block.get("text"):
            self.add(self._draft("text"), text)

    def _content(self, kind: Literal["text", "reasoning"], piece: str) -> None:
        if piece and kind == "reasoning":
            self._think("tag", piece)
        elif piece:
            self.add(self._draft("text"), piece)

    def _draft(self, kind: Literal["text", "reasoning"]) -> PartialPart:
        if kind not in self.drafts:
            new: dict[object, PartialPart] = {kind: PartialPart(kind)}
            # Reasoning leads, even where its signature comes last.
            self.drafts = new | self.drafts if kind == "reasoning" else self.drafts | new
        return self.drafts[kind]

    def _think(self, field: str, text: str) -> None:
        draft = self._draft("reasoning")
        draft.native["field"] = field
        self.add(draft, text)

    def _detail(self, detail: Json) -> None:
        """OpenRouter streams each signed block in pieces, and wants it back whole."""
        details = self._draft("reasoning").native.setdefault("details", [])
        last, key = details[-1] if details else {}, detail.get("type", "").removeprefix("reasoning.")
        if key in ("text", "summary") and all(last.get(name) == detail.get(name) for name in ("type", "index")):
            whole = (last.get(key) or "") + (detail.get(key) or "")
            last |= {name: value for name, value in detail.items() if value} | {key: whole}
        else:
            details.append(detail)

    def _call(self, piece: Json) -> None:
        """Add a streamed piece to the tool call that it belongs to."""
        function = piece.get("function") or {}
        draft = self._draft_of_call(piece.get("index"), piece.get("id"), has_name=bool(function.get("name")))
        draft.id = draft.id or piece.get("id") or ""
        draft.name = draft.name or function.get("name") or ""
        if extra := piece.get("extra_content"):
            draft.native["extra_content"] = extra
        arguments = function.get("arguments")
        self.add(draft, json.dumps(arguments) if isinstance(arguments, dict) else arguments)

    def _draft_of_call(self, index: int | None, call_id: str | None, *, has_name: bool) -> PartialPart:
        """Return the latest call with this index, or begin another: some hosts give every call the same, or none."""
        same_index = [draft for key, draft in self.drafts.items() if isinstance(key, tuple) and key[0] == index]
        if same_index and not (has_name and self._is_another(same_index[-1], call_id)):
            return same_index[-1]
        draft = self.drafts[index, len(self.drafts)] = PartialPart("call")
        return draft

    @staticmethod
    def _is_another(draft: PartialPart, call_id: str | None) -> bool:
        if call_id and draft.id:
            return call_id != draft.id
        return bool(draft.name) and parsed(draft.text) is not None

    def _finish(self, reason: str) -> None:
        check_ending(reason)
        self.ended, self.cut = True, self.cut or reason in ("length", "max_tokens")


def _usage(usage: Json) -> Usage:
    details, given = usage.get("prompt_tokens_details") or {}, usage.get("prompt_tokens") or 0
    # Some hosts count reasoning in the total alone.
    output = max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - given)
    cached = details.get("cached_tokens") or usage.get("cached_tokens") or 0
    return Usage(given, output, cached, details.get("cache_write_tokens") or 0)
