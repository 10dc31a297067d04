"""A small ACP agent that a test scripts. It runs as a guest, and keeps its state in the folder that it is given.

`script.json` there holds a list of steps for each prompt, which are used up in order, and how the agent starts.
It writes the messages itself, since the ACP library takes a second to import and many tests start this twice.
"""

import asyncio
import itertools
import json
import os
import sys
from pathlib import Path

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


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


class Refused(Exception):
    """Its arguments are the code and the message of a JSON-RPC error."""


class ScriptedAgent:
    def __init__(self):
        self.session = ""
        self.cancelled = asyncio.Event()
        self.ids = itertools.count()
        self.questions = {}

    async def serve(self):
        async with asyncio.TaskGroup() as tasks:
            while line := await asyncio.to_thread(sys.stdin.readline):
                message = json.loads(line)
                if "method" in message:
                    tasks.create_task(self.answer(message))
                else:
                    self.questions.pop(message["id"]).set_result(message["result"])
            os._exit(0)

    async def answer(self, request):
        try:
            answer = {"result": await getattr(self, request["method"].replace("/", "_"))(request["params"])}
        except Refused as refused:
            answer = {"error": {"code": refused.args[0], "message": refused.args[1]}}
        if "id" in request:
            send(id=request["id"], **answer)

    # The methods of ACP

    async def initialize(self, given):
        note("start")
        resume = {"resume": {}} if SCRIPT.get("resumes") == "resume" else {}
        can = {"loadSession": SCRIPT.get("resumes") == "load", "sessionCapabilities": resume}
        info = {"name": "scripted", "version": "1.0"}
        return {"protocolVersion": SCRIPT.get("version", 1), "agentCapabilities": can, "agentInfo": info}

    async def session_new(self, given):
        if not SCRIPT.get("signed_in", True):
            raise Refused(-32000, "Authentication required")
        self.session = f"session-{len(noted('session')) + 1}"
        note("session", cwd=given["cwd"])
        modes = {"currentModeId": "bold", "availableModes": [{"id": id, "name": id} for id in ("bold", "careful")]}
        models = [{"value": name, "name": name} for name in ("small", "large")]
        choice = {"type": "select", "id": "m", "name": "Model", "category": "model", "currentValue": "small"}
        return {"sessionId": self.session, "modes": modes, "configOptions": [choice | {"options": models}]}

    async def session_resume(self, given):
        if SCRIPT.get("forgets"):
            raise Refused(-32002, "Session not found")
        self.session = given["sessionId"]
        return {}

    async def session_load(self, given):
        self.session = given["sessionId"]
        await self.say("A replay of old words.")
        return {}

    async def session_set_mode(self, given):
        note("setting", value=given["modeId"])
        return {}

    async def session_set_config_option(self, given):
        note("setting", value=given["value"])
        return {"configOptions": []}

    async def session_cancel(self, given):
        note("cancel")
        self.cancelled.set()

    async def session_prompt(self, given):
        number = len(noted("prompt"))
        note("prompt", session=given["sessionId"], text=given["prompt"][0]["text"])
        self.cancelled.clear()
        for name, *arguments in SCRIPT["prompts"][number] if number < len(SCRIPT["prompts"]) else [["say", "Done."]]:
            if stop_reason := await getattr(self, name)(*arguments):
                return {"stopReason": stop_reason}
        return {"stopReason": "end_turn"}

    async def tell(self, update):
        send(method="session/update", params={"sessionId": self.session, "update": update})

    async def is_permitted(self, call):
        number = next(self.ids)
        answer = self.questions[number] = asyncio.get_running_loop().create_future()
        question = {"sessionId": self.session, "toolCall": call, "options": OPTIONS}
        send(id=number, method="session/request_permission", params=question)
        chosen = (await answer)["outcome"].get("optionId", "cancelled")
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


asyncio.run(ScriptedAgent().serve())
