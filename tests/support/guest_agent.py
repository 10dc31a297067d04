"""A small ACP agent that a test scripts. It runs as a guest, and keeps its state in the folder that it is given.

`script.json` there holds a list of steps for each prompt, which are used up in order, and how the agent starts.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

FOLDER = Path(sys.argv[1])
SCRIPT = json.loads((FOLDER / "script.json").read_text())
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


def note(kind, **facts):
    with open(FOLDER / "heard.jsonl", "a") as file:
        file.write(json.dumps({"kind": kind, **facts}) + "\n")


def noted(kind):
    file = FOLDER / "heard.jsonl"
    rows = map(json.loads, file.read_text().splitlines() if file.exists() else ())
    return [row for row in rows if row["kind"] == kind]


class ScriptedAgent:
    def __init__(self):
        self.session = ""
        self.cancelled = asyncio.Event()

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        note("start")
        resume = {"resume": {}} if SCRIPT.get("resumes") == "resume" else {}
        can = {"loadSession": SCRIPT.get("resumes") == "load", "sessionCapabilities": resume}
        info = {"name": "scripted", "version": "1.0"}
        greeting = {"protocolVersion": SCRIPT.get("version", 1), "agentCapabilities": can, "agentInfo": info}
        return schema.InitializeResponse.model_validate(greeting)

    async def new_session(self, cwd, **_):
        if not SCRIPT.get("signed_in", True):
            raise acp.RequestError.auth_required()
        self.session = f"session-{len(noted('session')) + 1}"
        note("session", cwd=cwd)
        modes = {"currentModeId": "bold", "availableModes": [{"id": id, "name": id} for id in ("bold", "careful")]}
        models = [{"value": name, "name": name} for name in ("small", "large")]
        choice = {"type": "select", "id": "m", "name": "Model", "category": "model", "currentValue": "small"}
        opened = {"sessionId": self.session, "modes": modes, "configOptions": [choice | {"options": models}]}
        return schema.NewSessionResponse.model_validate(opened)

    async def resume_session(self, session_id, **_):
        if SCRIPT.get("forgets"):
            raise acp.RequestError.session_not_found(session_id)
        self.session = session_id
        return schema.ResumeSessionResponse()

    async def load_session(self, session_id, **_):
        self.session = session_id
        await self.say("A replay of old words.")
        return schema.LoadSessionResponse()

    async def set_session_mode(self, session_id, mode_id, **_):
        note("setting", value=mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(self, config_id, session_id, value, **_):
        note("setting", value=value)
        return schema.SetSessionConfigOptionResponse(config_options=[])

    async def cancel(self, session_id, **_):
        note("cancel")
        self.cancelled.set()

    async def prompt(self, session_id, prompt, **_):
        number = len(noted("prompt"))
        note("prompt", session=session_id, text=prompt[0].text)
        self.cancelled.clear()
        for name, *arguments in SCRIPT["prompts"][number] if number < len(SCRIPT["prompts"]) else [["say", "Done."]]:
            if stop_reason := await getattr(self, name)(*arguments):
                return schema.PromptResponse(stop_reason=stop_reason)
        return schema.PromptResponse(stop_reason="end_turn")

    async def tell(self, update):
        message = schema.SessionNotification.model_validate({"sessionId": self.session, "update": update})
        await self.client.session_update(self.session, message.update)

    async def is_permitted(self, call):
        options = [schema.PermissionOption.model_validate(option) for option in OPTIONS]
        call = schema.ToolCallUpdate.model_validate(call)
        answer = await self.client.request_permission(session_id=self.session, tool_call=call, options=options)
        chosen = getattr(answer.outcome, "option_id", "cancelled")
        note("answer", chosen=chosen)
        return chosen.startswith("allow")

    # The steps

    async def say(self, text):
        await self.tell({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})

    async def run(self, command, asks=False):
        """Like Claude's adapter, this announces a call before it knows the command."""
        call = {"toolCallId": "the-same-id", "kind": "execute", "title": "Terminal"}
        await self.tell(call | {"sessionUpdate": "tool_call", "status": "pending"})
        call |= {"rawInput": {"command": command}}
        await self.tell(call | {"sessionUpdate": "tool_call_update"})
        output, code = b"Refused.", 1
        if not asks or await self.is_permitted(call):
            pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
            shell = await asyncio.create_subprocess_shell(command, **pipes, stderr=asyncio.subprocess.STDOUT)
            output, code = await shell.stdout.read(), await shell.wait()
        content = [{"type": "content", "content": {"type": "text", "text": f"```console\n{output.decode()}```"}}]
        status = "failed" if code else "completed"
        await self.tell(call | {"sessionUpdate": "tool_call_update", "status": status, "content": content})

    async def edit(self, name, text):
        path = Path.cwd() / name
        diff = {"type": "diff", "path": str(path), "newText": text}
        call = {"toolCallId": name, "kind": "edit", "title": f"Edit {path}", "content": [diff]}
        status = "failed"
        if await self.is_permitted(call):
            path.write_text(text)
            status = "completed"
        await self.tell({"toolCallId": name, "sessionUpdate": "tool_call_update", "status": status})

    async def hang(self, obeys_cancel=True):
        await (self.cancelled if obeys_cancel else asyncio.Event()).wait()
        return "cancelled"

    async def stop(self, reason):
        return reason

    async def print(self, text):
        os.write(1, text.encode())

    async def die(self, last_words):
        os.write(2, last_words.encode())
        os._exit(7)


asyncio.run(acp.run_agent(ScriptedAgent(), use_unstable_protocol=True))
