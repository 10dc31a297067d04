"""`extend`: an agent looks at its runtime, and defines, runs, stops, removes and saves tools and agents of its own."""

import asyncio
import json
from typing import Literal

from pydantic import Field

from sisyphus_agents.config.files import read_text, write_atomically
from sisyphus_agents.features import shapes
from sisyphus_agents.features.scripts.extensions import NAME, Extensions, Live, OwnAgent, OwnTool
from sisyphus_agents.features.scripts.interpreter import ScriptArgs
from sisyphus_agents.features.scripts.run_code import InnerCalls, run_with_tools
from sisyphus_agents.orchestration.forms import Misfit
from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result
from sisyphus_agents.tools.effects import Acts

_MANUAL = """How to use `extend`, by action:
- define a tool: name, description, code (a Python script in which your tools are async functions with keyword \
arguments that return text; its input is the dict `args`, its result what it prints and its last expression), and \
in args the JSON schema of its input.
- define an agent: name, description, prompt, and in args any settings of an agent file, such as \
{"tools": ["read", "grep"]}. It gets no tool that you lack.
- run: name, with args for a tool, or prompt for an agent, which starts a lane.
- inspect with a name: its definition.
- stop: ends its lanes and switches it off, until you define it again (the name alone will do).
- save: keeps it for later sessions. remove: forgets it, saved file included. Both ask before touching a file."""


class ExtendArguments(Arguments):
    action: Literal["inspect", "define", "run", "stop", "remove", "save"]
    name: str = ""
    description: str = ""
    code: str = ""
    prompt: str = ""
    args: ScriptArgs = Field(default_factory=dict)


class Extend(HubTool[ExtendArguments]):
    name = "extend"
    gist = "make tools and agents"
    description = "Makes and runs tools and agents of your own. Start with inspect: it lists them, and explains."
    arguments = ExtendArguments
    top_only = True

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._own = Extensions(hub.runtime)
        self._own.restore()

    def summary(self, args: ExtendArguments) -> str:
        return f"{args.action} {args.name}".strip()

    async def run(self, args: ExtendArguments, call: CallContext) -> Result:
        if args.action == "inspect" and not args.name:
            return Result(await asyncio.to_thread(self._overview, call, self._own.live()))
        if not NAME.fullmatch(args.name):
            raise Refusal(f"Give a `name` of up to 64 small letters, digits, dashes and underscores.\n\n{_MANUAL}")
        act = {
            "inspect": self._inspect,
            "define": self._define,
            "run": self._start,
            "stop": self._stop,
            "remove": self._remove,
            "save": self._save,
        }
        return await act[args.action](args, call)

    def _overview(self, call: CallContext, live: dict[str, Live]) -> str:
        runtime, agent = self.runtime, self.caller(call)
        lock = runtime.rights.lock(agent, through_lane=True)
        own = [f"- {name}: {self._entry(name, live.get(name))}" for name in sorted({*live, *self._own.saved_tools()})]
        lines = [
            f"Preset {agent.spec.name} on {agent.current_model}, with {runtime.mode} permissions.",
            f"Changes are locked: {lock.label}." if lock else "Changes are allowed.",
            f"Tools: {', '.join(runtime.tools_of(agent.spec, as_lane=agent.is_lane))}",
            f"Agents: {', '.join(lane.name for lane in runtime.lanes_of(agent.spec)) or 'none'}",
            f"Categories: {', '.join(runtime.catalog.categories)}",
            f"Skills: {', '.join(runtime.catalog.skills)}",
            f"Running lanes: {', '.join(self.hub.lanes.running()) or 'none'}",
        ]
        return "\n".join([*lines, "Your own:", *(own or ["- none yet"]), "", _MANUAL])

    def _entry(self, name: str, live: Live | None) -> str:
        try:
            live = live or self._find(name)
        except Refusal as refusal:
            return str(refusal)
        state = " (stopped)" if live.stopped else ""
        if isinstance(live.made, OwnAgent):
            return f"agent{state}. {headline(live.made.head, 300)}"
        return f"tool{state}. {headline(live.made.description, 300)} Takes {headline(live.made.parameters, 600)}"

    def _find(self, name: str) -> Live:
        if not (live := self._own.find(name)):
            raise Refusal(f"You have defined nothing called {name}. `inspect` with no name lists what there is.")
        return live

    async def _inspect(self, args: ExtendArguments, call: CallContext) -> Result:
        if tool := self.runtime.tools.get(args.name):
            return Result(f"{tool.description}\n{json.dumps(tool.schema().parameters)}")
        if (spec := self.runtime.catalog.agents.get(args.name)) and args.name not in self._own.live():
            return Result(spec.model_dump_json(exclude_defaults=True, exclude={"base", "translations"}))
        return Result(self._find(args.name).made.as_file())

    async def _define(self, args: ExtendArguments, call: CallContext) -> Result:
        """Define a tool from `code` or an agent from a `prompt`. Given only a name, start a stopped one again."""
        name = args.name
        self._own.check_is_free(name)
        if args.description and args.prompt and not args.code:
            return self._define_agent(args, call)
        if args.description and args.code and not args.prompt:
            self._own.keep(name, Live(made=await _tool_of(args)))
        elif args.model_fields_set == {"action", "name"} and self._own.find(name):
            self._own.keep(name, Live(made=self._find(name).made))
        else:
            raise Refusal(f"Not defined: give `description`, and either `code` or `prompt`.\n\n{_MANUAL}")
        return Result(f"{name} is ready to run.")

    def _define_agent(self, args: ExtendArguments, call: CallContext) -> Result:
        settings = args.args | {"description": args.description}
        made = self._own.draft_agent(args.name, args.prompt, settings, self.caller(call).spec)
        self._own.keep(args.name, Live(made=made))
        spec = self.runtime.catalog.agents[args.name]
        tools = ", ".join(spec.tools) or "no tools"
        return Result(f"Defined the agent {args.name} ({spec.access}), with {tools}. Run it with a `prompt`.")

    async def _start(self, args: ExtendArguments, call: CallContext) -> Result:
        if args.name in self.runtime.catalog.agents:
            if not args.prompt:
                raise Refusal(f"Not run: {args.name} is an agent, so give it its task in `prompt`.")
            brief = {"agent": args.name, "task": args.prompt, "expected_outcome": "A report of the outcome."}
            return await InnerCalls(self.runtime, call).invoke("subagent", brief)
        live = self._find(args.name)
        if live.stopped or not isinstance(tool := live.made, OwnTool):
            raise Refusal(f"Not run: {args.name} is stopped. Define it again; the name alone will do.")
        schema = json.loads(tool.parameters)
        try:
            await asyncio.to_thread(shapes.check_schema, schema)  # a saved one may have been edited
            await asyncio.to_thread(shapes.check_value, args.args, schema)
        except Misfit as misfit:
            raise Refusal(f"Not run: {misfit}. The `args` of {args.name} must fit {tool.parameters}") from None
        return await run_with_tools(self.runtime, call, tool.code, args.args)

    async def _stop(self, args: ExtendArguments, call: CallContext) -> Result:
        self._own.check_is_free(args.name)
        if args.name not in self.runtime.catalog.agents or args.name in self._own.live():
            self._own.keep(args.name, Live(made=self._find(args.name).made, stopped=True))
        return Result("\n\n".join([f"Stopped {args.name}.", *await self._end_lanes(args.name, call)]))

    async def _remove(self, args: ExtendArguments, call: CallContext) -> Result:
        self._own.check_is_free(args.name)
        if not (paths := self._own.files(args.name)):
            self._find(args.name)
        for path in paths:
            await call.permit(Acts(f"extend to delete {path.name}", f"{path}\n\n{read_text(path)}", always_ask=True))
            path.unlink()
        self._own.keep(args.name, None)
        return Result("\n\n".join([f"Removed {args.name}.", *await self._end_lanes(args.name, call)]))

    async def _save(self, args: ExtendArguments, call: CallContext) -> Result:
        made = self._find(args.name).made
        path, text = self._own.path(args.name, tool=isinstance(made, OwnTool)), made.as_file()
        verb = "replace" if path.exists() else "save"
        await call.permit(Acts(f"extend to {verb} {path.name}", f"{path}\n\n{text}", always_ask=True))
        await asyncio.to_thread(write_atomically, path, text.encode())
        return Result(f"Saved {path}. Later sessions have it, in every project.")

    async def _end_lanes(self, name: str, call: CallContext) -> list[str]:
        lanes, known = self.hub.lanes, self.runtime.state.lanes
        notices = []
        while id := next((id for id in lanes.running() if known[id].started.name == name), None):
            lanes.cancel(id, f"{name} was stopped")
            notices.append(await lanes.wait(self.caller(call), id))
        return notices


async def _tool_of(args: ExtendArguments) -> OwnTool:
    await asyncio.to_thread(shapes.check_schema, args.args)
    if args.args and args.args.keys().isdisjoint({"type", "properties"}):
        raise Refusal('Not defined: `args` must be a schema, such as {"type": "object", "properties": {…}}.')
    return OwnTool(description=args.description, code=args.code, parameters=json.dumps(args.args))
