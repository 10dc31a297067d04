"""The three model APIs from the server's side: which histories they refuse, and how they stream a reply."""

import itertools
import json
import re
from dataclasses import dataclass

OUTPUT_TOKENS = 100
_serial = itertools.count(1)


@dataclass
class Call:
    name: str
    arguments: str


class Invalid(Exception):
    pass


def _need(condition, fault):
    if not condition:
        raise Invalid(fault)


class _Calls:
    def __init__(self, pattern):
        self.pattern, self.seen, self.open = pattern, set(), set()

    def made(self, call_id, name, arguments):
        _need(re.fullmatch(self.pattern, call_id), f"the call id {call_id!r} is malformed")
        _need(re.fullmatch(r"[\w-]{1,128}", name, re.ASCII), f"the tool name {name!r} is malformed")
        _need(call_id not in self.seen, f"the call id {call_id} is used twice")
        _need(isinstance(arguments, dict), "a call's arguments are not a JSON object")
        self.seen.add(call_id)
        self.open.add(call_id)

    def answered(self, call_id):
        _need(call_id in self.open, f"the result for {call_id} follows no such call")
        self.open.remove(call_id)

    def settled(self):
        _need(not self.open, f"the calls {sorted(self.open)} have no result")


def _decoded(text):
    try:
        return json.loads(text, parse_constant=lambda name: _need(False, f"{name} is not JSON"))
    except ValueError:
        return None


def _filled(content):
    _need(content.strip() if isinstance(content, str) else content, "empty content")
    for block in [] if isinstance(content, str) else content:
        _need(block.get("text", "x").strip(), "an empty text block")


def _check_chat(body):
    calls = _Calls(r".{1,40}")
    _need(body["messages"] and body["messages"][-1]["role"] in ("user", "tool"), "nothing to answer")
    for message in body["messages"]:
        if not message.get("tool_calls"):
            _filled(message.get("content"))
        if message["role"] == "tool":
            _need(isinstance(message["content"], str), "a tool message holds more than text")
            calls.answered(message["tool_call_id"])
        else:
            calls.settled()
        for one in message.get("tool_calls", ()):
            calls.made(one["id"], one["function"]["name"], _decoded(one["function"]["arguments"]))
    calls.settled()


def _check_responses(body):
    calls = _Calls(r".{1,64}")
    _need(body["input"], "nothing to answer")
    for item, after in itertools.pairwise([*body["input"], {}]):
        match item.get("type", "message"):
            case "function_call":
                calls.made(item["call_id"], item["name"], _decoded(item["arguments"]))
            case "function_call_output":
                calls.answered(item["call_id"])
                _filled(item["output"])
            case "reasoning":
                followed = after.get("type") in ("function_call", "reasoning") or after.get("role") == "assistant"
                _need(followed, "a reasoning item lacks the item that followed it")
            case _:
                _filled(item["content"])
                if item["role"] != "assistant":
                    calls.settled()
    calls.settled()


def _check_messages(body):
    calls = _Calls(r"[A-Za-z0-9_-]+")
    roles = [message["role"] for message in body["messages"]]
    _need(body.get("max_tokens"), "max_tokens is missing")
    _need(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles must alternate, from user to user")
    for message in body["messages"]:
        _filled(content := message["content"])
        blocks = [{"type": "text"}] if isinstance(content, str) else content
        for block in blocks:
            if block["type"] == "tool_result":
                calls.answered(block["tool_use_id"])
                _filled(block["content"])
            elif message["role"] == "user":
                calls.settled()
            elif block["type"] == "tool_use":
                calls.made(block["id"], block["name"], block["input"])
            elif block["type"] == "thinking":
                _need("signature" in block, "a thinking block has no signature")
        _need("thinking" not in blocks[-1]["type"], "a message ends with thinking")
        if message["role"] == "user":
            calls.settled()


def history_fault(api, body):
    """Why a strict server would refuse this request, if it would."""
    try:
        json.dumps(body, ensure_ascii=False).encode()
        {"chat": _check_chat, "responses": _check_responses, "messages": _check_messages}[api](body)
    except (Invalid, UnicodeEncodeError) as fault:
        return str(fault)
    return None


def _halves(text):
    return [half for half in (text[: len(text) // 2], text[len(text) // 2 :]) if half]


def _chat(parts, tokens, truncated):
    def chunk(delta, reason=None):
        return {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    body, calls = [chunk({"role": "assistant", "content": ""})], 0
    for part in parts:
        if isinstance(part, str):
            body += [chunk({"content": half}) for half in _halves(part)]
            continue
        pieces = [{"id": f"call_{next(_serial)}", "type": "function", "function": {"name": part.name}}]
        pieces += [{"function": {"arguments": half}} for half in _halves(part.arguments)]
        body += [chunk({"tool_calls": [{"index": calls, **piece}]}) for piece in pieces]
        calls += 1
    reason = "length" if truncated else "tool_calls" if calls else "stop"
    usage = {"choices": [], "usage": {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS}}
    return body, [chunk({}, reason), usage, "[DONE]"]


def _responses(parts, tokens, truncated):
    body, output = [{"type": "response.created", "response": {"status": "in_progress", "output": []}}], []
    for index, part in enumerate(parts):
        number = next(_serial)
        if isinstance(part, str):
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
            kind, text, whole = "output_text", part, {"content": [{"type": "output_text", "text": part}]}
        else:
            item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": part.name}
            kind, text, whole = "function_call_arguments", part.arguments, {"arguments": part.arguments}
        output.append(item | whole)
        body.append({"type": "response.output_item.added", "output_index": index, "item": item})
        body += [{"type": f"response.{kind}.delta", "output_index": index, "delta": half} for half in _halves(text)]
        body.append({"type": f"response.{kind}.done", "output_index": index})
        body.append({"type": "response.output_item.done", "output_index": index, "item": output[-1]})
    status = "incomplete" if truncated else "completed"
    response = {"status": status, "output": output, "usage": {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS}}
    response["incomplete_details"] = {"reason": "max_output_tokens"} if truncated else None
    return body, [{"type": f"response.{status}", "response": response}]


def _messages(parts, tokens, truncated):
    body = [{"type": "message_start", "message": {"content": [], "usage": {"input_tokens": tokens}}}]
    for index, part in enumerate(parts):
        if isinstance(part, str):
            block = {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": half} for half in _halves(part)]
        else:
            block = {"type": "tool_use", "id": f"toolu_{next(_serial)}", "name": part.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(part.arguments)]
        body.append({"type": "content_block_start", "index": index, "content_block": block})
        body += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        body.append({"type": "content_block_stop", "index": index})
    reason = "max_tokens" if truncated else "tool_use" if any(isinstance(p, Call) for p in parts) else "end_turn"
    last = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    return body, [last, {"type": "message_stop"}]


def events(api, reply, tokens, truncated=False):
    """The events that carry a reply, and apart from them those that end it."""
    parts = reply if isinstance(reply, list) else [reply]
    return {"chat": _chat, "responses": _responses, "messages": _messages}[api](parts, tokens, truncated)
