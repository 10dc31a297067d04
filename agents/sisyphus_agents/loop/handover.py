"""What stands in for dropped history: a summary, and the facts that the program keeps word for word."""

from sisyphus_agents.loop import wording
from sisyphus_agents.loop.agent import Agent, Prefix
from sisyphus_agents.loop.requests import record, request
from sisyphus_agents.loop.runtime import Runtime
from sisyphus_agents.loop.verbatim import FACTS, Passage
from sisyphus_agents.proof.render.text import evidence_text
from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.messages import Message, Text, ToolCall, ToolResult, text_of
from sisyphus_agents.protocol.plans import plan_text
from sisyphus_agents.protocol.text import clip, headline
from sisyphus_agents.providers.base import ProviderError

SUMMARIZER = "summarizer"
_LISTED_LANES = 30


async def handover(
    runtime: Runtime,
    agent: Agent,
    dropped: list[Message],
    repeated: list[Passage],
    let_go: list[Passage],
    size: int,
    focus: str,
) -> str:
    """Of the user's words among the `dropped` messages, some are `repeated` whole; the summarizer gets the others."""
    try:
        summary = await _summarise(runtime, agent, dropped, let_go, focus)
    except ProviderError as error:
        runtime.emit(ev.Notice(f"No summary could be made, so an outline stands in. {error}", "warning", agent.id))
        summary = ""
    summary = clip(summary or transcript(dropped, 200), size)
    opening = "Earlier messages were replaced by this summary. Read a file again before you edit it."
    return f"<context>\n{opening}\n\n{summary}{FACTS}{_facts(runtime, agent, repeated)}\n</context>"


async def _summarise(runtime: Runtime, agent: Agent, dropped: list[Message], let_go: list[Passage], focus: str) -> str:
    spec, route = runtime.catalog.agents[SUMMARIZER], runtime.route(SUMMARIZER)
    model = route.model or spec.model or agent.current_model
    summarizer = Agent(SUMMARIZER, spec, model, route, agent.workspace, agent.cwd)
    words = "".join(f"the user's own words, whose rules the summary must keep: {one.text}\n" for one in let_go)
    window = min(runtime.window(model), runtime.window(agent.current_model))
    shown = clip(words + transcript(dropped, 3000), window * 2)
    task = f"Summarise this transcript.{f' The user asks you to focus on: {focus}' if focus else ''}"
    message = Message("user", (Text(f"<transcript>\n{shown}\n</transcript>\n\n{task}"),))
    reply = await request(runtime, summarizer, Prefix(spec.prompt, ()), [message])
    record(runtime, summarizer, reply, ())
    return text_of(reply.parts)


def transcript(messages: list[Message], longest: int) -> str:
    """Return the messages as plain text, with each call and result cut to `longest` bytes."""
    lines = []
    for index, message in enumerate(messages):
        for part in message.parts:
            if isinstance(part, Text):
                # The first message may be an earlier summary, which is all that is left of what it replaced.
                text = clip(part.text, 2 * longest) if index else part.text.partition(FACTS)[0]
                lines.append(f"{message.role}: {text}")
            elif isinstance(part, ToolCall):
                lines.append(f"call: {part.name} {clip(part.arguments, longest)}")
            elif isinstance(part, ToolResult):
                lines.append(f"result: {clip(part.text, longest)}")
    return "\n".join(lines)


def _facts(runtime: Runtime, agent: Agent, repeated: list[Passage]) -> str:
    """Return, under headings, what must outlast a summary word for word: the user's words, todos, lanes and plan."""
    facts = {}
    for heading in dict.fromkeys(passage.heading for passage in repeated):
        facts[heading] = "\n\n".join(passage.text for passage in repeated if passage.heading == heading)
    facts["Todos"] = wording.todos_text(runtime.thread(agent).todos)
    facts["Lanes"] = _lanes_text(runtime, agent)
    if not agent.is_lane:
        facts |= _facts_of_session(runtime)
    return "\n\n".join(f"## {heading}\n{text}" for heading, text in facts.items() if text)


def _lanes_text(runtime: Runtime, parent: Agent) -> str:
    """List an agent's latest lanes, and any older ones that are still at work."""
    lanes = [lane for lane in runtime.state.lanes.values() if lane.started.parent == parent.id]
    shown = [lane for lane in lanes[:-_LISTED_LANES] if lane.live] + lanes[-_LISTED_LANES:]
    return wording.bullets(f"{lane.started.id} ({lane.state}): {headline(lane.started.task, 60)}" for lane in shown)


def _facts_of_session(runtime: Runtime) -> dict[str, str]:
    state = runtime.state
    facts = {}
    if state.plan and state.plan.steps and state.plan.stage != "rejected":
        facts[f"The plan ({state.plan.stage})"] = plan_text(state.plan)
    if state.goal:
        facts[f"The goal ({state.goal.state})"] = state.goal.objective
    return facts | {"Evidence": evidence_text(state.evidence), "Declared intent": runtime.rights.now.intent}
