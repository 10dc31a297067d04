"""`workflow`: a script that starts lanes, waits for them and combines their answers."""

import asyncio
from typing import Any

from pydantic import Field, ValidationError

from sisyphus_agents.catalog.prompts import DATA
from sisyphus_agents.config.files import faults, read_text
from sisyphus_agents.features import shapes
from sisyphus_agents.features.scripts.interpreter import Failed, Script, ScriptArgs, run_script
from sisyphus_agents.orchestration.consult import Consultation, NoAnswer, Question, consult
from sisyphus_agents.orchestration.forms import Form, Prose
from sisyphus_agents.orchestration.hub import Hub, HubTool
from sisyphus_agents.orchestration.lane_tools import choose_lane
from sisyphus_agents.orchestration.lanes import Assignment
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.limits import PROMPT_BYTES
from sisyphus_agents.protocol.text import clip, count, encodable, headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result
from sisyphus_agents.tools.effects import Delegates

TEMPLATES = DATA / "skills" / "team-orchestration"
LANES = 200


class Flow(Arguments):
    script: str = ""
    template: str = Field(default="", description="Instead of a script: one from the team-orchestration skill")
    args: ScriptArgs = Field(default_factory=dict, description="The script's `args`")


class Workflow(HubTool[Flow]):
    name = "workflow"
    gist = "a script that directs many lanes"
    description = (
        "Runs a Python script that directs lanes, and waits for it. `await agent(prompt, agent='explore')` gives a "
        "lane's report, or None if it failed; it also takes category=, model=, and schema= (a JSON schema, to get a "
        "parsed object). Read-only lanes need no right to write. "
        "Fan out with asyncio.gather, or `await pipeline(items, *stages)`, where each stage maps one "
        "value. `phase(title)` groups the next lanes; `log(text)`. You get what it prints and its last expression. "
        "Top-level await; no tools or files."
    )
    arguments = Flow

    def summary(self, args: Flow) -> str:
        return args.template or args.script

    async def run(self, args: Flow, call: CallContext) -> Result:
        if bool(args.script) == bool(args.template):
            raise Refusal("Not run: give either `script` or `template`.")
        crew, code = _Crew(self.hub, call), args.script or await asyncio.to_thread(_template, args.template)
        script = Script(code, {"agent": crew.agent}, {"phase": crew.phase, "log": crew.log}, args.args)
        result = await run_script(script, self.runtime.config.places.data)
        await self.runtime.journal.until(lambda: set(crew.lanes).isdisjoint(self.hub.lanes.running()))
        text = "\n\n".join(filter(None, [result.text, clip(crew.record(), 5000)]))
        return Result(text, ok=result.ok and not 0 < crew.asked == len(crew.failures))


def _template(name: str) -> str:
    paths = {path.stem: path for path in sorted(TEMPLATES.glob("*.monty"))}
    if name not in paths:
        raise Refusal(f"There is no template called {headline(name)}. Use one of: {', '.join(paths)}.")
    return read_text(paths[name])


class _Order(Arguments):
    """The arguments of `agent()`."""

    prompt: str = Field(min_length=1, max_length=PROMPT_BYTES)
    agent: str = ""
    category: str = ""
    model: str = ""
    shape: dict[str, Any] | None = Field(default=None, alias="schema")
    label: str = ""
    phase: str = ""


class _Crew:
    """The lanes of one workflow."""

    def __init__(self, hub: Hub, call: CallContext) -> None:
        self._hub, self._runtime, self._call = hub, hub.runtime, call
        self._parent = hub.runtime.agents[call.agent]
        self._phase = ""
        self._starting = asyncio.Lock()  # so that lanes are numbered in the order of their calls
        self.asked = 0
        self.lanes: list[str] = []
        self.failures: list[str] = []

    def phase(self, given: list[Any], named: dict[str, Any]) -> str:
        self._phase = headline(_words(given, named))
        return ""

    def log(self, given: list[Any], named: dict[str, Any]) -> str:
        text = _words(given, named)
        self._runtime.emit(ev.Notice(headline(text, 300), "info", self._parent.id))
        return f"{text}\n"

    async def agent(self, given: list[Any], named: dict[str, Any]) -> Any:
        order = _order(given, named)
        group, task = headline(order.phase) or self._phase, order.label or order.prompt
        if self.asked >= LANES:
            raise Failed(f"It asked for over {LANES} lanes, and was stopped. Give each lane a larger share.")
        self.asked += 1
        async with self._starting:
            if order.shape is not None:
                await asyncio.to_thread(shapes.check_schema, order.shape)
            try:
                consultation = await self._start(order, task, group)
            except Refusal as refusal:
                self.failures.append(f"- not started ({headline(task, 60)}): {refusal}")
                return None
        try:
            return await consultation.answer()
        except NoAnswer as silence:
            state = consultation.lane.state
            why = str(silence) if state == "finished" else f"{state}: {silence}"
            self.failures.append(f"- {consultation.id} ({headline(task, 60)}): {headline(why, 400)}")
            return None

    def record(self) -> str:
        """What the program knows, whatever the script made of it."""
        lanes, ledger = self._runtime.state.lanes, self._parent.workspace.ledger
        lines = []
        if self.failures:
            failed = f"{len(self.failures)} of {count(self.asked, 'lane')} FAILED, so that work is not done:"
            lines += [failed, *self.failures]
        if self.lanes:
            lines.append(f"Lanes: {', '.join(f'{id} {lanes[id].state}' for id in self.lanes)}.")
        for id in self.lanes:
            if lanes[id].started.writes:
                lines.append(f"Files changed by {id}: {', '.join(sorted(ledger.touched(id))) or 'none'}.")
        return "\n".join(lines)

    async def _start(self, order: _Order, task: str, group: str) -> Consultation[Any]:
        runtime, parent, name = self._runtime, self._parent, order.agent
        if not (name or order.category):
            name = "explore" if runtime.rights.lock(parent, through_lane=True) else "general"
        spec = choose_lane(runtime, parent, name, order.category, order.model)
        if spec.access != "read-only":
            await self._call.permit(Delegates())
        if parent.halted:
            raise Failed("The user stopped the work.")
        form: Form[Any] = Prose() if order.shape is None else shapes.Shaped(order.shape)
        job = Assignment(spec, task, encodable(order.prompt), order.category, order.model, group=group)
        consultation = consult(runtime, self._hub.lanes, Question(job, form), parent)
        self.lanes.append(consultation.id)
        return consultation


def _order(given: list[Any], named: dict[str, Any]) -> _Order:
    usage = "Call it as agent(prompt, agent=, category=, model=, schema=, label=, phase=)."
    if len(given) > 1:
        raise Refusal(f"Only the prompt goes without a keyword. {usage}")
    arguments = dict(zip(["prompt"], given, strict=False)) | named
    try:
        return _Order.model_validate({key: value for key, value in arguments.items() if value is not None})
    except ValidationError as error:
        raise Refusal(f"{'; '.join(faults(error))}. {usage}") from None


def _words(given: list[Any], named: dict[str, Any]) -> str:
    return " ".join(map(str, [*given, *named.values()]))
