"""`run_code`: a script whose functions are the caller's tools, each call passing the gate."""

import asyncio
import functools
import json
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from pydantic import Field

from sisyphus_agents.features.scripts.interpreter import Failed, Script, run_script
from sisyphus_agents.loop import gate
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.orchestration.hub import HubTool
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.messages import Image, ToolCall
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool

NESTING = 3
TOGETHER = 16
IMAGES = 8
_INNER = "#"  # joins a script's call id to the number of a call within it


class CodeArguments(Arguments):
    code: str = Field(min_length=1)


class RunCode(HubTool[CodeArguments]):
    name = "run_code"
    gist = "a script that calls your tools"
    description = (
        "Runs a Python script in which each of your tools is an async function: `await grep(pattern='x')` gives the "
        "text that you would see (`read` numbers its lines), or raises RuntimeError with it if the call fails or "
        "exits non-zero. You get only what it prints and its last expression. Top-level await; few modules: "
        "json, re, math, asyncio.gather (no return_exceptions); no ast, files, network, packages, yield or del."
    )
    arguments = CodeArguments
    harmless = True  # each call within it is judged by itself

    async def run(self, args: CodeArguments, call: CallContext) -> Result:
        return await run_with_tools(self.runtime, call, args.code, {})


async def run_with_tools(runtime: Runtime, call: CallContext, code: str, args: Mapping[str, Any]) -> Result:
    if call.id.count(_INNER) >= NESTING:
        raise Refusal(f"Refused: scripts nest at most {NESTING} deep. Use a loop instead.")
    agent, calls = runtime.agents[call.agent], InnerCalls(runtime, call)
    tools = runtime.tools_of(agent.spec, as_lane=agent.is_lane)
    functions = {name: functools.partial(calls.serve, tool) for name, tool in tools.items()}
    try:
        result = await run_script(Script(code, functions, args=args), runtime.config.places.data)
    except _Ended as ended:
        return ended.result
    more = f"\n[Only the first {IMAGES} images are shown.]" if len(calls.images) > IMAGES else ""
    return replace(result, text=result.text + more, images=tuple(calls.images[:IMAGES]))


class _Ended(Exception):
    """A call ended the agent's run, and so the script."""

    def __init__(self, result: Result) -> None:
        self.result = result


class InnerCalls:
    """The calls made within one call. Neighbours that only read run together, and the others in order."""

    def __init__(self, runtime: Runtime, outer: CallContext) -> None:
        self._runtime, self._outer, self._agent = runtime, outer.id, runtime.agents[outer.agent]
        self._count = 0
        self._open: dict[asyncio.Event, bool] = {}  # each call's end, and whether it may run beside others
        self._slots = asyncio.Semaphore(TOGETHER)
        self.images: list[Image] = []

    async def serve(self, tool: Tool[Any], given: list[Any], named: dict[str, Any]) -> str:
        if given:
            names = ", ".join(tool.schema().parameters.get("properties", ())) or "none"
            raise Refusal(f"`{tool.name}` takes only keyword arguments: {names}.")
        earlier = [ended for ended, parallel in self._open.items() if not (parallel and tool.parallel)]
        self._open[ended := asyncio.Event()] = tool.parallel
        try:
            for other in earlier:
                await other.wait()
            async with self._slots:
                result = await self.invoke(tool.name, named)
        finally:
            del self._open[ended]
            ended.set()
        if result.ends:
            raise _Ended(result)
        if self._agent.halted:
            raise Failed("The user stopped the work.")
        if not result.ok:
            raise Refusal(result.text)
        self.images += result.images
        return result.text

    async def invoke(self, name: str, arguments: dict[str, Any]) -> Result:
        runtime, agent = self._runtime, self._agent
        self._count += 1
        call = ToolCall(f"{self._outer}{_INNER}{self._count}", name, json.dumps(arguments))
        try:
            return await gate.invoke(runtime, agent, call, within=self._outer)
        except asyncio.CancelledError:
            runtime.emit(ev.ToolFinished(agent.id, call.id, gate.INTERRUPTED, ok=False, within=self._outer))
            raise
